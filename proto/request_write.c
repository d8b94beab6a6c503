/* Writes a request as a line. */
#include "proto/request.h"

#include "proto/words.h"

static void option_write(struct line *line, const struct request *request, enum option_key option) {
    const struct ask *ask = &request->ask;
    const char *key = option_spec(option)->key;
    if (option == OPTION_WAIT && ask->wait != NEVER && request->verb != VERB_TRY)
        line_duration(line, key, ask->wait);
    else if (option == OPTION_LEASE && ask->lease)
        line_duration(line, key, ask->lease);
    else if (option == OPTION_KEEP && ask->keep >= 0)
        line_duration(line, key, ask->keep);
    else if (option == OPTION_MODE && ask->mode == MODE_SHARED)
        line_text(line, key, mode_word(ask->mode));
    else if (option == OPTION_LIMIT && (ask->limit || ask->mode == MODE_SEMAPHORE))
        line_number(line, key, ask->limit);
    else if (option == OPTION_OWNER && *ask->owner)
        line_text(line, key, ask->owner);
    else if (option == OPTION_NOTE && *ask->note)
        line_text(line, key, ask->note);
    else if ((option == OPTION_LOCAL && request->local) || (option == OPTION_NOW && request->now))
        line_number(line, key, 1);
    else if (option == OPTION_TOKEN && request->token)
        line_number(line, key, request->token);
    else if (option == OPTION_COUNT && request->count)
        line_number(line, key, request->count);
    else if (option == OPTION_SLOT && request->slot)
        line_number(line, key, request->slot);
    else if (option == OPTION_AND)
        for (size_t i = 1; i < ask->name_count; i++)
            line_text(line, key, ask->names[i]);
}

size_t request_write(const struct request *request, char *buffer, size_t size) {
    const struct verb_spec *verb = verb_spec(request->verb);
    const char *subject = request->ask.names[0];
    struct line line =
        line_begin(buffer, size < LINE_BUFFER_SIZE ? size : LINE_BUFFER_SIZE, request->ask.tag, verb->word);
    if (!*subject && verb->subject != SUBJECT_NONE && verb->subject != SUBJECT_PREFIX)
        return 0;
    if (verb->subject == SUBJECT_TAG)
        line_word(&line, subject);
    else if (*subject && verb->subject != SUBJECT_NONE)
        line_name(&line, subject);
    for (enum option_key option = 0; option < OPTIONS; option++)
        if (verb->options & OPTION_BIT(option))
            option_write(&line, request, option);
    return line_end(&line);
}
