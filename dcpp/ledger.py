"""The output folder of a batch, and its record of what each result was made from."""

from __future__ import annotations

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dcpp import __version__
from dcpp.errors import InputError
from dcpp.outputs import layout
from dcpp.outputs.folder import numbered_paths, result_name
from dcpp.outputs.record import file_hash, read_record

LEDGER = ".dcpp-batch"
LARGEST_READ = 100_000_000  # bytes; a larger file, such as a checkpoint, is known by its size and time


@dataclass(frozen=True)
class Ledger:
    """Each entry is a file of its own, so that processes never write to the same one."""

    folder: Path

    @classmethod
    def open(cls, source: Path, output: Path | None) -> Ledger:
        """Without ``output``: the one that an earlier batch of ``source`` made here, or else a new one."""
        source = source.resolve()
        mark = Path(LEDGER, f"source-{_digest(os.fsencode(source))}")
        if output is None:
            names = numbered_paths(Path(), result_name(source.name))
            output = next(name for name in names if (name / mark).exists() or not os.path.lexists(name))
        try:
            (output / mark).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot write to {output} ({error.strerror}). Give another folder with -o.") from error
        return cls(output)

    def is_done(self, name: str, order: str) -> bool:
        """Whether a result was made to this ``order``, and one is there with none of its files missing."""
        files, entry = read_record(self.folder / name).files, self._entry(name)
        whole = layout.VIDEO in files and all((self.folder / name / file).is_file() for file in files)
        return whole and entry.is_file() and entry.read_bytes().startswith(order.encode())

    def is_replaced(self, name: str, order: str) -> bool:
        """Whether another run, such as an edit, has taken the place of the result that was made to this ``order``."""
        return self._entry(name).read_bytes() != self._text(name, order)

    def enter(self, name: str, order: str) -> None:
        self._entry(name).write_bytes(self._text(name, order))

    def _entry(self, name: str) -> Path:
        return self.folder / LEDGER / _digest(os.fsencode(name))

    def _text(self, name: str, order: str) -> bytes:
        """It names the result by the files that a later ``dcpp mesh`` leaves alone."""
        files = read_record(self.folder / name).files
        return f"{order} {files.get(layout.TRANSFORMS)} {files.get(layout.VIDEO)}".encode()


def order_of(settings: Any) -> str:
    """A hash of the settings and of dcpp's version. A path in them stands for the file's name and content."""

    def content(path: Path) -> list[Any]:
        about = path.stat()
        small = path.is_file() and about.st_size <= LARGEST_READ
        return [path.name, file_hash(path) if small else (about.st_size, about.st_mtime_ns)]

    return _digest(json.dumps([__version__, settings], default=content).encode())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
