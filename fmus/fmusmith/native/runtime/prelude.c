/* What the generated code needs before it starts. Everything in this file but the FMI functions is static. */

#include <math.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "fmi2Functions.h"

#if defined(__GNUC__)
#define APART __attribute__((noinline))
#define SELDOM __attribute__((noinline, cold))
#else
#define APART
#define SELDOM
#endif
#if defined(__clang__)
#define AS_WRITTEN __attribute__((noinline, optnone))
#else
#define AS_WRITTEN SELDOM
#endif

enum Phase { INSTANTIATED = 1, INITIALIZING = 2, STEPPING = 4, TERMINATED = 8, FAILED = 16 };
enum { BEFORE_START = INSTANTIATED | INITIALIZING, ANY_PHASE = 31 };
enum Kind { NO_KIND, REAL, INTEGER, BOOLEAN, STRING };
enum Role { PARAMETER, INPUT, RESULT, RATE };

typedef struct {
    unsigned char kind, settable_in, role, group;
    double min, max;
    const int *members;
    int member_count;
    unsigned first_slot, text_index;
    const char *name;
    const char *shape; /* each length, followed by a comma */
} Variable;

/* A stretch of slots that start with the same bits. */
typedef struct {
    uint32_t first, count;
    uint64_t bits;
} Run;

static inline double lesser(double a, double b) { return b < a ? b : a; }
static inline double greater(double a, double b) { return b > a ? b : a; }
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
