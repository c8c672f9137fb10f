"""What a scenario says, and how it is loaded and saved."""
