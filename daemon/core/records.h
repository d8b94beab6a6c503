/* The format of the records that describe the lock table. save.c writes them, and load.c reads them.
 *
 * Each has an id. A later record replaces an earlier one with the same id, and RECORD_END removes it. Leases
 * are not saved: a new daemon works them out from their holders, and states each of them to Redis again.
 *
 * Kinds and tags are part of the state's format: add new ones at the end. */
#ifndef LOCKD_CORE_RECORDS_H
#define LOCKD_CORE_RECORDS_H

#include "daemon/base/record.h"
#include "daemon/lease/batch.h"

/* In the order in which they are loaded. */
enum record_kind {
    RECORD_END,
    RECORD_SESSION,
    RECORD_ROSTER,
    RECORD_CLIENT,
    RECORD_NAME, /* on which Redis may have a hold or a wait of this host */
    RECORD_KEEP,
    RECORD_CLAIM,
    RECORD_REQUEST, /* only for an upgrade */
    RECORD_KINDS,
};

enum record_tag {
    TAG_ID,
    /* Of claims, keeps and names */
    TAG_NAME,
    TAG_CLIENT,
    TAG_OWNER,
    TAG_NOTE,
    TAG_MODE,
    TAG_LIMIT,
    TAG_STATE,
    TAG_TOKEN,
    TAG_COUNT,
    TAG_SINCE,
    TAG_ENDS,
    TAG_NO_WAIT,
    TAG_UNCONFIRMED,
    TAG_LEASE_ID,
    TAG_LEASE_UNTIL,
    TAG_RECORDED_UNTIL,
    TAG_DETACHED,
    /* Of clients */
    TAG_PID,
    TAG_UID,
    TAG_USER,
    TAG_COMMAND,
    TAG_SECRET,
    TAG_SLOT,
    TAG_CONNECTION, /* counts from 1, in an upgrade */
    /* Of requests */
    TAG_KIND,
    TAG_TAG,
    TAG_LEASE,
    TAG_KEEP,
    TAG_ERROR,
    TAG_REASON,
    TAG_MESSAGE,
    TAG_DONE, /* a bit for each name, in the order asked */
    /* Of sessions */
    TAG_BUCKET,
    TAG_BUCKETS,
    TAG_GENERATION,
    TAG_EPOCH,
    TAG_SEEN,
    TAG_LONGEST,
    TAG_ANSWERED,
    TAG_BATCH,
    TAG_CLOCK,
    TAG_CLOCK_AT,
    TAG_VALID_UNTIL,
    TAG_WARN_AT,
    TAG_FRESH_UNTIL,
    TAG_FRESH,
    TAG_ROSTER,
    TAG_VERSION,
    /* Of clients and keeps */
    TAG_CLIENT_NAME,
    /* Of claims and clients */
    TAG_TASK,
    TAG_JOB,
    TAG_UNDER,
    TAG_EXIT, /* plus 1 */
    TAG_RESUMING,
    TAGS,
};
_Static_assert((int)TAGS <= RECORD_TAGS, "every tag fits in a field's head");

/* The ids of other records are addresses. */
#define SESSION_RECORD_ID(bucket) (1 + (bucket))
#define ROSTER_RECORD_ID(bucket) (1 + BUCKETS_MAX + (bucket))

#endif
