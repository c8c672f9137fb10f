"""Errors, files, the cache, tables, units and XML. It knows no model, and the robots and the harness use it too."""
