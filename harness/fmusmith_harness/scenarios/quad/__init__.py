"""The quad: its scenarios, its maps and its views in the studio."""
