/* The adapter from the calls of FMI 2.0 co-simulation to the rules in stepping/core/calls.py. It holds no rule itself. */

#include "fmi2Functions.h"

/* The logger takes a printf format in which # marks a value reference, so both % and # are doubled. */
static void send_log(const Instance *self, enum Category category, const char *text) {
    const fmi2CallbackLogger logger = (fmi2CallbackLogger)self->logger;
    char escaped[2 * MESSAGE_BYTES], *end = escaped;
    if (!logger) return;
    for (; *text; text++) {
        if (*text == '%' || *text == '#') *end++ = *text;
        *end++ = *text;
    }
    *end = '\0';
    if (category == LOG_ERRORS) logger(self->environment, self->name, fmi2Error, "logStatusError", escaped);
    else logger(self->environment, self->name, fmi2OK, "logEvents", escaped);
}

static SELDOM fmi2Status refused(Instance *self, const char *call) {
    report(self, "fmi2", call);
    return fmi2Error;
}

#define ENTER(name)                 \
    const char *const call = name;  \
    Instance *self = (Instance *)c; \
    Memory *m = (Memory *)c;        \
    if (!self) return fmi2Error

#define FAIL(...) return (complain(self, __VA_ARGS__), fmi2Error)
#define ASK(rule) \
    if (!(rule)) return refused(self, call)
#define NEED(pointers) \
    if (!(pointers)) FAIL("%s was given a NULL pointer", call)
#define NEED_STATE(saved) ASK(is_ours(saved) || stepper_refuse_state(m))
#define EACH_REFERENCE                      \
    NEED(!count || (references && values)); \
    for (size_t i = 0; i < count; i++)

static fmi2Status unsupported(fmi2Component c, const char *name) {
    ENTER(name);
    FAIL("%s is not supported, as the model description's capability flags say", call);
}

const char *fmi2GetTypesPlatform(void) { return fmi2TypesPlatform; }

const char *fmi2GetVersion(void) { return fmi2Version; }

fmi2Component fmi2Instantiate(fmi2String name, fmi2Type type, fmi2String guid, fmi2String resources,
                              const fmi2CallbackFunctions *functions, fmi2Boolean visible, fmi2Boolean logging) {
    Instance *self = new_instance(name, logging);
    if (!self) return NULL;
    self->logger = functions ? (void (*)(void))functions->logger : NULL;
    self->environment = functions ? functions->componentEnvironment : NULL;
    if (type != fmi2CoSimulation)
        complain(self, "this FMU offers co-simulation only; import it as that");
    else if (!guid || strcmp(guid, GUID) != 0)
        complain(self, "the GUID is not this library's, %s; import the FMU again", GUID);
    else
        return self;
    free_instance(self);
    return NULL;
}

void fmi2FreeInstance(fmi2Component c) { free_instance((Instance *)c); }

fmi2Status fmi2SetDebugLogging(fmi2Component c, fmi2Boolean on, size_t count, const fmi2String categories[]) {
    ENTER("fmi2SetDebugLogging");
    NEED(!count || categories);
    return choose_logging(self, on, count, categories) ? fmi2OK : fmi2Error;
}

fmi2Status fmi2SetupExperiment(fmi2Component c, fmi2Boolean has_tolerance, fmi2Real tolerance, fmi2Real start,
                               fmi2Boolean has_stop, fmi2Real stop) {
    ENTER("fmi2SetupExperiment");
    ASK(stepper_set_up_experiment(m, start, has_stop ? stop : HUGE_VAL, has_tolerance ? tolerance : 0.0));
    return fmi2OK;
}

fmi2Status fmi2EnterInitializationMode(fmi2Component c) {
    ENTER("fmi2EnterInitializationMode");
    ASK(stepper_enter_initialization(m));
    return fmi2OK;
}

fmi2Status fmi2ExitInitializationMode(fmi2Component c) {
    ENTER("fmi2ExitInitializationMode");
    ASK(stepper_exit_initialization(m));
    return fmi2OK;
}

fmi2Status fmi2DoStep(fmi2Component c, fmi2Real time, fmi2Real step, fmi2Boolean no_rollback) {
    ENTER("fmi2DoStep");
    ASK(stepper_do_step(m, time, step));
    return fmi2OK;
}

fmi2Status fmi2Terminate(fmi2Component c) {
    ENTER("fmi2Terminate");
    ASK(stepper_end_run(m));
    return fmi2OK;
}

fmi2Status fmi2Reset(fmi2Component c) {
    if (!c) return fmi2Error;
    reset_instance((Instance *)c);
    return fmi2OK;
}

fmi2Status fmi2GetReal(fmi2Component c, const fmi2ValueReference references[], size_t count, fmi2Real values[]) {
    ENTER("fmi2GetReal");
    EACH_REFERENCE {
        ASK(stepper_make_readable(m, references[i], REAL));
        values[i] = m->values[references[i]];
    }
    return fmi2OK;
}

fmi2Status fmi2GetInteger(fmi2Component c, const fmi2ValueReference references[], size_t count, fmi2Integer values[]) {
    ENTER("fmi2GetInteger");
    EACH_REFERENCE {
        ASK(stepper_make_readable(m, references[i], INTEGER));
        values[i] = (fmi2Integer)m->values[references[i]];
    }
    return fmi2OK;
}

fmi2Status fmi2GetBoolean(fmi2Component c, const fmi2ValueReference references[], size_t count, fmi2Boolean values[]) {
    ENTER("fmi2GetBoolean");
    EACH_REFERENCE {
        ASK(stepper_make_readable(m, references[i], BOOLEAN));
        values[i] = m->values[references[i]] != 0.0;
    }
    return fmi2OK;
}

fmi2Status fmi2GetString(fmi2Component c, const fmi2ValueReference references[], size_t count, fmi2String values[]) {
    ENTER("fmi2GetString");
    EACH_REFERENCE {
        ASK(stepper_make_readable(m, references[i], STRING));
        values[i] = get_text(self, references[i]);
    }
    return fmi2OK;
}

fmi2Status fmi2SetReal(fmi2Component c, const fmi2ValueReference references[], size_t count,
                       const fmi2Real values[]) {
    ENTER("fmi2SetReal");
    ASK(stepper_may_set(m));
    EACH_REFERENCE ASK(stepper_set_number(m, references[i], REAL, values[i]));
    return fmi2OK;
}

fmi2Status fmi2SetInteger(fmi2Component c, const fmi2ValueReference references[], size_t count,
                          const fmi2Integer values[]) {
    ENTER("fmi2SetInteger");
    ASK(stepper_may_set(m));
    EACH_REFERENCE ASK(stepper_set_number(m, references[i], INTEGER, values[i]));
    return fmi2OK;
}

fmi2Status fmi2SetBoolean(fmi2Component c, const fmi2ValueReference references[], size_t count,
                          const fmi2Boolean values[]) {
    ENTER("fmi2SetBoolean");
    ASK(stepper_may_set(m));
    EACH_REFERENCE ASK(stepper_set_number(m, references[i], BOOLEAN, values[i] != 0));
    return fmi2OK;
}

fmi2Status fmi2SetString(fmi2Component c, const fmi2ValueReference references[], size_t count,
                         const fmi2String values[]) {
    ENTER("fmi2SetString");
    ASK(stepper_may_set(m));
    EACH_REFERENCE ASK(set_text(m, references[i], values[i]));
    return fmi2OK;
}

fmi2Status fmi2GetDirectionalDerivative(fmi2Component c, const fmi2ValueReference unknowns[], size_t unknown_count,
                                        const fmi2ValueReference knowns[], size_t known_count, const fmi2Real seeds[],
                                        fmi2Real results[]) {
    ENTER("fmi2GetDirectionalDerivative");
    ASK(stepper_may_differentiate(m));
    NEED((!unknown_count || (unknowns && results)) && (!known_count || (knowns && seeds)));
    if (HAS_ALGORITHM) return unsupported(c, call);
    ASK(differentiate(self, unknowns, unknown_count, knowns, known_count, seeds, results));
    return fmi2OK;
}

fmi2Status fmi2GetFMUstate(fmi2Component c, fmi2FMUstate *handle) {
    ENTER("fmi2GetFMUstate");
    NEED(handle);
    if (!*handle) {
        if (!(*handle = calloc(1, sizeof(Saved)))) FAIL("%s: out of memory", call);
        memcpy(*handle, GUID, sizeof GUID);
    }
    NEED_STATE(*handle);
    memcpy(&((Saved *)*handle)->state, &self->state, sizeof(State));
    return fmi2OK;
}

fmi2Status fmi2SetFMUstate(fmi2Component c, fmi2FMUstate handle) {
    ENTER("fmi2SetFMUstate");
    NEED_STATE(handle);
    memcpy(&self->state, &((Saved *)handle)->state, sizeof(State));
    return fmi2OK;
}

fmi2Status fmi2FreeFMUstate(fmi2Component c, fmi2FMUstate *handle) {
    if (!c) return fmi2Error;
    if (!handle) return fmi2OK;
    free(*handle);
    *handle = NULL;
    return fmi2OK;
}

fmi2Status fmi2SerializedFMUstateSize(fmi2Component c, fmi2FMUstate handle, size_t *size) {
    ENTER("fmi2SerializedFMUstateSize");
    NEED(size);
    NEED_STATE(handle);
    *size = sizeof(Saved);
    return fmi2OK;
}

fmi2Status fmi2SerializeFMUstate(fmi2Component c, fmi2FMUstate handle, fmi2Byte bytes[], size_t size) {
    ENTER("fmi2SerializeFMUstate");
    NEED(bytes);
    NEED_STATE(handle);
    if (size < sizeof(Saved)) FAIL("the buffer is too small; ask fmi2SerializedFMUstateSize");
    ((Saved *)handle)->checksum = checksum_of((Saved *)handle);
    memcpy(bytes, handle, sizeof(Saved));
    return fmi2OK;
}

fmi2Status fmi2DeSerializeFMUstate(fmi2Component c, const fmi2Byte bytes[], size_t size, fmi2FMUstate *handle) {
    Saved *saved;
    ENTER("fmi2DeSerializeFMUstate");
    NEED(bytes && handle);
    NEED_STATE(size == sizeof(Saved) ? bytes : NULL);
    if (!(saved = (Saved *)malloc(size))) FAIL("%s: out of memory", call);
    memcpy(saved, bytes, size);
    if (saved->checksum != checksum_of(saved)) {
        free(saved);
        stepper_refuse_state(m);
        return refused(self, call);
    }
    *handle = saved;
    return fmi2OK;
}

fmi2Status fmi2GetRealStatus(fmi2Component c, const fmi2StatusKind kind, fmi2Real *value) {
    ENTER("fmi2GetRealStatus");
    ASK(stepper_may_ask_status(m));
    NEED(value);
    if (kind != fmi2LastSuccessfulTime) return fmi2Discard;
    *value = m->time;
    return fmi2OK;
}

fmi2Status fmi2GetBooleanStatus(fmi2Component c, const fmi2StatusKind kind, fmi2Boolean *value) {
    ENTER("fmi2GetBooleanStatus");
    ASK(stepper_may_ask_status(m));
    NEED(value);
    if (kind != fmi2Terminated) return fmi2Discard;
    *value = fmi2False;
    return fmi2OK;
}

/* Steps are never asynchronous, so these have nothing to tell, which the standard spells Discard. */
static fmi2Status no_status(fmi2Component c) { return c ? fmi2Discard : fmi2Error; }

fmi2Status fmi2GetStatus(fmi2Component c, const fmi2StatusKind kind, fmi2Status *value) { return no_status(c); }

fmi2Status fmi2GetIntegerStatus(fmi2Component c, const fmi2StatusKind kind, fmi2Integer *value) { return no_status(c); }

fmi2Status fmi2GetStringStatus(fmi2Component c, const fmi2StatusKind kind, fmi2String *value) { return no_status(c); }

fmi2Status fmi2CancelStep(fmi2Component c) { return unsupported(c, "fmi2CancelStep"); }

fmi2Status fmi2SetRealInputDerivatives(fmi2Component c, const fmi2ValueReference references[], size_t count,
                                       const fmi2Integer orders[], const fmi2Real values[]) {
    return c && !count ? fmi2OK : unsupported(c, "fmi2SetRealInputDerivatives");
}

fmi2Status fmi2GetRealOutputDerivatives(fmi2Component c, const fmi2ValueReference references[], size_t count,
                                        const fmi2Integer orders[], fmi2Real values[]) {
    return c && !count ? fmi2OK : unsupported(c, "fmi2GetRealOutputDerivatives");
}
