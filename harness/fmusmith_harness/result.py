"""The result of a run as users hold it: its data, with its plots and its files."""

import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from fmusmith.support.errors import MisuseError
from fmusmith_harness.places import at
from fmusmith_harness.reports.plots import plots_of, signal_chart
from fmusmith_harness.results import files
from fmusmith_harness.results.folders import ResultFolder
from fmusmith_harness.results.ownership import PAGE, RECORD, REPORT, write_record
from fmusmith_harness.results.result import FORMAT, BaseResult
from fmusmith_harness.spec.schema import Plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Result(BaseResult):
    """`result["plant.angle"]` is a signal over `result.time`. An array's name, or an expression, works too."""

    def plot(self, *signals: str, x: str | Sequence[str] | None = None) -> "Figure":
        """A pyplot figure: the scenario's plots, a panel for each expression, or one for all their paths over `x`."""
        from fmusmith_harness.reports.figures import pyplot_figure

        across = [x] if isinstance(x, str) else list(x or ())
        with at(self.name):
            if len(across) not in (0, 1, len(signals)):
                raise MisuseError("give one x, or one for each signal")
            panels = [signals] if across and signals else [(signal,) for signal in signals]
            plots = [Plot(signals=list(panel), x=across) for panel in panels] or plots_of(self)
            return pyplot_figure([signal_chart(plot, [("", self)]) for plot in plots])

    def save(self, folder: str | os.PathLike[str], formats: tuple[str, ...] = ("csv",)) -> None:
        """Writes results.csv (or .parquet, .mat), run.json and report.html."""
        files.check_formats(formats)
        with files.run_folder(Path(folder), formats, self.inputs) as output:
            # The formats that are there already are renewed too.
            present = [suffix for suffix in files.WRITERS if output.own([f"results.{suffix}"])]
            self.publish(output, tuple(dict.fromkeys((*formats, *present))))

    def publish(self, output: ResultFolder, formats: tuple[str, ...]) -> None:
        from fmusmith_harness.reports.report import report

        saved = {name: getattr(self, name) for name in ("name", "failure", "ended", "notes", "log", "texts")}
        saved |= {
            "verdicts": [files.finite(asdict(verdict)) for verdict in self.verdicts],
            "provenance": self.provenance,
        }
        saved |= {"parameters": files.finite(self.parameters), "signals": list(map(asdict, self.signals))}
        saved["plots"] = [plot.model_dump(exclude_defaults=True, by_alias=True) for plot in self.plots]
        files.check_formats(formats, self.recording.length * self.recording.width)
        with output.publishing() as folder:
            for suffix in formats:
                files.WRITERS[suffix](folder / f"results.{suffix}", self.signals, self.recording)
            PAGE.write(folder / REPORT, report(self))
            write_record(folder / RECORD, {"format": FORMAT} | saved)

    def _repr_html_(self) -> str:
        from fmusmith_harness.reports.report import framed, report

        return framed(report(self))
