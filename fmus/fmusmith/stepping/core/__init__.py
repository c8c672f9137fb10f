"""A model without a solver: modes, outputs, events, clocks, initialisation, and the rules of the FMI calls."""
