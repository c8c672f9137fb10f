/* Makes random FMI calls, legal and illegal, and compares each status with the standard's state machine.
   MODEL_SOURCE is the FMU's C file; the other macros are value references. */

#include <stdlib.h>

static long allocations;
#define malloc(size) (allocations++, malloc(size))
#define calloc(count, size) (allocations++, calloc(count, size))
#include MODEL_SOURCE

enum { NEW, STARTING, RUNNING, OVER, BROKEN };
static int phase, errors_logged, environment;

static void logger(fmi2ComponentEnvironment given, fmi2String name, fmi2Status status, fmi2String category,
                   fmi2String message, ...) {
    const char *percent;
    if (given != &environment || strcmp(name, "instance")) abort();
    for (percent = strchr(message, '%'); percent; percent = strchr(percent + 2, '%'))
        if (percent[1] != '%') abort();
    errors_logged += status == fmi2Error;
}

static void expect(const char *call, int is_legal, fmi2Status status, int next) {
    if (status != (is_legal ? fmi2OK : fmi2Error) || errors_logged != !is_legal) {
        printf("%s in phase %d gave %d and logged %d errors\n", call, phase, status, errors_logged);
        exit(1);
    }
    phase = is_legal ? next : BROKEN;
    errors_logged = 0;
}

#define EXPECT(is_legal, call, next) expect(#call, is_legal, call, next)

static fmi2Component instantiate(void) {
    /* The FMU must copy these, so they are freed at once. */
    fmi2CallbackFunctions original = {logger, NULL, NULL, NULL, &environment}, *functions = malloc(sizeof original);
    char *name = strcpy(malloc(9), "instance");
    fmi2Component c = fmi2Instantiate(name, fmi2CoSimulation, GUID, NULL, memcpy(functions, &original, sizeof original),
                                      0, rand() % 2);
    free(functions);
    free(name);
    phase = NEW;
    return c;
}

static void round_of_calls(void) {
    fmi2Component c = instantiate();
    fmi2FMUstate saved = NULL, loaded = NULL;
    const fmi2ValueReference input = INPUT_REFERENCE, output = OUTPUT_REFERENCE, fixed = FIXED_REFERENCE;
    const fmi2ValueReference text = TEXT_REFERENCE, trap = TRAP_REFERENCE;
    double time = 0, saved_time = 0, value, one = 1;
    int count, saved_phase = 0, huge = 1000000;
    for (count = 0; count < 60; count++) {
        const fmi2ValueReference unknown = 100000u + (unsigned)rand() * 2u;
        const int can_set = phase <= RUNNING, choice = rand() % 4 ? rand() % 10 : rand() % 24;
        fmi2String string = "100% %s %n #r1#";
        size_t size;
        char *blob;
        long before = allocations;
        value = 0.01 * (rand() % 10 + 1);
        switch (choice) {
        case 0: case 1: case 2: case 3:
            if (phase == NEW) EXPECT(1, fmi2EnterInitializationMode(c), STARTING);
            else if (phase == STARTING) EXPECT(1, fmi2ExitInitializationMode(c), RUNNING);
            else if (phase == RUNNING) EXPECT(1, fmi2DoStep(c, time, value, 1), RUNNING), time += value;
            else EXPECT(1, fmi2Reset(c), NEW), time = 0;
            if (allocations != before) exit(puts("a step allocated memory"));
            break;
        case 4: EXPECT(can_set, fmi2SetReal(c, &input, 1, &value), phase); break;
        case 5: EXPECT(1, fmi2GetReal(c, &output, 1, &value), phase); break;
        case 6: EXPECT(1, fmi2GetFMUstate(c, &saved), phase), saved_phase = phase, saved_time = time; break;
        case 7: EXPECT(saved != NULL, fmi2SetFMUstate(c, saved), saved_phase), time = saved ? saved_time : time; break;
        case 8: EXPECT(1, fmi2GetString(c, &text, 1, &string), phase); break;
        case 9:
        case 10:
            if (!saved) break;
            EXPECT(1, fmi2SerializedFMUstateSize(c, saved, &size), phase);
            EXPECT(1, fmi2SerializeFMUstate(c, saved, blob = malloc(size), size), phase);
            if (choice == 10 && rand() % 2) blob[rand() % size] ^= 1 << rand() % 8;
            else if (choice == 10) blob = realloc(blob, size = 1 + rand() % (size - 1));
            EXPECT(choice == 9, fmi2DeSerializeFMUstate(c, blob, size, &loaded), phase);
            EXPECT(1, fmi2FreeFMUstate(c, &loaded), phase);
            free(blob);
            break;
        case 11: EXPECT(phase <= STARTING, fmi2SetReal(c, &fixed, 1, &one), phase); break;
        case 12: EXPECT(phase <= STARTING, fmi2SetString(c, &text, 1, &string), phase); break;
        case 13: EXPECT(0, fmi2GetReal(c, &unknown, 1, &value), 0); break;
        case 14: EXPECT(0, fmi2SetBoolean(c, &input, 1, &huge), 0); break;
        case 15: value = NAN, EXPECT(0, fmi2SetReal(c, &input, 1, &value), 0); break;
        case 16: EXPECT(0, fmi2GetInteger(c, NULL, 1, NULL), 0); break;
        case 17: EXPECT(0, fmi2DoStep(c, time, phase == RUNNING ? -value : value, 1), 0); break;
        case 18: EXPECT(phase == RUNNING, fmi2Terminate(c), OVER); break;
        case 19: EXPECT(phase == STARTING, fmi2ExitInitializationMode(c), RUNNING); break;
        case 20: EXPECT(0, fmi2SetDebugLogging(c, 1, 1, &string), 0); break;
        case 21: EXPECT(0, fmi2CancelStep(c), 0); break;
        case 22:
            EXPECT(!HAS_ALGORITHM && phase != NEW && phase != BROKEN,
                   fmi2GetDirectionalDerivative(c, &output, 1, &input, 1, &one, &value), phase);
            break;
        default:
            EXPECT(can_set, fmi2SetInteger(c, &trap, 1, &huge), phase);
            EXPECT(0, fmi2DoStep(c, time, 1.0, 1), 0);
        }
    }
    EXPECT(1, fmi2FreeFMUstate(c, &saved), phase);
    fmi2FreeInstance(c);
}

int main(void) {
    int round;
    srand(1);
    for (round = 0; round < 2000; round++) round_of_calls();
    puts("all as the standard says");
    return 0;
}
