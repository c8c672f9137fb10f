"""All that an FMU does at run time: the model's `core` and the `solvers` side by side, which `stepper` joins.

The Python back end runs these classes as they stand; the native one translates them to C. They therefore keep to
the subset of Python that `fmusmith.native.translate` describes.
"""
