/* METRICS, and the same text for HTTP. */
#ifndef LOCKD_ADMIN_METRICS_H
#define LOCKD_ADMIN_METRICS_H

#include "daemon/server/query.h"

struct evbuffer;

query_handler metrics_start;
void metrics_write(void *context, struct evbuffer *out);
uint64_t descriptor_limit(void);

#endif
