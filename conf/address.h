/* What the parsers of the Redis URL and of HOST:PORT share. */
#ifndef LOCKD_CONF_ADDRESS_H
#define LOCKD_CONF_ADDRESS_H

#include "conf/conf.h"

#include <uriparser/Uri.h>

#define ADDRESS_LIST_PROBLEM                                                                                 \
    "has a list where its host should be; name one node of a Cluster, or set sentinels and sentinel_name"

/* A copy for free(); "" for an absent part. */
char *address_part(UriTextRangeA range);

/* With a `port` of 0, the URL must have one. Returns NULL or a problem, as a value_parser does. */
const char *address_read_host(const UriUriA *uri, char **host, uint16_t *port);

#endif
