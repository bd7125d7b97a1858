"""Where models are kept: outside the repository, and never half written."""

import fcntl
import os
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path

ROOT = Path(os.environ.get("DECANT_CACHE", Path.home() / ".cache" / "decant")) / "models"


def model_path(name: str) -> Path:
    return ROOT / name / f"{name}.onnx"


def cached(name: str, write: Callable[[Path], object], file: str | None = None) -> Path:
    """The model's path. On first use, `write` makes the file and any external data beside it."""
    path = ROOT / name / file if file else model_path(name)
    ROOT.mkdir(parents=True, exist_ok=True)
    with (ROOT / f".{name}.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Tests run side by side.
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=ROOT) as scratch:
                folder = Path(scratch) / name
                folder.mkdir()
                write(folder / path.name)
                folder.rename(path.parent)
    return path


def extract_from_wheel(requirement: str, targets: Mapping[str, Path]) -> None:
    """Copies members of a Python package to these paths. The package is not installed."""
    with tempfile.TemporaryDirectory() as folder:
        download = ["download", "--quiet", "--no-deps", "--only-binary=:all:", "--dest", folder]
        subprocess.run([sys.executable, "-m", "pip", *download, requirement], check=True)
        with zipfile.ZipFile(next(Path(folder).iterdir())) as wheel:
            for member, path in targets.items():
                path.write_bytes(wheel.read(member))
