/* Reads the lock table as an upgrade's state of format 1 had it. */
#ifndef LOCKD_CORE_FORMAT1_H
#define LOCKD_CORE_FORMAT1_H

#include "daemon/base/serializer.h"
#include "daemon/core/saved.h"

/* Writes the records that say the same. */
void format1_translate(struct serializer *serializer, const struct recorder *recorder);

#endif
