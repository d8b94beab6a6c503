/* A helper process that outlives this one just long enough to end its children and remove its folder. */
#ifndef LOCKD_TESTS_JANITOR_H
#define LOCKD_TESTS_JANITOR_H

#include <sys/types.h>

/* The temporary folder. The first call makes it and starts the janitor. */
const char *janitor_folder(void);
/* Every process in this session will be killed. Leave its leader unreaped, so that the id is not reused. */
void janitor_adopt(pid_t session);
void janitor_forget(pid_t session);
/* Has the janitor clean up now, and waits for that. */
void janitor_finish(void);
/* After a fork: the parent's janitor is not ours. */
void janitor_disown(void);

#endif
