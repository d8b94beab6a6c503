/* Parsers for HOST:PORT, alone and in lists. */
#include "conf/address.h"

#include "conf/values.h"
#include "daemon/base/memory.h"
#include "proto/duration.h"
#include "proto/text.h"

enum { SENTINEL_PORT = 26379 };

char *address_part(UriTextRangeA range) {
    return must(range.first ? strndup(range.first, (size_t)(range.afterLast - range.first)) : strdup(""));
}

const char *address_read_host(const UriUriA *uri, char **host, uint16_t *port) {
    uint64_t number = *port;
    char *digits = address_part(uri->portText);
    bool has_port = (!uri->portText.first || number_parse(digits, UINT16_MAX, &number)) && number > 0;
    free(digits);
    *port = (uint16_t)number;
    *host = address_part(uri->hostText);
    if (!**host)
        return "has no host";
    /* A comma is legal in a URL's host, but here it means that someone tried a list. */
    if (strpbrk(*host, ",;"))
        return ADDRESS_LIST_PROBLEM;
    return has_port ? NULL : "has a port that is not a number from 1 to 65535";
}

static bool read_endpoint(const char *text, struct endpoint *endpoint) {
    if (strpbrk(text, "@/?#"))
        return false;
    char *url = memory_format("//%s", text);
    UriUriA uri;
    bool parsed = uriParseSingleUriA(&uri, url, NULL) == URI_SUCCESS;
    if (parsed) {
        parsed = !address_read_host(&uri, &endpoint->host, &endpoint->port);
        uriFreeUriMembersA(&uri);
    }
    free(url);
    return parsed;
}

const char *value_endpoint(const char *text, void *field) {
    return read_endpoint(text, field) ? NULL : "must be HOST:PORT, such as 127.0.0.1:9617 or [::]:9617";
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
    struct string_list list = {0};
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
