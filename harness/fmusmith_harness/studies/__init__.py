"""Questions that take many runs of one scenario."""
