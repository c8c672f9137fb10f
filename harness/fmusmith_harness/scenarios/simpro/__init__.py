"""The SIMPRO platform: its scenarios, and the report of its analyses."""
