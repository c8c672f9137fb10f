/* The FMI calls that create an instance and move it through its phases. */

/* Into slots that hold zeros. */
static void write_defaults(Memory *m, size_t first, size_t end) {
    size_t run, slot;
    for (run = 0; run < sizeof DEFAULTS / sizeof *DEFAULTS; run++)
        for (slot = DEFAULTS[run].first; slot < DEFAULTS[run].first + DEFAULTS[run].count; slot++)
            if (slot >= first && slot < end) memcpy(&m->values[slot], &DEFAULTS[run].bits, sizeof(double));
}

static void stepper_reset_private(Memory *m) {
    size_t slot;
    uint64_t bits;
    /* Pages that were only ever read stay unallocated. */
    for (slot = FIRST_PRIVATE; slot < FIRST_START; slot++)
        if (memcpy(&bits, &m->values[slot], sizeof bits), bits) m->values[slot] = 0.0;
    write_defaults(m, FIRST_PRIVATE, FIRST_START);
}

#if CHECKSUM_SLOT >= 0
/* CRC-32, as in zlib. */
static uint32_t name_checksum(const char *text) {
    uint32_t sum = 0xFFFFFFFFu;
    int bit;
    for (; *text; text++)
        for (sum ^= (unsigned char)*text, bit = 0; bit < 8; bit++) sum = sum >> 1 ^ (sum & 1 ? 0xEDB88320u : 0);
    return ~sum;
}
#endif

static void set_defaults(Instance *self) {
    State *state = &self->state;
    write_defaults(&state->memory, 0, SLOTS);
#if CHECKSUM_SLOT >= 0
    state->memory.values[CHECKSUM_SLOT] = name_checksum(self->name);
#endif
    state->phase = INSTANTIATED;
    state->stop_time = HUGE_VAL;
    stepper_set_up(&state->memory, 0.0, 0.0);
}

const char *fmi2GetTypesPlatform(void) { return fmi2TypesPlatform; }

const char *fmi2GetVersion(void) { return fmi2Version; }

void fmi2FreeInstance(fmi2Component c) {
    Instance *self = (Instance *)c;
    if (!self) return;
#if HAS_ALGORITHM
    free_arena(self);
#endif
    free(self->name);
    free(self);
}

fmi2Component fmi2Instantiate(fmi2String name, fmi2Type type, fmi2String guid, fmi2String resources,
                              const fmi2CallbackFunctions *functions, fmi2Boolean visible, fmi2Boolean logging) {
    Instance *self = (Instance *)calloc(1, sizeof(Instance));
    if (!name) name = "";
    if (!self || !(self->name = (char *)malloc(strlen(name) + 1))) {
        free(self);
        return NULL;
    }
    memcpy(self->name, name, strlen(name) + 1);
    self->logger = functions ? functions->logger : NULL;
    self->environment = functions ? functions->componentEnvironment : NULL;
    self->categories = logging ? LOG_ALL : 0;
    set_defaults(self);
    if (type != fmi2CoSimulation)
        refuse(self, "this FMU offers co-simulation only; import it as that");
    else if (!guid || strcmp(guid, GUID) != 0)
        refuse(self, "the GUID is not this library's, %s; import the FMU again", GUID);
    else
        return self;
    fmi2FreeInstance(self);
    return NULL;
}

fmi2Status fmi2SetDebugLogging(fmi2Component c, fmi2Boolean on, size_t count, const fmi2String categories[]) {
    int chosen = count ? 0 : LOG_ALL;
    size_t i;
    ENTER("fmi2SetDebugLogging", ANY_PHASE);
    NEED("fmi2SetDebugLogging", !count || categories);
    for (i = 0; i < count; i++) {
        const char *category = categories[i] ? categories[i] : "";
        if (!strcmp(category, "logEvents")) chosen |= LOG_EVENTS;
        else if (!strcmp(category, "logStatusError")) chosen |= LOG_ERRORS;
        else if (!strcmp(category, "logAll")) chosen |= LOG_ALL;
        else return refuse(self, "unknown log category \"%s\"; use logEvents, logStatusError or logAll", category);
    }
    self->categories = on ? self->categories | chosen : self->categories & ~chosen;
    return fmi2OK;
}

fmi2Status fmi2SetupExperiment(fmi2Component c, fmi2Boolean has_tolerance, fmi2Real tolerance, fmi2Real start,
                               fmi2Boolean has_stop, fmi2Real stop) {
    ENTER("fmi2SetupExperiment", BEFORE_START);
    if (!isfinite(start)) return refuse(self, "the start time must be finite");
    stepper_set_up(&self->state.memory, start, has_tolerance ? tolerance : 0.0);
    self->state.next_time = start;
    self->state.stop_time = has_stop ? stop : HUGE_VAL;
    self->state.initialized = 0;
    return fmi2OK;
}

fmi2Status fmi2EnterInitializationMode(fmi2Component c) {
    ENTER("fmi2EnterInitializationMode", INSTANTIATED);
    self->state.phase = INITIALIZING;
    return fmi2OK;
}

fmi2Status fmi2ExitInitializationMode(fmi2Component c) {
    ENTER("fmi2ExitInitializationMode", INITIALIZING);
    if (!self->state.initialized && !stepper_initialize(&self->state.memory)) return report_failure(self);
    self->state.phase = STEPPING;
    return fmi2OK;
}

fmi2Status fmi2DoStep(fmi2Component c, fmi2Real time, fmi2Real step, fmi2Boolean no_rollback) {
    double rounding;
    ENTER("fmi2DoStep", STEPPING);
    if (!(step > 0.0 && step < HUGE_VAL)) return refuse(self, "the step must be positive and finite, not %g", step);
    rounding = 0.01 * step + 1e-7 * fabs(self->state.next_time);
    if (!(fabs(time - self->state.next_time) <= rounding))
        return refuse(self, "the step starts at %.9g s, but the model is at %.9g s; go on from there or restore a state",
                      time, self->state.next_time);
    if (time + step > self->state.stop_time + rounding)
        return refuse(self, "the step ends at %.9g s, after the stop time; set a later one or none", time + step);
    self->state.next_time = time + step;
    return stepper_step(&self->state.memory, time, step) ? fmi2OK : report_failure(self);
}

fmi2Status fmi2Terminate(fmi2Component c) {
    ENTER("fmi2Terminate", STEPPING);
    self->state.phase = TERMINATED;
    return stepper_terminate(&self->state.memory) ? fmi2OK : report_failure(self);
}

fmi2Status fmi2Reset(fmi2Component c) {
    ENTER("fmi2Reset", ANY_PHASE);
    memset(&self->state, 0, sizeof self->state);
    set_defaults(self);
    return fmi2OK;
}

fmi2Status fmi2GetRealStatus(fmi2Component c, const fmi2StatusKind kind, fmi2Real *value) {
    ENTER("fmi2GetRealStatus", STEPPING | TERMINATED | FAILED);
    NEED("fmi2GetRealStatus", value);
    if (kind != fmi2LastSuccessfulTime) return fmi2Discard;
    *value = self->state.memory.time;
    return fmi2OK;
}

fmi2Status fmi2GetBooleanStatus(fmi2Component c, const fmi2StatusKind kind, fmi2Boolean *value) {
    ENTER("fmi2GetBooleanStatus", STEPPING | TERMINATED | FAILED);
    NEED("fmi2GetBooleanStatus", value);
    if (kind != fmi2Terminated) return fmi2Discard;
    *value = fmi2False;
    return fmi2OK;
}

/* Steps are never asynchronous, so these have nothing to tell, which the standard spells Discard. */
static fmi2Status no_status(fmi2Component c) { return c ? fmi2Discard : fmi2Error; }

fmi2Status fmi2GetStatus(fmi2Component c, const fmi2StatusKind kind, fmi2Status *value) { return no_status(c); }

fmi2Status fmi2GetIntegerStatus(fmi2Component c, const fmi2StatusKind kind, fmi2Integer *value) { return no_status(c); }

fmi2Status fmi2GetStringStatus(fmi2Component c, const fmi2StatusKind kind, fmi2String *value) { return no_status(c); }

static fmi2Status unsupported(fmi2Component c, const char *call) {
    ENTER(call, ANY_PHASE);
    return refuse(self, "%s is not supported, as the model description's capability flags say", call);
}

fmi2Status fmi2CancelStep(fmi2Component c) { return unsupported(c, "fmi2CancelStep"); }

fmi2Status fmi2SetRealInputDerivatives(fmi2Component c, const fmi2ValueReference references[], size_t count,
                                       const fmi2Integer orders[], const fmi2Real values[]) {
    return c && !count ? fmi2OK : unsupported(c, "fmi2SetRealInputDerivatives");
}

fmi2Status fmi2GetRealOutputDerivatives(fmi2Component c, const fmi2ValueReference references[], size_t count,
                                        const fmi2Integer orders[], fmi2Real values[]) {
    return c && !count ? fmi2OK : unsupported(c, "fmi2GetRealOutputDerivatives");
}
