/* A vendor's FMU that keeps its state in globals, insists on the standard's call order, and misbehaves on request.
   It integrates u into y. From t = 0.5 s on, the parameter `fault` acts. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "fmi2FunctionTypes.h"

#ifdef _WIN32
#define EXPORT __declspec(dllexport)
#else
#define EXPORT __attribute__((visibility("default")))
#endif
#define UNUSED(name) EXPORT fmi2Status fmi2##name(void) { return fmi2Error; }

UNUSED(GetTypesPlatform) UNUSED(GetVersion) UNUSED(CancelStep) UNUSED(GetDirectionalDerivative)
UNUSED(GetInteger) UNUSED(GetBoolean) UNUSED(GetString) UNUSED(SetInteger) UNUSED(SetBoolean) UNUSED(SetString)
UNUSED(GetFMUstate) UNUSED(SetFMUstate) UNUSED(FreeFMUstate)
UNUSED(SerializedFMUstateSize) UNUSED(SerializeFMUstate) UNUSED(DeSerializeFMUstate)
UNUSED(SetRealInputDerivatives) UNUSED(GetRealOutputDerivatives)
UNUSED(GetStatus) UNUSED(GetIntegerStatus) UNUSED(GetStringStatus)

enum { U, Y, FAULT, KELVIN, GAIN };
enum { NONE, CRASH, HANG, DISCARD, TERMINATE, NOT_A_NUMBER, ERROR, FATAL, WARN };
static double reals[5], first_step;
static int exists, stepping, was_set, is_dead, has_failed;
static const fmi2CallbackFunctions *host;

#define LOG(status, ...) host->logger(host->componentEnvironment, "vendor", status, "logStatusError", __VA_ARGS__)

EXPORT fmi2Component fmi2Instantiate(fmi2String name, fmi2Type type, fmi2String guid, fmi2String resources,
                              const fmi2CallbackFunctions *functions, fmi2Boolean visible, fmi2Boolean logging) {
    if (exists++) return NULL;
    host = functions;
    reals[U] = reals[Y] = reals[FAULT] = first_step = stepping = was_set = has_failed = 0;
    reals[KELVIN] = 300, reals[GAIN] = 1;
    return reals;
}
EXPORT void fmi2FreeInstance(fmi2Component c) { exists = 0; if (is_dead) abort(); }
EXPORT fmi2Status fmi2SetDebugLogging(fmi2Component c, fmi2Boolean on, size_t n, const fmi2String names[]) { return fmi2OK; }
EXPORT fmi2Status fmi2SetupExperiment(fmi2Component c, fmi2Boolean a, fmi2Real b, fmi2Real d, fmi2Boolean e, fmi2Real f) { return fmi2OK; }
EXPORT fmi2Status fmi2EnterInitializationMode(fmi2Component c) { return fmi2OK; }
EXPORT fmi2Status fmi2ExitInitializationMode(fmi2Component c) { stepping = 1; return fmi2OK; }
EXPORT fmi2Status fmi2Terminate(fmi2Component c) { if (has_failed) abort(); return fmi2OK; }
EXPORT fmi2Status fmi2Reset(fmi2Component c) { return fmi2OK; }

EXPORT fmi2Status fmi2GetReal(fmi2Component c, const fmi2ValueReference references[], size_t n, fmi2Real values[]) {
    if (was_set) return LOG(fmi2Error, "a get after a set"), fmi2Error;
    while (n--) values[n] = reals[references[n]];
    return fmi2OK;
}

EXPORT fmi2Status fmi2SetReal(fmi2Component c, const fmi2ValueReference references[], size_t n, const fmi2Real values[]) {
    was_set = stepping;
    while (n--) reals[references[n]] = values[n];
    return fmi2OK;
}

EXPORT fmi2Status fmi2GetBooleanStatus(fmi2Component c, const fmi2StatusKind kind, fmi2Boolean *value) {
    *value = reals[FAULT] == TERMINATE;
    return fmi2OK;
}

EXPORT fmi2Status fmi2GetRealStatus(fmi2Component c, const fmi2StatusKind kind, fmi2Real *value) {
    *value = 0.5 + first_step;
    return fmi2OK;
}

EXPORT fmi2Status fmi2DoStep(fmi2Component c, fmi2Real time, fmi2Real step, fmi2Boolean no_rollback) {
    volatile int fault = time > 0.4999 ? (int)reals[FAULT] : NONE;
    if (first_step && step != first_step) return LOG(fmi2Error, "the step changed"), fmi2Error;
    first_step = step, was_set = 0;
    reals[Y] += fault == NOT_A_NUMBER ? NAN : step * reals[GAIN] * reals[U];
    if (fault == CRASH) *(volatile int *)8 = 1;
    while (fault == HANG) {}
    if (fault == WARN) puts("printed"), fflush(stdout), reals[FAULT] = NONE, LOG(fmi2Warning, "only %d%% left", 5);
    if (fault == ERROR || fault == FATAL) has_failed = 1, is_dead = fault == FATAL, LOG(fmi2Error, "licence %s", "expired");
    return fault == DISCARD || fault == TERMINATE ? fmi2Discard : is_dead ? fmi2Fatal : has_failed ? fmi2Error
           : fault == WARN ? fmi2Warning : fmi2OK;
}
