"""The rover: its scenarios, and the replay of its logs."""
