"""The sizes and tables of one model, which the stepping classes inherit and read. In C they are constants."""

Indices = tuple[int, ...]
Reals = tuple[float, ...]

# The groups of computed variables, as bits. Each group is computed when one of its variables is read.
LIGHT_OUTPUTS, HEAVY_OUTPUTS, DERIVATIVES = 1, 2, 4
