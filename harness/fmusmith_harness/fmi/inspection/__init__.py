"""What `fmusmith check` finds out about an FMU."""
