/* What the generated code needs before it starts. Everything in the C file but the FMI functions is static. */

#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(__GNUC__)
#define APART __attribute__((noinline))
#define SELDOM __attribute__((noinline, cold))
#define INLINED inline __attribute__((always_inline))
#else
#define APART
#define SELDOM
#define INLINED inline
#endif
#if defined(__clang__)
#define AS_WRITTEN __attribute__((noinline, optnone))
#else
#define AS_WRITTEN SELDOM
#endif

/* What it takes to name a variable. The rules for it are in the translated tables. */
typedef struct {
    unsigned first_slot, text_index, is_derivative;
    const char *name;
    const char *shape; /* each length, followed by a comma */
} Variable;

/* A stretch of slots that start with the same bits. */
typedef struct {
    uint32_t first, count;
    uint64_t bits;
} Stretch;

static inline double lesser(double a, double b) { return b < a ? b : a; }
static inline double greater(double a, double b) { return b > a ? b : a; }
static inline int same_bits(double a, double b) { return !memcmp(&a, &b, sizeof a); }
static inline double square(double x) { return x * x; }
static inline double sign_of(double x) { return x < 0.0 ? -1.0 : x > 0.0 ? 1.0 : x; }

static inline double table_entry(const double *table, int64_t stride, double index) {
    return table[stride * (int64_t)index];
}

static inline double table_interval(const double *table, int64_t stride, int64_t length, double x) {
    int64_t first = 0;
    for (int64_t count = length - 1; count > 1; count -= count / 2)
        if (table[stride * (first + count / 2)] <= x) first += count / 2;
    return (double)first;
}
