"""The bundled robots, the blocks around them, and the multibody toolkit they are written on."""

# No model here reads a file or a global that could change, so a cached build is found without tracing it again.
FOLLOWS_FROM_SOURCE = True
