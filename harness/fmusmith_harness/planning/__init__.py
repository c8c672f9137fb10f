"""From a scenario to a plan: FMUs built and read, signals wired, and the order of a step."""
