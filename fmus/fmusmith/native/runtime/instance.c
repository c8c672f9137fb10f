/* An instance, its log and its messages, for any version of FMI. */

#define MESSAGE_BYTES 2048
#define SIZE_CLASSES 48
#define RESERVE_BYTES (1 << 18)

enum Category { LOG_EVENTS = 1, LOG_ERRORS = 2, LOG_ALL = 3 };

/* All that a saved state holds. Every member is eight bytes wide, and none is a pointer. */
typedef struct {
    Memory memory;
    double fixed[FIXED_VALUES];
    /* continuous states and the modes of the switches, and what follows from them alone */
    double pose[STATES + 1], posed_modes[MODE_SLOTS + 1], kept[KEPT_VALUES];
    int64_t has_pose;
} State;

typedef struct Block Block;

typedef struct {
    State state; /* first, so that a Memory is also its Instance */
    void (*logger)(void); /* the adapter knows its type */
    void *environment;
    char *name;
    int categories;
    const char *failure_place, *failure_text; /* left by a compiled method */
    Block *blocks, *free_blocks[SIZE_CLASSES];
    uint64_t reserve[HAS_ALGORITHM ? RESERVE_BYTES / 8 : 1], reserve_used;
    char texts[TEXTS][TEXT_BYTES];
    double seed[HAS_ALGORITHM ? 1 : FIRST_START + 1], pushed[HAS_ALGORITHM ? 1 : FIRST_START + 1];
} Instance;

#define FIXED(m) (((State *)(m))->fixed)
#define KEPT(m) (((State *)(m))->kept)

static inline int takes_new_pose(State *state, const double *x) {
    const double *modes = state->memory.values + FIRST_MODE;
    const int has_modes = !POSE_READS_MODES || !memcmp(state->posed_modes, modes, MODE_SLOTS * sizeof *x);
    if (state->has_pose && has_modes && !memcmp(state->pose, x, STATES * sizeof *x)) return 0;
    if (!has_modes) memcpy(state->posed_modes, modes, MODE_SLOTS * sizeof *x);
    memcpy(state->pose, x, STATES * sizeof *x);
    return state->has_pose = 1;
}

/* The adapter defines it, since each version of FMI has a logger of its own. */
static void send_log(const Instance *self, enum Category category, const char *text);

static SELDOM void log_event(Memory *m, const char *text, const double *numbers, int64_t count) {
    const Instance *self = (const Instance *)m;
    char line[MESSAGE_BYTES];
    int64_t i;
    if (!(self->categories & LOG_EVENTS)) return;
    snprintf(line, sizeof line, "t = %.9g s: %s", m->time, text);
    for (i = 0; i < count; i++) snprintf(line + strlen(line), sizeof line - strlen(line), " %.9g", numbers[i]);
    send_log(self, LOG_EVENTS, line);
}

/* Errors are logged even when logging is off: they are all that tells the user why. */
static SELDOM void complain(Instance *self, const char *format, ...) {
    char line[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    send_log(self, LOG_ERRORS, line);
    stepper_stop(&self->state.memory);
}

/* As the model description spells it, such as der(x[2,3]). */
static const char *name_of(size_t slot, char *name, size_t size) {
    const Variable *variable = &VARIABLES[slot < REFERENCES ? VARIABLE_OF_SLOT[slot] : 0];
    size_t index = slot - variable->first_slot, stride = 1;
    const char *length;
    if (!variable->name) return "a hidden state";
    snprintf(name, size, "%s%s", variable->is_derivative ? "der(" : "", variable->name);
    for (length = variable->shape; *length; length = strchr(length, ',') + 1) stride *= (size_t)atol(length);
    for (length = variable->shape; *length; length = strchr(length, ',') + 1) {
        stride /= (size_t)atol(length);
        snprintf(name + strlen(name), size - strlen(name), "%c%lu%s", length == variable->shape ? '[' : ',',
                 (unsigned long)(index / stride + 1), strchr(length, ',')[1] ? "" : "]");
        index %= stride;
    }
    snprintf(name + strlen(name), size - strlen(name), "%s", variable->is_derivative ? ")" : "");
    return name;
}

static SELDOM void report_failure(Instance *self) {
    const Memory *m = &self->state.memory;
    char name[256];
    if (m->failure == RAISED)
        complain(self, "t = %.9g s: %s%s", m->time, self->failure_place, self->failure_text);
    else if (m->failure == DIVERGED)
        complain(self, "t = %.9g s: %s %s", m->time, name_of(FIRST_STATE + (size_t)m->culprit, name, sizeof name),
                 MESSAGES[DIVERGED]);
    else
        complain(self, "t = %.9g s: %s", m->time, MESSAGES[m->failure]);
}

/* Logs why the rules have refused a call. `fmi` is the prefix of the version's functions. */
static SELDOM void report(Instance *self, const char *fmi, const char *call) {
    const Memory *m = &self->state.memory;
    char buffer[256];
    const char *name = name_of((size_t)m->refused_slot, buffer, sizeof buffer), *type = TYPE_NAMES[m->refused_type];
    const double value = m->refused_value, limit = m->refused_limit, number = (double)m->refused_slot;
    switch (m->refusal) {
        REFUSAL_CASES
        default: report_failure(self);
    }
}
