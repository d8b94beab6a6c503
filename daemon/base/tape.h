/* The serializer's former names, which only conf/inputs.[ch] still use. */
#ifndef LOCKD_BASE_TAPE_H
#define LOCKD_BASE_TAPE_H

#include "daemon/base/serializer.h"

#define tape serializer
#define tape_bytes serialize_bytes
#define tape_more serialize_more
#define tape_number serialize_number
#define tape_text serialize_text

#endif
