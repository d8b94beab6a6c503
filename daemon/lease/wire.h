/* What the daemon and its scripts say to each other. Each list makes a C type here, and the matching Lua
 * constants, readers and writers in daemon/redis/script.c.
 *
 * Times are in microseconds. A "stamp" or "clock" is a reading of the bucket's clock. A "hold" is the places
 * that a host has on a name, and a "want" is its entry in the queue. "It" is the batch's sender. */
#ifndef LOCKD_LEASE_WIRE_H
#define LOCKD_LEASE_WIRE_H

#include <stdint.h>

/* A session's id is its daemon's member id, and then a generation that changes whenever the session ends. */
enum { STORAGE_FORMAT = 2, MEMBER_LENGTH = 12, SESSION_LENGTH = MEMBER_LENGTH + 4 };

#define OP_KINDS(X)                                                                                          \
    X(OP_SYNC)    /* states all that this host holds and wants; the next three are its common cases */       \
    X(OP_TAKE)    /* nothing is held. The hold to store is sent along, and a plain grant has no result */    \
    X(OP_UPDATE)  /* something is held, and nothing wanted */                                                \
    X(OP_DROP)    /* nothing is held or wanted */                                                            \
    X(OP_PEEK)    /* only asks whether the want is surely blocked */                                         \
    X(OP_RESTORE) /* writes back the keeps of a session that has ended */

#define VERDICTS(X)                                                                                          \
    X(VERDICT_NONE)                                                                                          \
    X(VERDICT_BLOCKED)   /* someone surely holds the name, or waits ahead */                                 \
    X(VERDICT_RECALLING) /* only leases that may be idle or over are in the way */                           \
    X(VERDICT_PAUSED)    /* Redis grants this host nothing now */                                            \
    X(VERDICT_CONFLICT)  /* the holders use another limit */                                                 \
    X(VERDICT_REPEAT)    /* not done: send it again */                                                       \
    X(VERDICT_FAILED)    /* done, but Redisson's key is in doubt */

#define HINT_KINDS(X)                                                                                        \
    X(HINT_GRANT)  /* the want has become `count` more places */                                             \
    X(HINT_RECALL) /* another host waits; with `urgent`, a TRY needs to know whether the lease is in use */  \
    X(HINT_WAKE)   /* ask again after `recheck` */                                                           \
    X(HINT_BREAK)  /* stop the holder with the token `target`, or all; with `urgent`, at once */

#define STAGES(X)                                                                                            \
    X(STAGE_ROUTINE)                                                                                         \
    X(STAGE_REPORT)  /* it has written everything back, and sends its copy of the roster */                  \
    X(STAGE_LEAVE)   /* it stops, and leaves nothing behind */                                               \
    X(STAGE_ABANDON) /* it stops, and leaves keeps behind */

#define STANDINGS(X)                                                                                         \
    X(STANDING_IGNORED)   /* the batch came too late, and changed nothing */                                 \
    X(STANDING_OUTDATED)  /* the batch was for another epoch, and changed nothing of this host's */          \
    X(STANDING_AWAITED)   /* a roll call waits for this host's report */                                     \
    X(STANDING_REPORTED)  /* a roll call waits for other hosts' reports */                                   \
    X(STANDING_UNVOUCHED) /* no admitted host has shown yet that it knows of this one */                     \
    X(STANDING_ADMITTED)                                                                                     \
    X(STANDING_LEFT)

#define GRACE_CAUSES(X)                                                                                      \
    X(GRACE_FIRST_USE)                                                                                       \
    X(GRACE_EMPTIED)                                                                                         \
    X(GRACE_NEW_SERVER)                                                                                      \
    X(GRACE_ROLLED_BACK)                                                                                     \
    X(GRACE_OLD_FORMAT)

#define WIRE_CONSTANT(name) name,
enum op_kind { OP_KINDS(WIRE_CONSTANT) };
enum verdict { VERDICTS(WIRE_CONSTANT) };
enum hint_kind { HINT_KINDS(WIRE_CONSTANT) HINT_KIND_COUNT };
enum session_stage { STAGES(WIRE_CONSTANT) };
enum session_standing { STANDINGS(WIRE_CONSTANT) STANDING_COUNT };
enum grace_cause { GRACE_CAUSES(WIRE_CONSTANT) GRACE_CAUSE_COUNT };

/* What a batch says of its session. */
#define HEADER_FIELDS(X)                                                                                     \
    X(number) /* rises, so that Redis can ignore a batch that was overtaken */                               \
    X(bucket)                                                                                                \
    X(buckets)                                                                                               \
    X(stage)                                                                                                 \
    X(epoch)        /* the latest that it knows */                                                           \
    X(answered)     /* the number of the last batch that Redis answered in this session and epoch, or 0 */   \
    X(seen)         /* the latest clock that it has seen in that epoch */                                    \
    X(clock)        /* what the clock should be by now, at least */                                          \
    X(wall)         /* its wall clock */                                                                     \
    X(clock_unsure) /* it has not been admitted since its host booted, so `clock` may be far behind */       \
    X(lease)                                                                                                 \
    X(longest)     /* the longest lease in the fleet; 0 if it has never known a fleet */                     \
    X(version)     /* of its copy of the roster, or 0 if that is from another epoch */                       \
    X(hints)       /* how many hints it has received */                                                      \
    X(proof_stamp) /* by its own clock, all that was stamped up to this reading... */                        \
    X(proof_age)   /* ...is at least this old */                                                             \
    X(epoch_age)   /* the epoch is at least this old */                                                      \
    X(returned)    /* the clock when it came back from a restart, until it is admitted; else 0 */            \
    X(fresh)       /* it was admitted, and in touch until shortly before it learnt of this epoch */          \
    X(init)        /* an administrator says that this is a first use */

/* What Redis says of the session. */
#define STATUS_FIELDS(X)                                                                                     \
    X(standing)                                                                                              \
    X(epoch)                                                                                                 \
    X(clock)                                                                                                 \
    X(cause) /* of the last roll call */                                                                     \
    X(longest)                                                                                               \
    X(version)      /* of the roster */                                                                      \
    X(hints)        /* how many hints the session has been sent */                                           \
    X(acknowledged) /* how many of those it has received */                                                  \
    X(previous)     /* the number of its last batch before this one */                                       \
    X(due_stamp)    /* the session that would die first was stamped here... */                               \
    X(due_age)      /* ...and is dead at this age */                                                         \
    X(busy)         /* Redis has more to do: send another batch soon */                                      \
    X(full)         /* Redis is at maxmemory */                                                              \
    X(publishing)   /* whether Redis let the script publish hints: an enum publishing */

enum publishing { PUBLISHING_UNTRIED, PUBLISHING_ALLOWED, PUBLISHING_REFUSED };

/* Part of the storage format: Redis stores these fields in this order. */
#define HOLD_FIELDS(X)                                                                                       \
    X(lease_id) /* the clock when Redis granted it */                                                        \
    X(mode)                                                                                                  \
    X(limit)                                                                                                 \
    X(count)  /* of places */                                                                                \
    X(strict) /* all are in use, and an UNLOCK waits for Redis */                                            \
    X(ttl)    /* 0 if they last as long as the session */

#define WANT_FIELDS(X)                                                                                       \
    X(mode)                                                                                                  \
    X(limit)                                                                                                 \
    X(count)                                                                                                 \
    X(no_wait)          /* some waiter is a TRY */                                                           \
    X(can_wait)         /* some waiter is not */                                                             \
    X(recall_timed_out) /* the recall has timed out: presume that the leases are in use */                   \
    X(waiter_id)        /* identifies the first waiter, which keeps its place while this stays the same */   \
    X(age)              /* of the first waiter */                                                            \
    X(next_kind)        /* how long after it the first waiter of another kind came, or 0 */                  \
    X(proof_stamp)      /* these two are as in the header, for `overdue` */                                  \
    X(proof_age)

#define RESULT_FIELDS(X)                                                                                     \
    X(verdict)                                                                                               \
    X(taken)   /* the lease is gone from Redis */                                                            \
    X(granted) /* how many more places */                                                                    \
    X(lease_id)                                                                                              \
    X(queued)  /* this host is in the queue */                                                               \
    X(rival)   /* the clock when the first waiter on another host came, or 0 */                              \
    X(urgent)  /* as in HINT_RECALL */                                                                       \
    X(recheck) /* how soon to ask again if no hint comes, or 0 */                                            \
    X(overdue) /* the stamp of another host's hold whose TTL seems over: prove its age next time */

/* From `lease_id` on, they are as in a hold, a result, or the comment on the kind. */
#define HINT_FIELDS(X)                                                                                       \
    X(bucket)                                                                                                \
    X(epoch)                                                                                                 \
    X(serial) /* counts a session's hints from 1 */                                                          \
    X(batch)  /* the session's last batch before this hint */                                                \
    X(clock)                                                                                                 \
    X(kind)                                                                                                  \
    X(lease_id)                                                                                              \
    X(mode)                                                                                                  \
    X(limit)                                                                                                 \
    X(count)                                                                                                 \
    X(queued)                                                                                                \
    X(rival)                                                                                                 \
    X(urgent)                                                                                                \
    X(recheck)                                                                                               \
    X(target)

/* Every field is from 0 to 2^53 - 1. `fields` has them in order. */
#define WIRE_FIELD(name) int64_t name;
#define WIRE_COUNT(name) +1 /* NOLINT(bugprone-macro-parentheses): a term of a sum */
/* NOLINTBEGIN(bugprone-macro-parentheses): `tag` is a type's name */
#define WIRE_RECORD(tag, FIELDS)                                                                             \
    union tag {                                                                                              \
        struct {                                                                                             \
            FIELDS(WIRE_FIELD)                                                                               \
        };                                                                                                   \
        int64_t fields[0 FIELDS(WIRE_COUNT)];                                                                \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

WIRE_RECORD(wire_header, HEADER_FIELDS);
WIRE_RECORD(wire_status, STATUS_FIELDS);
WIRE_RECORD(wire_hold, HOLD_FIELDS);
WIRE_RECORD(wire_want, WANT_FIELDS);
WIRE_RECORD(wire_result, RESULT_FIELDS);
WIRE_RECORD(wire_hint, HINT_FIELDS);

#endif
