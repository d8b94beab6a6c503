/* Any config file is either refused with its name and a cause that is safe to show, or fit to run on. */
#include "conf/draft.h"
#include "tests/fuzz/fuzz.h"

#include <assert.h>

/* Input must not choose which of this machine's files are opened. */
static void disarm_paths(struct draft *draft) {
    for (int i = 0; i < SETTINGS; i++) {
        if (draft->entries[i].text && strstr(settings[i].key, "_file")) {
            free(draft->entries[i].text);
            draft->entries[i].text = must(strdup("/dev/null"));
        }
    }
}

int fuzz_config(const uint8_t *data, size_t size) {
    char *text = fuzz_copy(data, size), error[CONF_ERROR_SIZE] = "";
    struct draft draft = {.file = "fuzzed.conf", .error = error};
    struct conf conf = {0};
    bool read = draft_read_file(&draft, text, size);
    disarm_paths(&draft);
    if (read && draft_apply(&draft, &conf)) {
        assert(conf.lease >= SEC && *conf.socket && *conf.state_dir && !strpbrk(conf.namespace, "{}*"));
        assert(conf.redis.path ? *conf.redis.path == '/' && !conf.redis.host
                               : *conf.redis.host && conf.redis.port);
    } else {
        assert(strstr(error, draft.file) && fuzz_is_printable(error));
    }
    conf_free(&conf);
    draft_free(&draft);
    free(text);
    return 0;
}
