"""The output folder, which changes only when a run has finished and only where dcpp's own files lie.

A run holds a lock and writes into a hidden folder inside the output folder. Renaming that from ``STAGED`` to
``FINISHED`` is the one step that decides: before it the earlier result stands untouched, and after it the files are
moved into place, ``run.json`` last. If the process dies on the way, the next run completes the move.
"""

import errno
import itertools
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dcpp.errors import DcppError, InputError
from dcpp.outputs.layout import RECORD
from dcpp.outputs.record import Record, file_hash, read_record, write_record

LOCK, STAGED, FINISHED = ".dcpp-lock", ".dcpp-staged", ".dcpp-finished"
SET_ASIDE = "set_aside"


@dataclass(frozen=True)
class Output:
    folder: Path  # where the result will be
    staged: Path  # where to write it, under the same names
    facts: dict[str, Any]  # to fill in: the content of run.json


@contextmanager
def new_output(source: Path) -> Iterator[Output]:
    """As ``output_folder``, for a new folder under the current one that is named after the input ``source``."""
    name = result_name(Path(os.path.abspath(source)).stem)  # noqa: PTH100 (a link keeps its name)
    with ExitStack() as stack:
        with _unusable(Path.cwd()):
            folder = _make_numbered(Path(), name)
        stack.callback(_remove_empty, [folder])
        yield stack.enter_context(output_folder(folder, ()))


@contextmanager
def output_folder(folder: Path, names: Iterable[str], *, update: bool = False) -> Iterator[Output]:
    """Stages a run's files, and moves them into ``folder`` if the block ends without an error.

    ``names`` are the files that the run may write; it is refused at once if one of them would replace a file that is
    not dcpp's. The earlier result goes as a whole, unless ``update`` is set: then its other files stay, and ``facts``
    starts from its ``run.json``.
    """
    with ExitStack() as stack:
        with _unusable(folder):
            stack.callback(_remove_empty, [path for path in (folder, *folder.parents) if not os.path.lexists(path)])
            folder.mkdir(parents=True, exist_ok=True)
            stack.enter_context(_locked(folder))
            _move_into_place(folder)
            earlier = read_record(folder)
            if conflict := _conflict(folder, [*names, RECORD], earlier):
                raise InputError(f"{conflict} Move it away{'' if update else ', or give another folder with -o'}.")
            staged = folder / STAGED
            shutil.rmtree(staged, ignore_errors=True)
            stack.callback(shutil.rmtree, staged, ignore_errors=True)
            staged.mkdir()
        output = Output(folder, staged, dict(earlier.facts) if update else {})
        with _full_disk(folder):
            yield output
            _finish(output, earlier.files if update else {})


def check_folder(folder: Path) -> None:
    """Refuses a file in the place of ``-o``, before any work is done."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder. Give a folder with -o.")


def is_free(folder: Path, name: str) -> bool:
    """Whether a run may write ``name``: nothing is there, or a file that is as dcpp wrote it."""
    return _obstacle(folder, name, read_record(folder)) is None


def result_name(stem: str) -> str:
    """Of the folder for an input of that name: not hidden, and not like an option."""
    return f"{stem.lstrip('.-')[:60] or 'result'}_3d"


def numbered_paths(parent: Path, name: str) -> Iterator[Path]:
    """``name``, ``name_2``, ... without end."""
    yield parent / name
    yield from (parent / f"{name}_{number}" for number in itertools.count(2))


def _finish(output: Output, kept: dict[str, str]) -> None:
    folder, staged = output.folder, output.staged
    hashes = {name: file_hash(staged / name) for name in _files(staged)}
    write_record(staged, Record(output.facts, kept | hashes))
    names = _files(staged)
    for name in names:
        with (staged / name).open("rb+") as file:
            os.fsync(file.fileno())
    if conflict := _conflict(folder, names, read_record(folder)):
        write_record(staged, Record(output.facts, hashes))
        raise InputError(f"{conflict} It stays, and this run's files are in {_set_aside(staged)}.")
    try:
        staged.rename(folder / FINISHED)
        _move_into_place(folder)
    except KeyboardInterrupt:
        _move_into_place(folder)
        raise


def _move_into_place(folder: Path) -> None:
    """Completes a finished run, if there is one. It may be stopped at any point and called again."""
    finished = folder / FINISHED
    if finished.is_symlink() or not finished.is_dir():
        return
    if (finished / RECORD).exists():
        old, new = read_record(folder), read_record(finished)
        for name in old.files.keys() - new.files.keys():
            if _obstacle(folder, name, old) is None:
                (folder / name).unlink(missing_ok=True)
                _remove_empty([folder / parent for parent in Path(name).parents[:-1]])
        for name in sorted(_files(finished), key=RECORD.__eq__):
            if _obstacle(folder, name, old) is None:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (finished / name).replace(folder / name)
    if _files(finished):  # the user took their places after the run was killed
        _set_aside(finished)
    else:
        shutil.rmtree(finished)


def _obstacle(folder: Path, name: str, record: Record) -> Path | None:
    """What writing or removing ``name`` would harm."""
    for parent in reversed(Path(name).parents[:-1]):
        path = folder / parent
        if path.is_symlink() or (path.exists() and not path.is_dir()):
            return path
    path = folder / name
    ours = name in record.files and path.is_file() and not path.is_symlink() and file_hash(path) == record.files[name]
    return None if ours or not os.path.lexists(path) else path


def _conflict(folder: Path, names: Iterable[str], record: Record) -> str | None:
    found = dict.fromkeys(path for name in names if (path := _obstacle(folder, name, record)))
    if not found:
        return None
    first, *others = found
    more = f" (so {'is' if len(others) == 1 else 'are'} {len(others)} more)" if others else ""
    return f"{first} is in the way{more}: dcpp did not write it, or it was changed since."


def _files(folder: Path) -> list[str]:
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())


def _make_numbered(parent: Path, name: str) -> Path:
    """Creates the first of the numbered paths that does not exist yet."""
    paths = numbered_paths(parent, name)
    while True:
        with suppress(FileExistsError):
            (path := next(paths)).mkdir()
            return path


def _set_aside(hidden: Path) -> Path:
    visible = _make_numbered(hidden.parent, SET_ASIDE)
    visible.rmdir()  # Windows renames nothing onto a folder
    return hidden.rename(visible)


def _remove_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """The system releases the lock when its process dies, so a killed run blocks nothing."""
    try:
        held = FileLock(folder / LOCK).acquire(timeout=0)
    except Timeout:
        raise InputError(f"Another dcpp run is writing to {folder}. Wait for it, or use another folder.") from None
    with held:
        try:
            yield
        finally:
            with suppress(OSError):  # while it is held, so that nobody can lock a file that is about to go
                (folder / LOCK).unlink()


@contextmanager
def _full_disk(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise DcppError(f"The disk that holds {folder} is full. Free some space and run again.") from error


@contextmanager
def _unusable(folder: Path) -> Iterator[None]:
    try:
        with _full_disk(folder):
            yield
    except OSError as error:
        reason = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"Cannot write to {folder} ({reason}). Use another folder.") from error
