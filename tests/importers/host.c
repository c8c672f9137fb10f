/* An importer with no Python in it: host LIBRARY GUID STEP STEPS, then on standard input the count of Real inputs,
   each one's reference and value, the count of outputs, and each one's type letter and reference. */

#include <stdio.h>
#include <stdlib.h>

#include "fmi2FunctionTypes.h"

#ifdef _WIN32
#include <windows.h>
#define OPEN(path) LoadLibraryA(path)
#define FIND GetProcAddress
#define CLOSE FreeLibrary
#else
#include <dlfcn.h>
#define OPEN(path) dlopen(path, RTLD_NOW)
#define FIND dlsym
#define CLOSE dlclose
#endif

#define FMI(name) ((fmi2##name##TYPE *)FIND(library, "fmi2" #name))
#define MUST(done) if (!(done)) return fprintf(stderr, "failed: %s\n", #done), 1
#define MOST 10000

static void logger(fmi2ComponentEnvironment environment, fmi2String name, fmi2Status status, fmi2String category,
                   fmi2String message, ...) {
    fprintf(stderr, "%s\n", message);
}

int main(int count, char **arguments) {
    static unsigned inputs[MOST], outputs[MOST];
    static double levels[MOST];
    static char kinds[MOST];
    const fmi2CallbackFunctions functions = {logger, calloc, free, NULL, NULL};
    const double step = atof(arguments[3]);
    const int steps = atoi(arguments[4]), cycles = count > 5 ? atoi(arguments[5]) : 1;
    int input_count, output_count;
    MUST(scanf("%d", &input_count) == 1 && input_count <= MOST);
    for (int i = 0; i < input_count; i++) MUST(scanf("%u %lf", inputs + i, levels + i) == 2);
    MUST(scanf("%d", &output_count) == 1 && output_count <= MOST);
    for (int i = 0; i < output_count; i++) MUST(scanf(" %c %u", kinds + i, outputs + i) == 2);
    for (int cycle = 0; cycle < cycles; cycle++) {
        void *library = OPEN(arguments[1]);
        MUST(library);
        fmi2Component c = FMI(Instantiate)("host", fmi2CoSimulation, arguments[2], "", &functions, 0, 0);
        MUST(c && !FMI(SetupExperiment)(c, 0, 0, 0, 0, 0) && !FMI(EnterInitializationMode)(c));
        MUST(!FMI(SetReal)(c, inputs, input_count, levels) && !FMI(ExitInitializationMode)(c));
        for (int k = 0; k < steps; k++) MUST(!FMI(DoStep)(c, k * step, step, 1));
        for (int i = 0; i < output_count && cycle == 0; i++) {
            double real;
            int whole;
            MUST(!(kinds[i] == 'R'   ? FMI(GetReal)(c, outputs + i, 1, &real)
                   : kinds[i] == 'B' ? FMI(GetBoolean)(c, outputs + i, 1, &whole)
                                     : FMI(GetInteger)(c, outputs + i, 1, &whole)));
            printf("%.17g\n", kinds[i] == 'R' ? real : whole);
        }
        MUST(!FMI(Terminate)(c));
        FMI(FreeInstance)(c);
        CLOSE(library);
    }
    return 0;
}
