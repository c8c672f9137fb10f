"""All the numerics of an FMU: the sample schedule, error control, event location and the solvers.

The Python back end runs these classes as they stand; the native one translates them to C. They therefore keep to
the subset of Python that `fmusmith.native.translate` describes.
"""
