"""Builds every bundled model, with both back ends and for every platform."""

import argparse
import sys
from pathlib import Path

import fmusmith
from fmusmith_harness.spec.bundled import bundled_models


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path(__file__).parent / "fmus" / "built", metavar="DIR")
    folder = parser.parse_args().output
    try:
        for model in bundled_models().values():
            for backend in ("native", "python"):
                print(fmusmith.build(model, folder / backend, backend=backend, progress=_announce), flush=True)
    except fmusmith.FmusmithError as error:
        parser.exit(2, f"{error}\n")


def _announce(text: str) -> None:
    print(f"  {text}", file=sys.stderr)


if __name__ == "__main__":
    main()
