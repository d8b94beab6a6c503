/* Serves the metrics and the health checks over HTTP. */
#ifndef LOCKD_ADMIN_EXPORTER_H
#define LOCKD_ADMIN_EXPORTER_H

#include "conf/conf.h"

struct evbuffer;
struct event_base;
struct exporter;

struct exporter_source {
    void (*metrics)(void *context, struct evbuffer *out);
    const char *(*trouble)(void *context); /* why no lock can be granted, or NULL */
};

/* NULL, with the reason in `error`, if it cannot listen. */
struct exporter *exporter_new(struct event_base *base, const struct endpoint *address,
                              const struct exporter_source *source, void *context,
                              char error[CONF_ERROR_SIZE]);
void exporter_free(struct exporter *exporter);

#endif
