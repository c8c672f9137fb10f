"""The native back end: generated C, Numba's object code and the C runtime, linked by Zig."""
