/* Settings from variables such as LOCKD_REDIS. Other LOCKD_ variables belong to Kubernetes or lockctl. */
#include "conf/draft.h"
#include "daemon/base/memory.h"

#include <ctype.h>

void draft_read_environment(struct draft *draft) {
    for (int i = 0; i < SETTINGS; i++) {
        char variable[SETTING_VARIABLE_SIZE];
        const char *text = getenv(setting_variable(&settings[i], variable));
        if (!text)
            continue;
        /* A secret that was made from a file ends in that file's line end. */
        size_t length = strlen(text);
        while (length && isspace((unsigned char)text[length - 1]))
            length--;
        /* People export LOCKD_SOCKET for their clients, so for the daemon it is only a default. */
        if (i == setting_find("socket") && (!length || draft->entries[i].text))
            continue;
        draft_set(draft, i, (struct draft_entry){must(strndup(text, length)), ORIGIN_VARIABLE, 0});
    }
}

void conf_unset_variables(void) {
    char variable[SETTING_VARIABLE_SIZE];
    for (int i = 0; i < SETTINGS; i++)
        unsetenv(setting_variable(&settings[i], variable));
}
