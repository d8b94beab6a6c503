/* Seeded random numbers, one stream for each user. */
#ifndef LOCKD_TESTS_DICE_H
#define LOCKD_TESTS_DICE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

struct dice {
    unsigned short state[3];
};

/* Neighbouring seeds and streams give unrelated sequences. */
static inline struct dice dice_new(uint64_t seed, uint64_t stream) {
    uint64_t mixed = (seed * 1000003 + stream + 1) * UINT64_C(0x9E3779B97F4A7C15);
    return (struct dice){
        {(unsigned short)(mixed >> 16), (unsigned short)(mixed >> 32), (unsigned short)(mixed >> 48)}};
}

/* From 0 up to, but not including, 1. */
static inline double dice_fraction(struct dice *dice) {
    return erand48(dice->state);
}

static inline int dice_below(struct dice *dice, int64_t bound) {
    return (int)(dice_fraction(dice) * (double)bound);
}

static inline bool dice_one_in(struct dice *dice, int count) {
    return dice_below(dice, count) == 0;
}

#endif
