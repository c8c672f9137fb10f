"""The studio: a page, served by viser, on which to watch, steer and edit a scenario."""
