/* The FMI calls that get and set variables. A value reference is the index of the variable's slot. */

static const char *const KIND_NAMES[] = {"", "Real", "Integer", "Boolean", "String"};

static inline const Variable *find(Instance *self, fmi2ValueReference slot, enum Kind kind) {
    const Variable *variable = &VARIABLES[slot < REFERENCES ? OWNERS[slot] : 0];
    if (variable->kind == kind) return variable;
    refuse(self, "no %s variable has the value reference %u; import the FMU again", KIND_NAMES[kind], slot);
    return NULL;
}

/* A failure here may only mean that the importer has not set everything yet, so it waits for the end of that phase. */
static SELDOM void initialize_provisionally(State *state) {
    if (!state->initialized) state->initialized = stepper_initialize(&state->memory);
}

static inline const Variable *readable(Instance *self, fmi2ValueReference slot, enum Kind kind) {
    const Variable *variable = find(self, slot, kind);
    Memory *m = &self->state.memory;
    if (!variable) return NULL;
    if ((self->state.phase & BEFORE_START) && variable->role >= RESULT) initialize_provisionally(&self->state);
    if (variable->group & ~m->fresh) stepper_refresh(m, variable->group);
    return variable;
}

static SELDOM fmi2Status refuse_value(Instance *self, const Variable *variable, size_t slot, double value) {
    char buffer[256];
    const char *name = name_of(slot, buffer, sizeof buffer);
    if (!variable->settable_in) return refuse(self, "%s is computed by the model and cannot be set", name);
    if (!(variable->settable_in & self->state.phase))
        return refuse(self, "%s is fixed once initialisation has ended; set it before, or declare a tunable parameter",
                      name);
    if (!isfinite(value)) return refuse(self, "%s must be finite, not %g", name, value);
    if (value < variable->min) return refuse(self, "%s must be at least %g, not %g", name, variable->min, value);
    if (value > variable->max) return refuse(self, "%s must be at most %g, not %g", name, variable->max, value);
    return refuse(self, "%s must be one of its enumeration's values, not %g", name, value);
}

static inline void store(State *state, const Variable *variable, size_t slot, double value) {
    /* A state's start value has a slot of its own, from which every initialisation begins. */
    double *place = &state->memory.values[variable->role == RESULT ? slot + TO_START : slot];
    if (!memcmp(place, &value, sizeof value)) return;
    *place = value;
    stepper_touch(&state->memory);
    state->initialized = 0;
    if (variable->role == PARAMETER) state->memory.prepared = 0;
}

static inline fmi2Status set_number(Instance *self, fmi2ValueReference slot, enum Kind kind, double value) {
    const Variable *variable = find(self, slot, kind);
    int i, known;
    if (!variable) return fmi2Error;
    known = kind != INTEGER || !variable->members;
    for (i = 0; !known && i < variable->member_count; i++) known = variable->members[i] == value;
    if (!(known && (variable->settable_in & self->state.phase) && value >= variable->min && value <= variable->max))
        return refuse_value(self, variable, slot, value);
    store(&self->state, variable, slot, value);
    return fmi2OK;
}

/* A String takes one slot for each byte, which lets traced equations compare it. */
static fmi2Status set_text(Instance *self, fmi2ValueReference slot, fmi2String text) {
    const Variable *variable = find(self, slot, STRING);
    size_t i, length = text ? strlen(text) : TEXT_BYTES;
    if (!variable) return fmi2Error;
    if (!(variable->settable_in & self->state.phase)) return refuse_value(self, variable, slot, 0.0);
    if (length >= TEXT_BYTES) return refuse(self, "%s must be text of less than %d bytes", variable->name, TEXT_BYTES);
    for (i = 0; i < TEXT_BYTES; i++) store(&self->state, variable, slot + i, i < length ? (unsigned char)text[i] : 0);
    return fmi2OK;
}

static const char *get_text(Instance *self, const Variable *variable) {
    char *text = self->texts[variable->text_index];
    size_t i;
    for (i = 0; i < TEXT_BYTES; i++) text[i] = (char)(int)self->state.memory.values[variable->first_slot + i];
    return text;
}

#define EACH_REFERENCE(call, phases)              \
    size_t i;                                     \
    ENTER(call, phases);                          \
    NEED(call, !count || (references && values)); \
    for (i = 0; i < count; i++)

fmi2Status fmi2GetReal(fmi2Component c, const fmi2ValueReference references[], size_t count, fmi2Real values[]) {
    EACH_REFERENCE("fmi2GetReal", ANY_PHASE) {
        if (!readable(self, references[i], REAL)) return fmi2Error;
        values[i] = self->state.memory.values[references[i]];
    }
    return fmi2OK;
}

fmi2Status fmi2GetInteger(fmi2Component c, const fmi2ValueReference references[], size_t count, fmi2Integer values[]) {
    EACH_REFERENCE("fmi2GetInteger", ANY_PHASE) {
        const Variable *variable = readable(self, references[i], INTEGER);
        const double value = variable ? self->state.memory.values[references[i]] : 0.0;
        if (!variable) return fmi2Error;
        if (!(value >= INT32_MIN && value <= INT32_MAX))
            return refuse(self, "%s is %g, which is no 32-bit integer; make it a Real", variable->name, value);
        values[i] = (fmi2Integer)value;
    }
    return fmi2OK;
}

fmi2Status fmi2GetBoolean(fmi2Component c, const fmi2ValueReference references[], size_t count, fmi2Boolean values[]) {
    EACH_REFERENCE("fmi2GetBoolean", ANY_PHASE) {
        if (!readable(self, references[i], BOOLEAN)) return fmi2Error;
        values[i] = self->state.memory.values[references[i]] != 0.0;
    }
    return fmi2OK;
}

fmi2Status fmi2GetString(fmi2Component c, const fmi2ValueReference references[], size_t count, fmi2String values[]) {
    EACH_REFERENCE("fmi2GetString", ANY_PHASE) {
        const Variable *variable = readable(self, references[i], STRING);
        if (!variable) return fmi2Error;
        values[i] = get_text(self, variable);
    }
    return fmi2OK;
}

fmi2Status fmi2SetReal(fmi2Component c, const fmi2ValueReference references[], size_t count, const fmi2Real values[]) {
    EACH_REFERENCE("fmi2SetReal", BEFORE_START | STEPPING)
        if (set_number(self, references[i], REAL, values[i])) return fmi2Error;
    return fmi2OK;
}

fmi2Status fmi2SetInteger(fmi2Component c, const fmi2ValueReference references[], size_t count,
                          const fmi2Integer values[]) {
    EACH_REFERENCE("fmi2SetInteger", BEFORE_START | STEPPING)
        if (set_number(self, references[i], INTEGER, values[i])) return fmi2Error;
    return fmi2OK;
}

fmi2Status fmi2SetBoolean(fmi2Component c, const fmi2ValueReference references[], size_t count,
                          const fmi2Boolean values[]) {
    EACH_REFERENCE("fmi2SetBoolean", BEFORE_START | STEPPING)
        if (set_number(self, references[i], BOOLEAN, values[i] != 0)) return fmi2Error;
    return fmi2OK;
}

fmi2Status fmi2SetString(fmi2Component c, const fmi2ValueReference references[], size_t count,
                         const fmi2String values[]) {
    EACH_REFERENCE("fmi2SetString", BEFORE_START | STEPPING)
        if (set_text(self, references[i], values[i])) return fmi2Error;
    return fmi2OK;
}

fmi2Status fmi2GetDirectionalDerivative(fmi2Component c, const fmi2ValueReference unknowns[], size_t unknown_count,
                                        const fmi2ValueReference knowns[], size_t known_count, const fmi2Real seeds[],
                                        fmi2Real results[]) {
    Memory *m = (Memory *)c;
    size_t i;
    ENTER("fmi2GetDirectionalDerivative", INITIALIZING | STEPPING | TERMINATED);
    NEED("fmi2GetDirectionalDerivative", (!unknown_count || (unknowns && results)) && (!known_count || (knowns && seeds)));
    if (HAS_ALGORITHM) return unsupported(c, "fmi2GetDirectionalDerivative");
    memset(self->seed, 0, sizeof self->seed);
    for (i = 0; i < known_count; i++) {
        const Variable *variable = find(self, knowns[i], REAL);
        if (!variable) return fmi2Error;
        if (variable->group) return refuse(self, "%s is computed, so nothing can be derived by it", variable->name);
        self->seed[knowns[i]] += seeds[i];
    }
    memcpy(self->pushed, self->seed, sizeof self->seed);
    if (!m->prepared) m->prepared = !stepper_prepare(m);
    if (self->state.phase == INITIALIZING) {
        memcpy(m->values + FIRST_MUTABLE, m->values + FIRST_START, MUTABLES * sizeof(double));
        push_start_tangent(m, self->seed, self->pushed);
        memcpy(self->seed, self->pushed, sizeof self->seed);
        self->state.initialized = stepper_initialize(m);
    }
    push_tangent(m, self->seed, self->pushed);
    for (i = 0; i < unknown_count; i++) {
        if (!find(self, unknowns[i], REAL)) return fmi2Error;
        results[i] = self->pushed[unknowns[i]];
    }
    return fmi2OK;
}
