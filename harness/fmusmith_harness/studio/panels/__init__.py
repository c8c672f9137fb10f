"""The parts of the page that every scenario has."""
