/* The Redis URL, as providers and other clients spell it. */
#include "conf/address.h"
#include "conf/values.h"
#include "daemon/base/memory.h"
#include "proto/duration.h"
#include "proto/text.h"

enum { REDIS_PORT = 6379, OPTION_SHOWN_MAX = 40 };

#define TCP_FORM "redis://[USER:PASSWORD@]HOST[:PORT][/DB]"
#define UNIX_FORM "unix://[USER:PASSWORD@]/PATH[?db=DB]"
#define PASSWORD_KEYS "password pass"
#define BAD_DB "has a database that is not a number"
#define PINNING                                                                                              \
    "the server is always verified; to pin a certificate, set tls_ca_file and tls_server_name instead"
#define SENTINEL                                                                                             \
    "set sentinels = HOST:PORT,... and sentinel_name instead, and keep a redis:// or rediss:// URL only "    \
    "for TLS, the login and the database"

enum transport { TCP, TLS, UNIX, SENTINELS, UNKNOWN };

/* `words` are parted by spaces. */
static bool is_among(const char *word, const char *words) {
    size_t length = strlen(word);
    for (const char *at = words; *at; at += strspn(at, " ")) {
        size_t size = strcspn(at, " ");
        if (size == length && text_starts_with(at, word))
            return true;
        at += size;
    }
    return false;
}

static enum transport transport_of(const char *scheme) {
    static const char *const schemes[UNKNOWN] = {
        [TCP] = "redis valkey tcp redis+cluster redis-cluster",
        [TLS] = "rediss valkeys tls redis+tls redis+ssl rediss+cluster rediss-cluster",
        [UNIX] = "unix redis+unix valkey+unix redis+socket redis-socket",
        [SENTINELS] =
            "sentinel redis+sentinel rediss+sentinel redis-sentinel rediss-sentinel valkey+sentinel",
    };
    enum transport transport = TCP;
    while (transport < UNKNOWN && !is_among(scheme, schemes[transport]))
        transport++;
    return transport;
}

static const char *scheme_problem(const char *text, enum transport transport) {
    if (transport == SENTINELS)
        return "has a Sentinel scheme: " SENTINEL;
    if (transport != UNKNOWN)
        return NULL;
    if (strchr("\"'", *text))
        return "starts with a quote; outside the config file, write the URL without quotes";
    if (text_starts_with(text, "http:") || text_starts_with(text, "https:"))
        return "has an HTTP scheme; use the provider's address for Redis clients, as " TCP_FORM;
    if (strcasestr(text, ",password=") || strcasestr(text, ",ssl="))
        return "is a .NET connection string; write rediss://:PASSWORD@HOST:PORT, or redis:// without TLS";
    return "must look like " TCP_FORM ", rediss://... for TLS, or " UNIX_FORM ": its scheme is none of these";
}

/* Providers print passwords unescaped, so this takes what a URL may not hold. Removes the login from `rest`,
 * which is all that follows the "//". */
static const char *cut_login(char *rest, enum transport transport, struct redis_address *address) {
    size_t authority = strcspn(rest, "/?#");
    if (transport != UNIX && strchr(rest + authority, '@'))
        return "has / ? or # before its last @; in a user or password, write them as %2F %3F %23, and @ as "
               "%40";
    char *at = memrchr(rest, '@', authority);
    if (!at)
        return NULL;
    *at = '\0';
    char *colon = strchrnul(rest, ':');
    if (*colon)
        address->password = must(strdup(colon + 1));
    if (colon > rest)
        address->user = must(strndup(rest, (size_t)(colon - rest)));
    memmove(rest, at + 1, strlen(at + 1) + 1);
    bool decoded = (!address->user || text_unescape(address->user)) &&
                   (!address->password || text_unescape(address->password));
    return decoded ? NULL : "has a stray % in its user or password, or %00; write a % itself as %25";
}

static const char *read_db(const char *text, struct redis_address *address) {
    uint64_t db;
    if (!number_parse(text, INT32_MAX, &db))
        return BAD_DB;
    if (address->db && db != address->db)
        return "names two databases; keep one";
    address->db = (uint32_t)db;
    return NULL;
}

static const char *read_login_option(const char *text, char **field) {
    if (*field && **field)
        return "gives the user or the password twice; remove it from the options after the ?";
    free(*field);
    return value_text(text, field);
}

static const char *read_tls_option(const char *text, struct redis_address *address) {
    bool on;
    if (value_switch(text, &on) || (on ? address->path != NULL : address->tls))
        return "has an option ssl or tls that does not fit its scheme; remove it, and write rediss:// for "
               "TLS";
    address->tls = on;
    return NULL;
}

/* Other clients' options. Each passes if its value is among `harmless`, or always if there is no `remedy`. */
static const struct {
    const char *keys, *harmless, *remedy;
} foreign_options[] = {
    {"ssl_cert_reqs", "required cert_required 2", PINNING},
    {"ssl_check_hostname verifyPeer rejectUnauthorized", "true 1 full", PINNING},
    {"skip_verify insecure insecure_skip_verify", "false 0", PINNING},
    {"ssl_ca_certs ssl_ca_path", "", "set tls_ca_file instead"},
    {"ssl_certfile", "", "set tls_cert_file instead"},
    {"ssl_keyfile", "", "set tls_key_file instead"},
    {"sentinelMasterId master_name", "", SENTINEL},
    {"addr", "", "name one node, from which lockd finds the rest of a Cluster"},
    {"timeout socket_timeout socket_connect_timeout socket_keepalive connect_timeout dial_timeout "
     "read_timeout "
     "write_timeout health_check_interval retry_on_timeout max_retries max_connections pool_size "
     "decode_responses encoding protocol family client_name clientName",
     "", NULL},
};

static const char *option_problem(const char *key, const char *remedy) {
    static _Thread_local char problem[CONF_ERROR_SIZE / 2];
    snprintf(problem, sizeof problem, "has the option %.*s, which lockd cannot follow: %s", OPTION_SHOWN_MAX,
             key, remedy);
    return problem;
}

static const char *read_option(const char *key, const char *value, bool after_password,
                               struct redis_address *address) {
    if (is_among(key, "db database"))
        return read_db(value, address);
    if (is_among(key, "user username"))
        return *value ? read_login_option(value, &address->user) : NULL;
    if (is_among(key, PASSWORD_KEYS))
        return read_login_option(value, &address->password);
    if (is_among(key, "ssl tls"))
        return read_tls_option(value, address);
    for (size_t i = 0; i < COUNT_OF(foreign_options); i++)
        if (is_among(key, foreign_options[i].keys))
            return !foreign_options[i].remedy || is_among(value, foreign_options[i].harmless)
                       ? NULL
                       : option_problem(key, foreign_options[i].remedy);
    /* What looks like a key may be a password, or the rest of one. */
    if (after_password || !*value)
        return "has an unknown option after the ?; remove it, or in a password write & as %26";
    return option_problem(key, "remove it");
}

static const char *read_options(UriTextRangeA query, struct redis_address *address) {
    UriQueryListA *options = NULL;
    if (query.first && uriDissectQueryMallocExA(&options, NULL, query.first, query.afterLast, URI_FALSE,
                                                URI_BR_DONT_TOUCH) != URI_SUCCESS)
        abort();
    const char *problem = NULL;
    bool after_password = false;
    for (const UriQueryListA *option = options; option && !problem; option = option->next) {
        problem = read_option(option->key, option->value ? option->value : "", after_password, address);
        after_password |= is_among(option->key, PASSWORD_KEYS);
    }
    uriFreeQueryListA(options);
    return problem;
}

static const char *read_tcp(const UriUriA *uri, struct redis_address *address) {
    address->port = REDIS_PORT;
    const char *problem = address_read_host(uri, &address->host, &address->port);
    const UriPathSegmentA *path = uri->pathHead;
    if (problem || !path)
        return problem;
    char *db = address_part(path->text);
    problem = path->next ? BAD_DB : *db ? read_db(db, address) : NULL;
    free(db);
    return problem;
}

static bool is_empty(UriTextRangeA range) {
    return range.first == range.afterLast;
}

static const char *read_unix(const UriUriA *uri, struct redis_address *address) {
    if (!is_empty(uri->hostText) || uri->portText.first || !uri->pathHead || is_empty(uri->pathHead->text) ||
        is_empty(uri->pathTail->text) || !(uri->absolutePath || uri->hostText.first))
        return "needs the socket's whole path, after three slashes: " UNIX_FORM;
    char *path = address_part((UriTextRangeA){uri->pathHead->text.first - 1, uri->pathTail->text.afterLast});
    uriUnescapeInPlaceA(path);
    const char *problem = value_socket_path(path, &address->path);
    free(path);
    return problem;
}

/* For what uriparser has refused at `fault`. `host` is where the host starts. */
static const char *syntax_problem(const char *host, const char *fault) {
    const char *path = host + strcspn(host, "/?#");
    if (memchr(host, ',', (size_t)(path - host)))
        return ADDRESS_LIST_PROBLEM;
    if (fault <= path)
        return "has a malformed host or port: write HOST:PORT, with an IPv6 address in brackets";
    return "has a character after its host that a URL may not hold; write it as %XX, such as %20 for a space";
}

static const char *read_url(char *url, enum transport transport, struct redis_address *address) {
    char *rest = strchr(url, ':') + 1;
    size_t slashes = text_starts_with(rest, "//");
    if (!slashes && transport != UNIX)
        return "must look like " TCP_FORM ": the scheme needs its ://";
    rest += slashes;
    const char *problem = slashes ? cut_login(rest, transport, address) : NULL;
    if (problem || strstr(rest, "%00"))
        return problem ? problem : "may not hold %00";
    UriUriA uri;
    const char *fault = rest;
    if (uriParseSingleUriA(&uri, url, &fault) != URI_SUCCESS)
        return syntax_problem(rest, fault);
    address->tls = transport == TLS;
    problem = transport == UNIX ? read_unix(&uri, address) : read_tcp(&uri, address);
    if (!problem && uri.fragment.first)
        problem = text_is(uri.fragment.first, "insecure")
                      ? "ends in #insecure, but " PINNING
                      : "has a part after a #; remove it, or in a password write # as %23";
    if (!problem)
        problem = read_options(uri.query, address);
    uriFreeUriMembersA(&uri);
    return problem;
}

/* Built from the parts, so that nothing of a password can be left in it. */
static char *display_form(const struct redis_address *address) {
    char *text = NULL;
    size_t size;
    FILE *out = must(open_memstream(&text, &size));
    fprintf(out, "%s://", address->path ? "unix" : address->tls ? "rediss" : "redis");
    if (address->user)
        fprintf(out, "%s@", address->user);
    if (address->path)
        fputs(address->path, out);
    else
        fprintf(out, strchr(address->host, ':') ? "[%s]:%u" : "%s:%u", address->host, address->port);
    if (address->db)
        fprintf(out, address->path ? "?db=%u" : "/%u", address->db);
    fclose(out);
    return must(text);
}

const char *value_redis_url(const char *text, void *field) {
    struct redis_address *address = field;
    char *scheme = must(strndup(text, strchr(text, ':') ? strcspn(text, ":") : 0));
    enum transport transport = transport_of(scheme);
    char *url = must(strdup(text));
    const char *problem = scheme_problem(text, transport);
    if (!problem)
        problem = read_url(url, transport, address);
    if (!problem)
        address->display = display_form(address);
    free(url);
    free(scheme);
    return problem;
}
