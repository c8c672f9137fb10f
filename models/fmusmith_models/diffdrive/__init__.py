"""A differential drive on a slope, with every reaction (Matanda Kinama, Lubumbashi 2004). See docs/diffdrive.md."""

from fmusmith_models.diffdrive.model import DiffDrive

__all__ = ["DiffDrive"]
