"""``run.json``: what a run did, and the hash of every file that dcpp wrote into the folder."""

import hashlib
import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePath, PurePosixPath, PureWindowsPath
from typing import Any

from dcpp.errors import InputError
from dcpp.outputs.layout import RECORD

FORMAT = 1


@dataclass(frozen=True)
class Record:
    facts: dict[str, Any] = field(default_factory=dict)  # settings, angles, times and the like
    files: dict[str, str] = field(default_factory=dict)  # SHA-256 by name; run.json's own only while it is unchanged


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_record(folder: Path) -> Record:
    """The folder's record, which is empty if dcpp wrote none there."""
    path = folder / RECORD
    try:
        content = json.loads(path.read_bytes())
        version, checksum, files = content["format"], content.pop("checksum"), dict(content["files"])
        newer = version > FORMAT
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError, LookupError, TypeError):
        return Record()
    if newer:
        raise InputError(f"{path} has format {version}, and this dcpp reads format {FORMAT}. Update dcpp.")
    files = {name: digest for name, digest in files.items() if _is_inside(name) and name != RECORD}
    if checksum == _checksum(content):
        files[RECORD] = file_hash(path)
    return Record({key: value for key, value in content.items() if key not in ("format", "files")}, files)


def write_record(folder: Path, record: Record) -> None:
    files = {name: record.files[name] for name in sorted(record.files) if name != RECORD}
    content = {"format": FORMAT} | _plain(record.facts) | {"files": files}
    (folder / RECORD).write_text(json.dumps(content | {"checksum": _checksum(content)}, indent=2) + "\n")


def without_folders(name: str) -> str:
    """An absolute path cut to its last part, since the rest tells of the user's machine; other text as it is."""
    paths = (PurePosixPath(name), PureWindowsPath(name))
    return next((path.name for path in paths if path.is_absolute()), name)


def _checksum(content: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _is_inside(name: str) -> bool:
    path = PureWindowsPath(name)  # which knows both kinds of slash
    return bool(path.parts) and not path.anchor and ".." not in path.parts


def _plain(value: Any) -> Any:
    """``value`` as strict JSON holds it, with no absolute paths."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, str | PurePath):
        return value.name if isinstance(value, PurePath) else without_folders(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value
