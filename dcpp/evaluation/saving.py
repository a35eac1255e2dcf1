"""A report's JSON and contact sheet on disk. Nothing is replaced but an unchanged earlier report."""

import hashlib
import io
import json
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from PIL import Image

from dcpp.errors import InputError


def save_report(path: Path | None, content: dict[str, Any], sheet: Image.Image) -> tuple[Path, Path]:
    """Writes both files or neither, and marks them so that a later report can tell that they are unchanged."""
    if path is None:
        names = (Path("eval.json" if number == 1 else f"eval-{number}.json") for number in count(1))
        path = next(name for name in names if not name.exists() and not _sheet_path(name).exists())
    check_destination(path)
    picture = io.BytesIO()
    sheet.save(picture, "PNG")
    content = {"format": 1, **content, "sheet_sha256": _digest(picture.getvalue())}
    path.parent.mkdir(parents=True, exist_ok=True)
    files = {
        path: _encoded(content | {"sha256": _digest(_encoded(content))}),
        _sheet_path(path): picture.getvalue(),
    }
    with TemporaryDirectory(dir=path.parent, prefix=".") as staged:  # so that a full disk spares an earlier report
        for target, data in files.items():
            Path(staged, target.name).write_bytes(data)
        for target in files:
            Path(staged, target.name).replace(target)
    return path, _sheet_path(path)


def check_destination(path: Path) -> None:
    """Refuses a path where saving would replace anything but an earlier report and its sheet, both unchanged."""
    if path.suffix.lower() == ".png" or path.is_dir():
        raise InputError(f"--json {path} cannot take the scores. Give a file name that ends in .json.")
    sheet, earlier = _sheet_path(path), {}
    if path.exists() and path.stat().st_size:
        try:
            earlier = dict(json.loads(path.read_bytes()))
        except (ValueError, TypeError):
            earlier = {}
        if earlier.pop("sha256", None) != _digest(_encoded(earlier)):
            raise InputError(f"{path} exists, and is not an unchanged report of dcpp's. Give --json another name.")
    if sheet.exists() and earlier.get("sheet_sha256") != _digest(sheet.read_bytes()):
        raise InputError(f"{sheet} exists, where the contact sheet would go. Give --json another name.")


def _sheet_path(path: Path) -> Path:
    return path.with_suffix(".png")


def _encoded(content: dict[str, Any]) -> bytes:
    return json.dumps(content, indent=2, default=str).encode() + b"\n"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
