"""Where models are kept: outside the repository, and never half written."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path

ROOT = Path(os.environ.get("DECANT_CACHE", Path.home() / ".cache" / "decant")) / "models"


def model_path(name: str) -> Path:
    return ROOT / name / f"{name}.onnx"


def cached(name: str, write: Callable[[Path], object]) -> Path:
    """The model's path. On first use, `write` makes the file and any external data beside it."""
    path = model_path(name)
    if not path.exists():
        ROOT.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=ROOT) as scratch:
            folder = Path(scratch) / name
            folder.mkdir()
            write(folder / path.name)
            folder.rename(path.parent)
    return path
