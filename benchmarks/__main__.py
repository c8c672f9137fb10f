import importlib
import os
import pkgutil
import platform
import sys
from pathlib import Path


def main() -> None:
    modules = (importlib.import_module(f"benchmarks.{name}") for name in sys.argv[1:] or _topics())
    print(f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print("| work | ours | peer | ratio | target |\n|---|---|---|---|---|")
    for module in modules:
        for row in module.measure() if hasattr(module, "measure") else ():
            print(row, flush=True)


def _topics() -> list[str]:
    return [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]) if module.name != "__main__"]


if __name__ == "__main__":
    main()
