"""From a program to an FMU file: description, documentation, archive and cache."""
