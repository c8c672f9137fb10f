"""The Python back end: a program run by the interpreter, inside a pythonfmu slave or without an FMU."""
