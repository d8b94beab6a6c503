/* What the settings have read from the system: files, and groups' numbers. Each is read once and kept, so
 * that an upgrade can start the new daemon on the very bytes that passed the preflight. */
#ifndef LOCKD_CONF_INPUTS_H
#define LOCKD_CONF_INPUTS_H

#include "daemon/base/serializer.h"

#include <sys/queue.h>

enum input_kind { INPUT_FILE, INPUT_GROUP };

struct input {
    SLIST_ENTRY(input) link;
    enum input_kind kind;
    char *name;
    char *bytes; /* followed by a NUL; for a group, its number in digits */
    size_t size;
    int failure; /* an errno, or 0 */
};

/* Zeroed, it is empty. */
SLIST_HEAD(inputs, input);

/* Reads it, unless it is kept already. The result lives as long as `inputs`. */
const struct input *inputs_get(struct inputs *inputs, enum input_kind kind, const char *name);
/* Whether reading them again would give anything else. */
bool inputs_changed(const struct inputs *inputs);
void inputs_free(struct inputs *inputs);

void inputs_save(const struct inputs *inputs, struct serializer *serializer);
/* Loads the saved inputs, up to the first that is cut short. There may be none. */
void inputs_load(struct inputs *inputs, struct serializer *serializer);

#endif
