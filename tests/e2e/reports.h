/* For tests of the operators' tools: whole replies, and lockctl's output. */
#ifndef LOCKD_TESTS_REPORTS_H
#define LOCKD_TESTS_REPORTS_H

#include "tests/support/fleet.h"

#include <check.h>
#include <jansson.h>

/* Sends a request on a connection of its own, and fails unless the lines of the reply match the patterns. */
#define reply_expect(host, request, ...) reply_match(host, request, WORDS(__VA_ARGS__))
void reply_match(struct host *host, const char *request, const char *const *patterns);
/* All lines of the reply. */
const char *reply_fetch(struct host *host, const char *request);

/* The output of a lockctl that must exit with `status`. */
const char *output_of(struct outcome outcome, int status);
/* The same, parsed. It lasts until exit. */
json_t *json_of(struct outcome outcome, int status);
/* Each fails unless the member is there and of that type. */
const char *member_text(const json_t *object, const char *key);
int64_t member_number(const json_t *object, const char *key);
/* The first object in the array that has this text member, or NULL. */
json_t *element_with(const json_t *array, const char *key, const char *value);

#define assert_contains(whole, part) ck_assert_msg(strstr(whole, part), "no \"%s\" in: %.2000s", part, whole)

#endif
