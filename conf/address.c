/* Parsers for addresses: the Redis URL, and HOST:PORT. */
#include "conf/conf.h"
#include "conf/values.h"
#include "daemon/base/memory.h"
#include "proto/duration.h"
#include "proto/text.h"

#include <uriparser/Uri.h>

enum { REDIS_PORT = 6379, SENTINEL_PORT = 26379 };

#define URL_HINT                                                                                             \
    "must look like redis://[USER:PASSWORD@]HOST[:PORT][/DB], rediss://... or unix:///PATH[?db=DB]; in a "   \
    "password, write each of @ / ? # % [ ] and space as %XX"

static size_t range_size(UriTextRangeA range) {
    return range.first ? (size_t)(range.afterLast - range.first) : 0;
}

/* "" for an absent part. */
static char *range_copy(UriTextRangeA range) {
    return must(strndup(range.first ? range.first : "", range_size(range)));
}

static bool range_is(UriTextRangeA range, const char *word) {
    return range_size(range) == strlen(word) && text_starts_with(range.first, word);
}

static bool range_number(UriTextRangeA range, uint64_t max, uint64_t *number) {
    char *text = range_copy(range);
    bool parsed = number_parse(text, max, number);
    free(text);
    return parsed;
}

/* With a `port` of 0, the URL must have one. */
static bool read_host(const UriUriA *uri, char **host, uint16_t *port) {
    uint64_t number = *port;
    if (uri->portText.first && !range_number(uri->portText, UINT16_MAX, &number))
        return false;
    *port = (uint16_t)number;
    *host = range_copy(uri->hostText);
    /* A comma is legal in a URL's host, but here it means that someone tried a list. */
    return **host && !strpbrk(*host, ",;") && number > 0;
}

static bool read_credentials(const UriUriA *uri, struct redis_address *address) {
    if (!range_size(uri->userInfo))
        return true;
    UriTextRangeA user = uri->userInfo;
    const char *colon = memchr(user.first, ':', range_size(user));
    if (colon) {
        address->password = range_copy((UriTextRangeA){colon + 1, user.afterLast});
        user.afterLast = colon;
    }
    if (range_size(user))
        address->user = range_copy(user);
    return (!address->user || text_unescape(address->user)) && (!colon || text_unescape(address->password));
}

static bool read_db(UriTextRangeA range, struct redis_address *address) {
    uint64_t db;
    if (!range_number(range, INT32_MAX, &db))
        return false;
    address->db = (uint32_t)db;
    return true;
}

static const char *read_tcp(const UriUriA *uri, struct redis_address *address) {
    address->port = REDIS_PORT;
    const UriPathSegmentA *path = uri->pathHead;
    if (!read_host(uri, &address->host, &address->port) || uri->query.first || (path && path->next) ||
        (path && range_size(path->text) && !read_db(path->text, address)))
        return URL_HINT;
    return NULL;
}

static const char *read_unix(const UriUriA *uri, struct redis_address *address) {
    UriTextRangeA query = uri->query;
    if (range_size(uri->hostText) || uri->portText.first || !uri->pathHead ||
        !range_size(uri->pathHead->text) || !range_size(uri->pathTail->text) ||
        !(uri->absolutePath || uri->hostText.first))
        return URL_HINT;
    if (query.first && !(text_starts_with(query.first, "db=") &&
                         read_db((UriTextRangeA){query.first + 3, query.afterLast}, address)))
        return URL_HINT;
    char *path = range_copy((UriTextRangeA){uri->pathHead->text.first - 1, uri->pathTail->text.afterLast});
    const char *problem = text_unescape(path) ? value_socket_path(path, &address->path) : URL_HINT;
    free(path);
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
    UriUriA uri;
    if (uriParseSingleUriA(&uri, text, NULL) != URI_SUCCESS)
        return URL_HINT;
    const char *problem = URL_HINT;
    address->tls = range_is(uri.scheme, "rediss");
    if (!uri.fragment.first && read_credentials(&uri, address)) {
        if (address->tls || range_is(uri.scheme, "redis"))
            problem = read_tcp(&uri, address);
        else if (range_is(uri.scheme, "unix"))
            problem = read_unix(&uri, address);
    }
    uriFreeUriMembersA(&uri);
    if (!problem)
        address->display = display_form(address);
    return problem;
}

static bool read_endpoint(const char *text, struct endpoint *endpoint) {
    if (strpbrk(text, "@/?#"))
        return false;
    char *url = memory_format("//%s", text);
    UriUriA uri;
    bool parsed = uriParseSingleUriA(&uri, url, NULL) == URI_SUCCESS;
    if (parsed) {
        parsed = read_host(&uri, &endpoint->host, &endpoint->port);
        uriFreeUriMembersA(&uri);
    }
    free(url);
    return parsed;
}

const char *value_endpoint(const char *text, void *field) {
    return read_endpoint(text, field) ? NULL : "must be HOST:PORT, such as 127.0.0.1:9479 or [::]:9479";
}

static bool last_is_repeated(const struct endpoints *list) {
    const struct endpoint *last = &list->items[list->count - 1];
    for (const struct endpoint *other = list->items; other < last; other++)
        if (other->port == last->port && text_is(other->host, last->host))
            return true;
    return false;
}

const char *value_sentinels(const char *text, void *field) {
    struct endpoints *sentinels = field;
    struct prefixes list = {0};
    const char *problem = value_split(text, &list);
    if (!problem)
        sentinels->items = memory_new(list.count * sizeof *sentinels->items);
    while (!problem && sentinels->count < list.count) {
        struct endpoint *sentinel = &sentinels->items[sentinels->count];
        sentinel->port = SENTINEL_PORT;
        if (!read_endpoint(list.items[sentinels->count++], sentinel))
            problem = "must be HOST:PORT,HOST:PORT,...";
        else if (last_is_repeated(sentinels))
            problem = "names a sentinel twice, which would give it two votes";
    }
    value_free_list(&list);
    return problem;
}
