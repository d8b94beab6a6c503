/* The serializer's former names, for the files that still use them. Remove it with the last of those. */
#ifndef LOCKD_BASE_TAPE_H
#define LOCKD_BASE_TAPE_H

#include "daemon/base/serializer.h"

#define tape serializer
#define tape_bytes serialize_bytes
#define tape_deadline serialize_deadline
#define tape_more serialize_more
#define tape_number serialize_number
#define tape_require serializer_require
#define tape_text serialize_text
#define tape_time serialize_time

#endif
