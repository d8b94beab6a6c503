/* The session, through which a restarted daemon gives this handle its locks and its places back. */
#ifndef LOCKD_CLIENT_SESSION_H
#define LOCKD_CLIENT_SESSION_H

#include "client/lib/state.h"

/* Queues SESSION, HELLO and JOB, unless that has been done. */
void session_begin(struct lockd *lockd);
/* Queues JOB, if this process is a job or runs under one. */
void session_send_job(struct lockd *lockd);
/* Takes the reply to SESSION. */
void session_on_reply(struct lockd *lockd, enum lockd_status status);

/* Ends the calls that will not be sent again, now that the connection is gone. */
void session_suspend(struct lockd *lockd);
/* Queues all that a new connection starts with, up to RESUMED. False if out of memory. */
bool session_resume(struct lockd *lockd, usec now);
/* Takes the reply to RESUMED. */
void session_on_resumed(struct lockd *lockd, const struct call *resumed);

#endif
