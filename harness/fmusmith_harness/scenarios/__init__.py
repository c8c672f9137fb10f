"""One folder for each robot. They are plug-ins: the rest of the harness finds them only by their entry points."""
