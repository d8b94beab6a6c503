/* The protocol's vocabulary and limits, shared by the daemon and its clients. */
#ifndef LOCKD_PROTO_TERMS_H
#define LOCKD_PROTO_TERMS_H

#include <stddef.h>
#include <stdint.h>

/* A duration, or a moment on CLOCK_BOOTTIME, in microseconds. */
typedef int64_t usec;
#define MSEC INT64_C(1000)
#define SEC (1000 * MSEC)
#define NEVER INT64_MAX
#define DURATION_MAX (SEC * 86400 * 3650)

enum {
    PROTOCOL_VERSION = 1,
    LINE_SIZE_MAX = 16 * 1024,
    NAME_SIZE_MAX = 1024,
    NOTE_SIZE_MAX = 256,
    OWNER_SIZE_MAX = 256,
    CLIENT_SIZE_MAX = 127, /* of what a client says it is; the rest is cut off */
    JOB_SIZE_MAX = 256,    /* of an id, or a list of them */
    TAG_SIZE_MAX = 64,
    NAMES_MAX = 64,
    PLACES_MAX = 100000,
    SECRET_SIZE_MIN = 16,
    SECRET_SIZE_MAX = 64,
    ALIVE_FILES = 16,
    SLOT_MAX = INT32_MAX - 1,
};

/* After the socket's path, the folder with the files in which clients with a session lock a byte. */
#define ALIVE_SUFFIX ".alive"

enum mode { MODE_EXCLUSIVE, MODE_SHARED, MODE_SEMAPHORE };

enum error_code {
    ERROR_NONE,
    ERROR_BAD_REQUEST,
    ERROR_TOO_LONG,
    ERROR_NOT_HELD,
    ERROR_LOST,
    ERROR_CONFLICT,
    ERROR_CANCELLED,
    ERROR_DENIED,
    ERROR_LIMIT,
    ERROR_UNAVAILABLE,
    ERROR_CODES
};

/* Why locks are unavailable. */
enum reason {
    REASON_NONE,
    REASON_REDIS,
    REASON_GRACE,
    REASON_FIRST_USE,
    REASON_FULL,
    REASON_STARTING,
    REASON_SHUTDOWN,
    REASON_OTHER,
    REASONS
};

enum loss { LOSS_EXPIRED, LOSS_UNREACHABLE, LOSS_TAKEN, LOSS_BROKEN, LOSS_SHUTDOWN, LOSSES };

/* What JOB says. An absent string is "". */
struct job_args {
    const char *id;    /* of the job that this connection is */
    const char *under; /* the ids of the jobs that started its process, parted by commas */
    int exit;          /* -1 if not given */
};

/* What a lock request says. Strings are decoded and end in NUL; an absent one is "". */
struct lock_args {
    const char *tag; /* without the @ */
    const char *names[NAMES_MAX];
    size_t name_count;
    const char *owner, *note;
    const char *task; /* the thread or task that asks, if that is not the owner */
    enum mode mode;
    uint32_t limit; /* a semaphore's places, else 0 */
    usec wait;      /* NEVER if not given; 0 for TRY */
    usec lease;     /* 0 if not given */
    usec keep;      /* -1 if not given */
};

#endif
