"""The bundled robots, the blocks around them, and the multibody toolkit they are written on."""
