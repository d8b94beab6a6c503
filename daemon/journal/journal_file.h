/* One of the journal's two files: a header, and then records that each have a size and a checksum.
 *
 * It is mapped, so a write costs no system call and outlasts the process. It need not outlast the machine: a
 * reboot ends the clients too. */
#ifndef LOCKD_JOURNAL_JOURNAL_FILE_H
#define LOCKD_JOURNAL_JOURNAL_FILE_H

#include "daemon/base/record.h"
#include "daemon/redis/keys.h"

struct journal_header {
    /* These stay the same while the file is in use, and the first checksum starts from them. */
    struct journal_origin {
        char magic[16];
        uint64_t identity; /* of the boot, the settings and the file */
        uint64_t sequence; /* higher in the newer file */
        uint64_t alive_files;
        char host_id[HOST_ID_SIZE + 3];
    } origin;
    /* Each of these is changed by a single write to memory, so a crash cannot leave one half written. */
    uint64_t extent;     /* the records' length in the low 40 bits, and part of the last checksum above */
    uint64_t last_batch; /* the number of the last that was sent to Redis */
    uint32_t complete;   /* it describes the whole state */
    uint32_t attempts;   /* to load it, so that a file which crashes the daemon is given up */
};

struct journal_file {
    int fd;
    struct journal_header *header; /* the mapping, or NULL */
    size_t capacity;               /* of the mapping */
    size_t length;                 /* of the records */
    size_t resident_from;          /* the offset of the next pages to drop from memory */
    uint64_t checksum;             /* of all that has been written */
};

/* Maps what is there. False if that is not even a header. */
bool journal_file_map(struct journal_file *file);
/* Returns the records of a complete file, in an array to be freed; or NULL. Any bytes may be given. */
struct record_bytes *journal_records(const struct journal_header *header, size_t size, size_t *count);

/* These two return false, with errno set, if there is no room on the disk. */
bool journal_file_reset(struct journal_file *file, const struct journal_origin *origin);
bool journal_file_append(struct journal_file *file, const char *bytes, size_t size);
/* Makes sure that no daemon will load it. */
void journal_file_invalidate(struct journal_file *file);
void journal_file_unmap(struct journal_file *file);

#endif
