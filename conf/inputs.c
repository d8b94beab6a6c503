/* Reads and keeps the files and groups that the settings name. */
#include "conf/inputs.h"

#include "daemon/base/memory.h"

#include <errno.h>
#include <grp.h>
#include <limits.h>

/* Room for any bundle of CAs, and an end to a file that has none. */
enum { FILE_SIZE_MAX = 16 * 1024 * 1024 };

static int copy_file(const char *path, FILE *out) {
    FILE *file = fopen(path, "re");
    if (!file)
        return errno;
    char block[BUFSIZ];
    while (!feof(file) && !ferror(file) && ftell(out) <= FILE_SIZE_MAX)
        fwrite(block, 1, fread(block, 1, sizeof block, file), out);
    int failure = ferror(file) ? errno : feof(file) ? 0 : EFBIG;
    fclose(file);
    return failure;
}

static int copy_group(const char *name, FILE *out) {
    const struct group *group = getgrnam(name);
    if (group)
        fprintf(out, "%u", group->gr_gid);
    return group ? 0 : ENOENT;
}

static struct input *input_add(struct inputs *inputs, enum input_kind kind, const char *name) {
    struct input *input = memory_new(sizeof *input);
    *input = (struct input){.kind = kind, .name = must(strdup(name))};
    SLIST_INSERT_HEAD(inputs, input, link);
    return input;
}

const struct input *inputs_get(struct inputs *inputs, enum input_kind kind, const char *name) {
    struct input *input;
    SLIST_FOREACH (input, inputs, link)
        if (input->kind == kind && strcmp(input->name, name) == 0)
            return input;
    input = input_add(inputs, kind, name);
    FILE *out = must(open_memstream(&input->bytes, &input->size));
    input->failure = kind == INPUT_FILE ? copy_file(name, out) : copy_group(name, out);
    fclose(out);
    must(input->bytes);
    return input;
}

bool inputs_changed(const struct inputs *inputs) {
    struct inputs fresh = {0};
    bool changed = false;
    const struct input *old;
    SLIST_FOREACH (old, inputs, link) {
        const struct input *now = inputs_get(&fresh, old->kind, old->name);
        changed |= now->failure != old->failure || now->size != old->size ||
                   memcmp(now->bytes, old->bytes, old->size) != 0;
    }
    inputs_free(&fresh);
    return changed;
}

void inputs_free(struct inputs *inputs) {
    for (struct input *input; (input = SLIST_FIRST(inputs));) {
        SLIST_REMOVE_HEAD(inputs, link);
        free(input->name);
        free(input->bytes);
        free(input);
    }
}

void inputs_save(const struct inputs *inputs, struct serializer *serializer) {
    const struct input *input;
    SLIST_FOREACH (input, inputs, link) {
        serialize_more(serializer, true);
        serialize_number(serializer, input->kind, INPUT_GROUP);
        serialize_text(serializer, input->name, SIZE_MAX);
        serialize_number(serializer, (uint64_t)input->failure, INT_MAX);
        serialize_bytes(serializer, input->bytes, &(size_t){input->size});
    }
    serialize_more(serializer, false);
}

void inputs_load(struct inputs *inputs, struct serializer *serializer) {
    while (serialize_more(serializer, false)) {
        enum input_kind kind = (enum input_kind)serialize_number(serializer, 0, INPUT_GROUP);
        const char *name = serialize_text(serializer, NULL, SIZE_MAX);
        int failure = (int)serialize_number(serializer, 0, INT_MAX);
        size_t size = 0;
        const char *bytes = serialize_bytes(serializer, NULL, &size);
        if (serializer->failed)
            return;
        struct input *input = input_add(inputs, kind, name);
        input->bytes = memcpy(memory_new(size + 1), bytes, size);
        input->size = size;
        input->failure = failure;
    }
}
