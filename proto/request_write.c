/* Writes a request as a line. */
#include "proto/request.h"

#include "proto/words.h"

static void option_write(struct line *line, const struct request_line *request, enum option_key option) {
    const struct lock_args *args = &request->args;
    const char *key = option_spec(option)->key;
    if (option == OPTION_WAIT && args->wait != NEVER && request->verb != VERB_TRY)
        line_duration(line, key, args->wait);
    else if (option == OPTION_LEASE && args->lease)
        line_duration(line, key, args->lease);
    else if (option == OPTION_KEEP && args->keep >= 0)
        line_duration(line, key, args->keep);
    else if (option == OPTION_MODE && args->mode == MODE_SHARED)
        line_text(line, key, mode_word(args->mode));
    else if (option == OPTION_LIMIT && (args->limit || args->mode == MODE_SEMAPHORE))
        line_number(line, key, args->limit);
    else if (option == OPTION_OWNER && *args->owner)
        line_text(line, key, args->owner);
    else if (option == OPTION_NOTE && *args->note)
        line_text(line, key, args->note);
    else if ((option == OPTION_LOCAL && request->local) || (option == OPTION_NOW && request->now))
        line_number(line, key, 1);
    else if (option == OPTION_TOKEN && request->token)
        line_number(line, key, request->token);
    else if (option == OPTION_COUNT && request->count)
        line_number(line, key, request->count);
    else if (option == OPTION_SLOT && request->slot)
        line_number(line, key, request->slot);
    else if (option == OPTION_CLIENT && request->client)
        line_text(line, key, request->client);
    else if (option == OPTION_TASK && *args->task)
        line_text(line, key, args->task);
    else if (option == OPTION_ID && *request->job.id)
        line_text(line, key, request->job.id);
    else if (option == OPTION_UNDER && *request->job.under)
        line_text(line, key, request->job.under);
    else if (option == OPTION_EXIT && request->job.exit >= 0)
        line_number(line, key, (uint64_t)request->job.exit);
    else if (option == OPTION_AND)
        for (size_t i = 1; i < args->name_count; i++)
            line_text(line, key, args->names[i]);
}

size_t request_write(const struct request_line *request, char *buffer, size_t size) {
    const struct verb_spec *verb = verb_spec(request->verb);
    const char *subject = request->args.names[0];
    struct line line =
        line_begin(buffer, size < LINE_BUFFER_SIZE ? size : LINE_BUFFER_SIZE, request->args.tag, verb->word);
    if (!*subject && verb->subject != SUBJECT_NONE && !subject_is_optional(verb->subject))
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
