/* The command line: reading it, and describing it. */
#include "conf/draft.h"
#include "daemon/base/memory.h"

#include <getopt.h>

enum { FLAG_CHECK = 256, FLAG_FIRST_SETTING };

static const struct {
    struct option option;
    const char *usage, *help;
} commands[] = {
    {{"config", required_argument, NULL, 'c'},
     "-c, --config FILE",
     "the file (default: " CONF_FILE ", if any)"},
    {{"check", no_argument, NULL, FLAG_CHECK}, "--check", "validate the settings, print them and exit"},
    {{"help", no_argument, NULL, 'h'}, "-h, --help", "show this help"},
    {{"version", no_argument, NULL, 'V'}, "-V, --version", "show the version"},
};

/* Only a flag's name is quoted: any other word may hold a password. */
static void refuse(struct draft *draft, int code, const char *word, int position) {
    int size = word[0] != '-' ? 0 : word[1] != '-' ? 2 : (int)strcspn(word, "=: ");
    if (code == ':')
        draft_fail(draft, "%.*s needs a value", size, word);
    else if (code == '?')
        draft_fail(draft, "cannot use the flag %.*s (see lockd --help)", size, word);
    else
        draft_fail(draft, "argument %d is not a flag; a config file goes after -c (see lockd --help)",
                   position);
}

enum conf_action draft_read_flags(struct draft *draft, int argc, char *const argv[]) {
    char names[SETTINGS][SETTING_FLAG_SIZE];
    struct option options[SETTINGS + COUNT_OF(commands) + 1] = {0};
    for (int i = 0; i < SETTINGS; i++)
        options[i] = (struct option){setting_flag(&settings[i], names[i]),
                                     settings[i].placeholder ? required_argument : optional_argument, NULL,
                                     FLAG_FIRST_SETTING + i};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        options[SETTINGS + i] = commands[i].option;

    enum conf_action action = CONF_RUN;
    optind = 0; /* starts getopt afresh */
    for (int position = 1; position < argc; position = optind) {
        int code = getopt_long(argc, argv, "+:c:hV", options, NULL);
        if (code >= FLAG_FIRST_SETTING) {
            draft_set(draft, code - FLAG_FIRST_SETTING,
                      (struct draft_entry){must(strdup(optarg ? optarg : "yes")), ORIGIN_FLAG, 0});
        } else if (code == 'c') {
            draft->file = optarg;
        } else if (code == FLAG_CHECK) {
            action = CONF_CHECK;
        } else if (code == 'h' || code == 'V') {
            return code == 'h' ? CONF_HELP : CONF_VERSION;
        } else {
            refuse(draft, code, argv[position], position);
            return CONF_ERROR;
        }
    }
    return action;
}

void conf_print_help(FILE *out) {
    enum { USAGE_WIDTH = 30 };
    fputs("Usage: lockd [FLAG]...\n"
          "Grants this host's programs locks that hold across all hosts on one Redis.\n\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-*s %s\n", USAGE_WIDTH, commands[i].usage, commands[i].help);
    fputs("\nSettings. The flag --state-dir DIR wins over the variable LOCKD_STATE_DIR,\n"
          "and that over state_dir = DIR in the file.\n",
          out);
    for (const struct setting *setting = settings; setting < settings + SETTINGS; setting++) {
        char flag[SETTING_FLAG_SIZE], usage[2 * SETTING_FLAG_SIZE];
        snprintf(usage, sizeof usage, "--%s %s", setting_flag(setting, flag),
                 setting->placeholder ? setting->placeholder : "");
        fprintf(out, "  %-*s %s", USAGE_WIDTH, usage, setting->help);
        if (setting->preset && setting->placeholder)
            fprintf(out, " (default: %s)", setting->preset);
        fputc('\n', out);
    }
}
