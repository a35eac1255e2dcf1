"""``generate`` for every subfolder of a folder."""

import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

from dcpp import pipeline
from dcpp.errors import DcppError, InputError
from dcpp.inputs.frames import read_frames
from dcpp.inputs.pictures import SUFFIXES, list_pictures
from dcpp.inputs.posed import Posing
from dcpp.ledger import LEDGER, Ledger, order_of
from dcpp.memory import out_of_memory
from dcpp.options import MeshOptions, ModelOptions, ViewOptions
from dcpp.outputs import layout
from dcpp.outputs.record import read_record
from dcpp.progress import SILENT, Progress
from dcpp.result import Agreement, warnings_of
from dcpp.sharing import on_own_device, one_process_first, shared

MASKS = "masks"
REPLACED = "The result is that of another run, and is kept. Remove it to have it made again."


@dataclass(frozen=True)
class Item:
    """What became of one object."""

    name: str
    folder: Path  # where its result is, or would be
    status: Literal["made", "skipped", "refused", "failed"]  # refused: for wrong input
    seconds: float
    inputs: Sequence[Agreement] = ()
    remarks: Sequence[str] = ()  # the error's message, or the result's warnings

    @property
    def done(self) -> bool:
        return self.status in ("made", "skipped")


@dataclass(frozen=True)
class BatchResult:
    folder: Path
    items: list[Item]

    @property
    def failures(self) -> list[Item]:
        return [item for item in self.items if not item.done]


def batch(
    folder: Path | str,
    output: Path | str | None = None,
    *,
    posing: Posing = Posing(),
    views: ViewOptions = ViewOptions(),
    mesh: MeshOptions | None = MeshOptions(),
    model: ModelOptions = ModelOptions(),
    progress: Progress = SILENT,
) -> BatchResult:
    """Makes a result in ``output`` for each subfolder of pictures, unless it is there from the same files and options.

    An object that fails is listed, and the others go on. The processes of ``accelerate launch`` share the objects.
    """
    folder, output = Path(folder), None if output is None else Path(output)
    sources = _objects(folder, output)
    with one_process_first():
        ledger = Ledger.open(folder, output)
    own = on_own_device(model)
    settings = [asdict(views), mesh and asdict(mesh), asdict(model) | {"device": None}]

    def work(source: Path) -> Item:
        start, target = time.perf_counter(), ledger.folder / source.name
        status: Literal["made", "skipped"] = "skipped"
        try:
            pictures, known = _pictures(source, posing)
            order = order_of([pictures, _listed_masks(known), asdict(known), *settings])
            if not ledger.is_done(source.name, order):
                progress.stage(f"make {source.name} ({sources.index(source) + 1} of {len(sources)})")
                pipeline.generate(pictures, target, posing=known, views=views, mesh=mesh, model=own)
                ledger.enter(source.name, order)
                status = "made"
            facts = read_record(target).facts
            inputs = [Agreement(**each) for each in facts["inputs"]]
            for note in facts["notes"] if status == "made" else ():
                progress.note(f"{source.name}: {note}")
            remarks = warnings_of(inputs, facts.get("suspicions", ()))
            remarks += [REPLACED] if ledger.is_replaced(source.name, order) else []
            return Item(source.name, target, status, time.perf_counter() - start, inputs, remarks)
        except Exception as error:  # whatever one object does, the night's work on the others goes on
            message = str(error) if isinstance(error, DcppError) else f"{type(error).__name__}: {error}"
            message = out_of_memory(error, "batch") or message
            progress.note(f"{source.name}: {message}")
            seconds, wrong = time.perf_counter() - start, isinstance(error, InputError)
            return Item(source.name, target, "refused" if wrong else "failed", seconds, remarks=[message])

    return BatchResult(ledger.folder, shared(sources, work))


def _objects(folder: Path, output: Path | None) -> list[Path]:
    """The subfolders, but for hidden ones and those that dcpp makes results in."""
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder that holds one folder of pictures per object.")
    written = output and output.resolve()
    if written == folder.resolve():
        raise InputError(f"-o {output} would mix the results with the pictures. Give another folder.")
    found = [
        path
        for path in sorted(folder.iterdir())
        if path.is_dir()
        and not path.name.startswith((".", "__MACOSX"))
        and not (path / LEDGER).exists()
        and not (written and written.is_relative_to(path.resolve()))
    ]
    if not found:
        raise InputError(f"{folder} has no subfolder. Put each object's pictures in one, or use dcpp generate.")
    return found


def _pictures(source: Path, posing: Posing) -> tuple[list[Path], Posing]:
    """An object's pictures, and their posing: its own ``transforms.json`` and ``masks/`` go before the options."""
    cameras = source / layout.TRANSFORMS
    if cameras.is_file():
        posing = Posing(cameras=cameras)
    if (source / MASKS).is_dir():
        posing = replace(posing, masks=list_pictures([source / MASKS]))
    if cameras.is_file() and not any(file.suffix.lower() in SUFFIXES for file in source.iterdir()):
        inputs, frames = read_frames(cameras)
        return list_pictures([frame.path for frame in inputs or frames]), posing
    return list_pictures([source]), posing


def _listed_masks(posing: Posing) -> list[Path]:
    """The mask files that the cameras' file names."""
    inputs, frames = read_frames(posing.cameras) if posing.cameras else ([], [])
    return [frame.mask for frame in inputs or frames if frame.mask and frame.mask.is_file()]
