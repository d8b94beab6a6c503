/* Passes the lock table to the next daemon, as records. A restart and an upgrade use the same ones: the
 * journal has them as they change, and an upgrade takes them all at once, with its clients' requests too. */
#ifndef LOCKD_CORE_SAVED_H
#define LOCKD_CORE_SAVED_H

#include "daemon/base/record.h"
#include "daemon/core/core.h"

/* The bytes live for the call. */
struct recorder {
    void (*write)(void *context, const char *bytes, size_t size);
    void (*note_batch)(void *context, int64_t number); /* only for a journal: this one is about to be sent */
    void *context;
};

/* save.c: writing */

/* Each later change is written there before any client or Redis can hear of it. NULL stops that. */
void core_set_journal(struct core *core, const struct recorder *journal);

/* Zeroed at first. */
struct save_cursor {
    unsigned part;
    uint64_t position;
};
/* Writes a bounded share of what a journal must start with. Returns true after the last. */
bool core_save_some(struct core *core, struct save_cursor *cursor, const struct recorder *recorder);

/* Gives a client its place among the connections that an upgrade passes on, from 1. */
void core_number_client(struct client *client, size_t number);
/* For an upgrade. The core can carry on afterwards. */
void core_save_all(struct core *core, const struct recorder *recorder);

/* True if no client holds, awaits or has lost anything. */
bool core_idle(const struct core *core);
int64_t core_last_batch(const struct core *core);
unsigned core_bucket_count(const struct core *core);

/* core.c: releases the rest of what disconnected clients held. Call it before core_save_all(). */
void core_finish_leavers(struct core *core, usec now);

/* load.c: reading */

struct saved_state {
    const struct record_bytes *records;
    size_t count;
    /* In an upgrade, the clients have been connected to the new core in the same order. Else they are away.
     */
    bool connected;
    bool slots_known;   /* the files in which clients show that they are alive are the same as before */
    int64_t last_batch; /* the number of the last batch that was sent, if this is a journal; else 0 */
};
/* Fills a new core. Any bytes may be given; after a failure the core is fit only to be freed. */
bool core_load(struct core *core, const struct saved_state *state, usec now);

#endif
