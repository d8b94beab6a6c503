/* One parser for each kind of value that a setting can have. */
#ifndef LOCKD_CONF_VALUES_H
#define LOCKD_CONF_VALUES_H

#include <stddef.h>

/* Reads `text`, which is not empty, into a zeroed field of struct conf. Returns NULL, or what is wrong as
 * the end of a sentence that starts with the key. That never quotes the text, which may hold a password.
 * What a parser has allocated is left in the field, also after a failure. */
typedef const char *value_parser(const char *text, void *field);

value_parser value_text;        /* char * */
value_parser value_label;       /* char *, short and printable */
value_parser value_namespace;   /* char * */
value_parser value_socket_path; /* char * */
value_parser value_mode;        /* mode_t */
value_parser value_switch;      /* bool */
value_parser value_period;      /* usec */
value_parser value_count;       /* uint32_t */
value_parser value_limit;       /* uint32_t */
value_parser value_log_level;   /* int */
value_parser value_prefixes;    /* struct string_list */
value_parser value_redis_url;   /* struct redis_address */
value_parser value_endpoint;    /* struct endpoint */
value_parser value_sentinels;   /* struct endpoints */

/* Splits a comma-separated list into the zeroed `list`, trimming each item. */
struct string_list;
const char *value_split(const char *text, struct string_list *list);
void value_free_list(struct string_list *list);

#endif
