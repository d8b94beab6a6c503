/* Gives any bytes to the reader of an upgrade's state. */
#include "daemon/upgrade/state.h"
#include "tests/fuzz/fuzz.h"

int fuzz_state(const uint8_t *data, size_t size) {
    char name[] = "fuzz";
    struct conf conf = {.namespace = name, .host_name = name, .lease = 30 * SEC};
    struct serializer serializer = {.source = size ? (const char *)data : "", .size = size};
    struct state_head head;
    char error[CONF_ERROR_SIZE] = "";
    bool good = state_preflight(&serializer, &head, &conf, error);
    if (good == (*error != '\0') || (good && serializer.position != size))
        abort();
    return 0;
}
