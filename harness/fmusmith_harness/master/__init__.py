"""Runs a plan: the compiled loop, the FMUs it calls, and the thread or process that holds them."""
