"""SSP 1.0 archives, to and from scenarios."""
