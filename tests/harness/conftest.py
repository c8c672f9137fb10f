import pytest

from fmusmith.native import zig
from fmusmith.support.archive import write_archive
from support import ROOT


@pytest.fixture(scope="session")
def vendor_files():
    host, folder = zig.host(), ROOT / "tests" / "foreign"
    library = zig.link(f"Vendor{host.suffix}", (folder / "vendor.c").read_text(), None, host.architectures[0])
    return {
        "modelDescription.xml": (folder / "vendor.xml").read_bytes(),
        f"binaries/{host.folder}/Vendor{host.suffix}": library,
    }


@pytest.fixture(scope="session")
def vendor(tmp_path_factory, vendor_files):
    return write_archive(tmp_path_factory.mktemp("vendor") / "Vendor.fmu", vendor_files)
