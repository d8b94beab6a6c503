/* What --check prints: each setting in force, and where it came from. */
#include "conf/draft.h"
#include "daemon/base/memory.h"
#include "proto/text.h"

/* NULL if the setting is unset. */
static const char *value_in_force(const struct draft *draft, const struct conf *conf, int index) {
    const struct setting *setting = &settings[index];
    if (setting->offset == offsetof(struct conf, redis))
        return conf->standalone ? NULL : conf->redis.display;
    if (setting->offset == offsetof(struct conf, state_dir))
        return conf->state_dir;
    if (setting->offset == offsetof(struct conf, host_name))
        return conf->host_name;
    return draft->entries[index].text ? draft->entries[index].text : setting->preset;
}

char *draft_report(const struct draft *draft, const struct conf *conf) {
    enum { SETTING_WIDTH = 48 };
    char *report = NULL;
    size_t size;
    FILE *out = must(open_memstream(&report, &size));
    for (int i = 0; i < SETTINGS; i++) {
        const char *value = value_in_force(draft, conf, i);
        bool hides = settings[i].offset == offsetof(struct conf, redis) && conf->redis.password &&
                     !conf->redis_password_file;
        char *setting = memory_format("%s = %s", settings[i].key, value ? value : "");
        char *place = draft_place(draft, i);
        char *line = memory_format("%-*s # %s%s", SETTING_WIDTH, setting, place,
                                   hides ? ", with a password that is not shown" : "");
        size_t room = TEXT_ESCAPED_SIZE(strlen(line));
        char *printable = memory_new(room);
        fprintf(out, "%s\n", text_printable(printable, room, line));
        free(printable);
        free(line);
        free(place);
        free(setting);
    }
    fclose(out);
    return must(report);
}
