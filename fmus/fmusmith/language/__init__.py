"""What users write: declarations, model classes, and how a class flattens into variables."""
