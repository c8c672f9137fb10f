/* Steps an FMU as an importer written in C would. */

#include <stdlib.h>

#include "fmi2Functions.h"

FMI2_Export int drive(fmi2SetRealTYPE *set, fmi2DoStepTYPE *step, fmi2GetRealTYPE *get, fmi2Component instance, double length,
                      int count, const fmi2ValueReference *inputs, const double *levels, int input_count,
                      const fmi2ValueReference *outputs, int output_count) {
    double *values = malloc(sizeof(double) * (input_count + output_count + 1));
    int status = 0;
    for (int k = 0; k < count && !status; k++) {
        for (int i = 0; i < input_count; i++) values[i] = levels[i] + (k & 1 ? 1e-9 : -1e-9);
        if (input_count) status |= set(instance, inputs, input_count, values);
        status |= step(instance, k * length, length, fmi2True);
        if (output_count) status |= get(instance, outputs, output_count, values);
    }
    free(values);
    return status;
}
