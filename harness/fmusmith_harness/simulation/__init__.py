"""Stepping, pacing and snapshots. `run`, `sweep` and the studio all drive a `Simulation`."""
