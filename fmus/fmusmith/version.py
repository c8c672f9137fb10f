"""The version, stated here so that it travels with the copy inside a Python FMU."""

__version__ = "0.3.0"
