/* The new binary's side of a preflight: it checks each step of taking over that could fail. */
#ifndef LOCKD_UPGRADE_PREFLIGHT_CHILD_H
#define LOCKD_UPGRADE_PREFLIGHT_CHILD_H

#include "conf/conf.h"

/* Prints the result, and returns the exit status. `conf` is NULL if loading it failed with `error`. */
int preflight_child_main(struct conf *conf, char error[CONF_ERROR_SIZE]);

#endif
