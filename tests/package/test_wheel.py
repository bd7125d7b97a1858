"""What holds for the wheel alone: it brings its libraries along."""

import re
import subprocess
from pathlib import Path

SYSTEM = re.compile(r"(libc|libm|libgcc_s|libstdc\+\+|libz)\.so")


def test_size(package):
    assert Path(package).stat().st_size < 25e6


def test_it_needs_only_what_every_linux_has(prefix):
    (folder,) = prefix.glob("lib/*/site-packages/decant")
    binaries = [prefix / "bin/decant", prefix / "bin/mo", *folder.rglob("*.so")]
    listing = subprocess.check_output(["ldd", *binaries], text=True)
    libraries = re.findall(r"(\S+) => (\S+)", listing)
    outside = {name for name, path in libraries if not path.startswith(str(prefix))}
    assert "libc.so.6" in outside
    assert {name for name in outside if not SYSTEM.match(name)} == set()
