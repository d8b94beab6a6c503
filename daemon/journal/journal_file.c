/* One of the journal's two files. */
#include "daemon/journal/journal_file.h"

#include "daemon/base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#define MAGIC "lockd journal 1"

enum {
    LENGTH_BITS = 40,
    /* A file grows in steps of this size. Past the first two, full steps are dropped from the daemon's
       memory. */
    STEP = 256 * 1024,
};
#define LENGTH_MASK ((UINT64_C(1) << LENGTH_BITS) - 1)

struct frame {
    uint32_t size, checksum;
};

static bool map(struct journal_file *file, size_t size) {
    void *mapping = file->header ? mremap(file->header, file->capacity, size, MREMAP_MAYMOVE)
                                 : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file->fd, 0);
    if (mapping == MAP_FAILED)
        return false;
    file->header = mapping;
    file->capacity = size;
    return true;
}

bool journal_file_map(struct journal_file *file) {
    struct stat status;
    return fstat(file->fd, &status) == 0 && (size_t)status.st_size >= sizeof *file->header &&
           map(file, (size_t)status.st_size);
}

void journal_file_unmap(struct journal_file *file) {
    if (file->header)
        munmap(file->header, file->capacity);
    file->header = NULL;
    file->capacity = 0;
}

static uint64_t extent_pack(size_t length, uint64_t checksum) {
    return checksum << LENGTH_BITS | length;
}

/* Each checksum covers all that came before, so records cannot be lost from the middle or left from earlier
 * use. */
struct record_bytes *journal_records(const struct journal_header *header, size_t size, size_t *count) {
    *count = 0;
    if (size < sizeof *header || memcmp(header->origin.magic, MAGIC, sizeof MAGIC) != 0 ||
        header->complete != 1 || (header->extent & LENGTH_MASK) > size - sizeof *header)
        return NULL;
    size_t length = header->extent & LENGTH_MASK, at = 0, capacity = 0;
    const char *body = (const char *)(header + 1);
    uint64_t checksum = XXH3_64bits(&header->origin, sizeof header->origin);
    struct record_bytes *records = NULL;
    for (struct frame frame; length - at >= sizeof frame; at += sizeof frame + frame.size) {
        memcpy(&frame, body + at, sizeof frame);
        if (frame.size > length - at - sizeof frame)
            break;
        checksum = XXH3_64bits_withSeed(body + at + sizeof frame, frame.size, checksum);
        if (frame.checksum != (uint32_t)(checksum >> 32))
            break;
        if (*count == capacity)
            records = must(reallocarray(records, capacity = 2 * capacity + 64, sizeof *records));
        records[(*count)++] = (struct record_bytes){body + at + sizeof frame, frame.size};
    }
    if (header->extent == extent_pack(at, checksum))
        return records;
    free(records);
    return NULL;
}

/* The blocks are allocated first, since a full disk would otherwise be a SIGBUS. */
static bool grow(struct journal_file *file, size_t size) {
    size = roundup(MAX(size, file->capacity + file->capacity / 4), STEP);
    errno = posix_fallocate(file->fd, 0, (off_t)size);
    return !errno && map(file, size);
}

void journal_file_invalidate(struct journal_file *file) {
    if (file->header)
        file->header->complete = 0;
    atomic_signal_fence(memory_order_seq_cst);
    /* A small one is used again as it is, which saves page faults. */
    if (file->capacity > 2 * STEP || !file->length) {
        journal_file_unmap(file);
        if (ftruncate(file->fd, 0) != 0)
            return;
    }
}

bool journal_file_reset(struct journal_file *file, const struct journal_origin *origin) {
    journal_file_invalidate(file);
    if (!file->header && !grow(file, STEP))
        return false;
    *file->header = (struct journal_header){.origin = *origin};
    memcpy(file->header->origin.magic, MAGIC, sizeof MAGIC);
    file->checksum = XXH3_64bits(&file->header->origin, sizeof file->header->origin);
    file->length = 0;
    file->resident_from = 2 * STEP;
    file->header->extent = extent_pack(0, file->checksum);
    return true;
}

bool journal_file_append(struct journal_file *file, const char *bytes, size_t size) {
    size_t start = sizeof *file->header + file->length, end = start + sizeof(struct frame) + size;
    if (end > file->capacity && !grow(file, end))
        return false;
    file->checksum = XXH3_64bits_withSeed(bytes, size, file->checksum);
    struct frame frame = {(uint32_t)size, (uint32_t)(file->checksum >> 32)};
    char *base = (char *)file->header;
    memcpy(base + start, &frame, sizeof frame);
    memcpy(base + start + sizeof frame, bytes, size);
    file->length = end - sizeof *file->header;
    /* Only the compiler could reorder these: the next reader starts after this process has ended. */
    atomic_signal_fence(memory_order_seq_cst);
    file->header->extent = extent_pack(file->length, file->checksum);
    if (start >= file->resident_from + STEP) {
        madvise(base + file->resident_from, STEP, MADV_DONTNEED);
        file->resident_from += STEP;
    }
    return true;
}
