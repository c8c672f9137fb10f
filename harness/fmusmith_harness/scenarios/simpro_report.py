"""The public name of the SIMPRO platform's report."""

from fmusmith_harness.scenarios.simpro.report import write_report

__all__ = ["write_report"]
