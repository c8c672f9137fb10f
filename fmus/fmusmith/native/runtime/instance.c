/* An instance, its log, and the guard at the top of each FMI call. */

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
    double next_time, stop_time;
    int64_t phase, initialized, has_pose;
} State;

typedef struct Block Block;

typedef struct {
    State state; /* first, so that a Memory is also its Instance */
    fmi2CallbackLogger logger;
    fmi2ComponentEnvironment environment;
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
#define COMPILED_FAILURE (-1)

static inline int takes_new_pose(State *state, const double *x) {
    const double *modes = state->memory.values + FIRST_MODE;
    const int has_modes = !POSE_READS_MODES || !memcmp(state->posed_modes, modes, MODE_SLOTS * sizeof *x);
    if (state->has_pose && has_modes && !memcmp(state->pose, x, STATES * sizeof *x)) return 0;
    if (!has_modes) memcpy(state->posed_modes, modes, MODE_SLOTS * sizeof *x);
    memcpy(state->pose, x, STATES * sizeof *x);
    return state->has_pose = 1;
}

/* The logger takes a printf format in which # marks a value reference, so both % and # are doubled. */
static void send_log(const Instance *self, fmi2Status status, const char *category, const char *text) {
    char escaped[2 * MESSAGE_BYTES], *end = escaped;
    if (!self->logger) return;
    for (; *text; text++) {
        if (*text == '%' || *text == '#') *end++ = *text;
        *end++ = *text;
    }
    *end = '\0';
    self->logger(self->environment, self->name, status, category, escaped);
}

static SELDOM void log_event(Memory *m, const char *text, const double *numbers, int64_t count) {
    const Instance *self = (const Instance *)m;
    char line[MESSAGE_BYTES];
    int64_t i;
    if (!(self->categories & LOG_EVENTS)) return;
    snprintf(line, sizeof line, "t = %.9g s: %s", m->time, text);
    for (i = 0; i < count; i++) snprintf(line + strlen(line), sizeof line - strlen(line), " %.9g", numbers[i]);
    send_log(self, fmi2OK, "logEvents", line);
}

/* Errors are logged even when logging is off: they are all that tells the user why. */
static SELDOM fmi2Status refuse(Instance *self, const char *format, ...) {
    char line[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    send_log(self, fmi2Error, "logStatusError", line);
    self->state.phase = FAILED;
    return fmi2Error;
}

static SELDOM fmi2Status refuse_call(Instance *self, const char *call) {
    const int64_t phase = self ? self->state.phase : 0;
    if (!self) return fmi2Error;
    return refuse(self, "%s is not allowed %s", call,
                  phase == INSTANTIATED   ? "before initialisation; call fmi2EnterInitializationMode first"
                  : phase == INITIALIZING ? "during initialisation; call fmi2ExitInitializationMode first"
                  : phase == STEPPING     ? "after initialisation; call fmi2Reset first"
                  : phase == TERMINATED   ? "after fmi2Terminate; call fmi2Reset first"
                                          : "after an error; call fmi2Reset or restore a saved state");
}

#define ENTER(call, phases)         \
    Instance *self = (Instance *)c; \
    if (!self || !(self->state.phase & (phases))) return refuse_call(self, call)

#define NEED(call, pointers) \
    if (!(pointers)) return refuse(self, "%s was given a NULL pointer", call)

/* As the model description spells it, such as der(x[2,3]). */
static const char *name_of(size_t slot, char *name, size_t size) {
    const Variable *variable = &VARIABLES[slot < REFERENCES ? OWNERS[slot] : 0];
    size_t index = slot - variable->first_slot, stride = 1;
    const char *length;
    if (!variable->kind) return "a hidden state";
    snprintf(name, size, "%s%s", variable->role == RATE ? "der(" : "", variable->name);
    for (length = variable->shape; *length; length = strchr(length, ',') + 1) stride *= (size_t)atol(length);
    for (length = variable->shape; *length; length = strchr(length, ',') + 1) {
        stride /= (size_t)atol(length);
        snprintf(name + strlen(name), size - strlen(name), "%c%lu%s", length == variable->shape ? '[' : ',',
                 (unsigned long)(index / stride + 1), strchr(length, ',')[1] ? "" : "]");
        index %= stride;
    }
    snprintf(name + strlen(name), size - strlen(name), "%s", variable->role == RATE ? ")" : "");
    return name;
}

static SELDOM fmi2Status report_failure(Instance *self) {
    const Memory *m = &self->state.memory;
    char name[256];
    if (m->failure == COMPILED_FAILURE)
        return refuse(self, "t = %.9g s: %s%s", m->time, self->failure_place, self->failure_text);
    if (m->failure == DIVERGED)
        return refuse(self, "t = %.9g s: %s %s", m->time, name_of((size_t)m->culprit - 1, name, sizeof name),
                      MESSAGES[DIVERGED]);
    return refuse(self, "t = %.9g s: %s", m->time, MESSAGES[m->failure]);
}
