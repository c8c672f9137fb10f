/* An importer that is not Python, with logging off: host LIBRARY GUID RESOURCES OUTPUT CYCLES.
   In each cycle it loads the library, takes one step of 1 s, prints the output, and unloads the library. */

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "fmi2FunctionTypes.h"

#define FMI(name) ((fmi2##name##TYPE *)dlsym(library, "fmi2" #name))

static void logger(void *environment, fmi2String name, fmi2Status status, fmi2String category, fmi2String text, ...) {
    fprintf(stderr, "%s\n", text);
}

int main(int count, char **arguments) {
    const fmi2CallbackFunctions functions = {logger, calloc, free, NULL, NULL};
    const unsigned output = (unsigned)atoi(arguments[4]);
    for (int cycle = 0; cycle < atoi(arguments[5]); cycle++) {
        double value;
        void *library = dlopen(arguments[1], RTLD_NOW);
        if (!library) return 3;
        fmi2Component c = FMI(Instantiate)("host", fmi2CoSimulation, arguments[2], arguments[3], &functions, 0, 0);
        if (!c || FMI(SetupExperiment)(c, 0, 0, 0, 0, 0) || FMI(EnterInitializationMode)(c) ||
            FMI(ExitInitializationMode)(c) || FMI(DoStep)(c, 0, 1, 1) || FMI(GetReal)(c, &output, 1, &value))
            return 1;
        printf("%.17g\n", value);
        FMI(FreeInstance)(c);
        dlclose(library);
    }
    return 0;
}
