/* Rows as JSON, for scripts. */
#ifndef LOCKD_REPORT_JSON_H
#define LOCKD_REPORT_JSON_H

#include "client/lockctl/lockctl.h"

#include <jansson.h>

/* A string. Text that is not UTF-8, as a program's name may be, gets %XX for its stray bytes. */
json_t *text_to_json(const char *text);
/* An object with a member for each field, typed by its key. */
json_t *row_to_json(const struct lockd_row *row);
/* Prints it in printable ASCII alone, then `after`, and releases it. */
void print_json(json_t *value, bool indented, const char *after);

#endif
