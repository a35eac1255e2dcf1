"""Options as records. A field's type, default, limits and help stand once, and serve the API and the command line."""

import math
import numbers
import os
import re
import types
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin, get_type_hints

from dcpp.backbones.catalogue import BACKBONES
from dcpp.errors import InputError

MOST_VIEWS = 1000
MILLIMETRES = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4}


@dataclass(frozen=True)
class Option:
    """What a field's annotation says of it. Limits and choices hold for every item of a list."""

    help: str
    metavar: str | None = None
    limits: tuple[float, float] = (-math.inf, math.inf)
    choices: tuple[str, ...] = ()
    flag: str | None = None  # by default the field's name
    on_command_line: bool = True


@dataclass(frozen=True)
class Field:
    name: str
    flag: str
    item: type  # bool, int, float, str or Path
    many: bool
    default: Any
    option: Option

    def checked(self, value: Any) -> Any:
        """The value in the field's own type. A list becomes a tuple, and one item may stand for a list."""
        if value is None and self.default is None:
            return None
        if not self.many:
            return self._checked_item(value)
        items = tuple(value) if isinstance(value, Iterable) and not isinstance(value, str) else (value,)
        if not items:
            raise InputError(f"{self.flag} is empty. Give at least one value, or leave it out.")
        return tuple(map(self._checked_item, items))

    def _checked_item(self, value: Any) -> Any:
        accepted, called = _KINDS[self.item]
        if not isinstance(value, accepted) or (self.item is float and not math.isfinite(value)):
            raise InputError(f"{self.flag} must be {called}, not {value!r}.")
        (low, high), choices = self.option.limits, self.option.choices
        if self.item in (int, float) and not low <= value <= high:
            raise InputError(f"{self.flag} must be from {low:,} to {high:,}, not {value}.")
        if choices and value not in choices:
            raise InputError(f"{self.flag} {value} is not available. Choose from: {', '.join(choices)}.")
        return self.item(value)


_KINDS: dict[type, tuple[Any, str]] = {
    bool: (bool, "true or false"),
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a finite number"),
    str: (str, "text"),
    Path: (str | os.PathLike, "a path"),
}


class Options:
    """The base of the records: frozen dataclasses that raise ``InputError`` when made with a wrong value."""

    @classmethod
    def fields(cls) -> Iterator[Field]:
        for name, hint in get_type_hints(cls, include_extras=True).items():
            kind, option = get_args(hint)
            kind = get_args(kind)[0] if get_origin(kind) is types.UnionType else kind
            many = get_origin(kind) is Sequence
            flag = option.flag or "--" + name.replace("_", "-")
            yield Field(name, flag, get_args(kind)[0] if many else kind, many, getattr(cls, name), option)

    def __post_init__(self) -> None:
        for field in self.fields():
            object.__setattr__(self, field.name, field.checked(getattr(self, field.name)))


SYMMETRY_HELP = "Let one side view stand for both, if left and right look alike."
DEVICE_HELP = "auto, cpu, mps, cuda or cuda:N. auto takes CUDA, then Apple's MPS, then the CPU."


def _check_device(device: str, *names: str) -> None:
    if device not in names and not re.fullmatch(r"cuda(:(0|[1-9][0-9]?))?", device):
        raise InputError(f"--device {device} is not available. Choose from: {', '.join(names)}, cuda, cuda:N.")


@dataclass(frozen=True)
class ModelOptions(Options):
    """What makes the shape and the views."""

    backbone: Annotated[
        str, Option("The diffusion model that makes what no input saw; see dcpp models.", choices=tuple(BACKBONES))
    ] = "builtin"
    lifter: Annotated[
        str | None,
        Option(
            "What lifts the inputs to hints. Default: depth, or the checkpoint's own.",
            choices=("depth", "triplane", "none"),
        ),
    ] = None
    conditioning: Annotated[
        str | None,
        Option(
            "How hints reach the backbone. Default: injection where it was trained, else guidance.",
            choices=("injection", "guidance"),
        ),
    ] = None
    checkpoint: Annotated[Path | None, Option("A published checkpoint, or weights from dcpp train.", "FILE")] = None
    backbone_weights: Annotated[
        Path | None, Option("The backbone's published file, under a --checkpoint from dcpp train.", "FILE")
    ] = None
    steps: Annotated[
        int | None,
        Option("Denoising steps; 0 leaves the backbone out. Default: the backbone's own.", "N", (0, 1000)),
    ] = None
    seed: Annotated[int, Option("The seed of every random choice.", "N", (0, 2**32 - 1))] = 0
    device: Annotated[str, Option(DEVICE_HELP, "DEVICE")] = "auto"
    detail: Annotated[
        float, Option("Less than 1 gives a coarser surface, sooner.", limits=(0.25, 2), on_command_line=False)
    ] = 1.0
    symmetry: Annotated[bool, Option(SYMMETRY_HELP)] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_device(self.device, "auto", "cpu", "mps")
        for flag, path in (("--checkpoint", self.checkpoint), ("--backbone-weights", self.backbone_weights)):
            if path is not None and not path.is_file():
                raise InputError(f"{flag} {path} is not a file. Give a safetensors or ckpt file.")
        if self.steps == 0 and (self.lifter not in (None, "depth") or self.backbone != "builtin"):
            raise InputError("--steps 0 leaves the backbone out. Give 1 or more, or leave out --backbone and --lifter.")


@dataclass(frozen=True)
class ViewOptions(Options):
    """Which new views to make."""

    frames: Annotated[
        int | None,
        Option("A ring of this many views, from azimuth 0 in equal steps. Default: 16.", "N", (1, MOST_VIEWS)),
    ] = None
    target_azimuths: Annotated[
        Sequence[float] | None, Option("The views' azimuths in degrees, in place of a ring.", "DEG")
    ] = None
    target_elevations: Annotated[
        Sequence[float] | None,
        Option("The views' elevations: one for all, or one each. Default: the inputs' median, or 0.", "DEG", (-90, 90)),
    ] = None
    size: Annotated[int, Option("The side of each view, in pixels.", "PX", (16, 4096))] = 512

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.frames is not None and self.target_azimuths is not None:
            raise InputError("--frames and --target-azimuths both set the views. Give only one of them.")
        count = len(self.azimuths)
        if count > MOST_VIEWS:
            raise InputError(f"--target-azimuths has {count} values. Give at most {MOST_VIEWS}.")
        if self.target_elevations is not None and len(self.target_elevations) not in (1, count):
            raise InputError(
                f"--target-elevations has {len(self.target_elevations)} values for {count} views. "
                "Give one for all, or one each."
            )

    @property
    def azimuths(self) -> Sequence[float]:
        count = self.frames or 16
        return self.target_azimuths or [360 * index / count for index in range(count)]


@dataclass(frozen=True)
class MeshOptions(Options):
    """The mesh and its files."""

    faces: Annotated[int, Option("The most triangles that the mesh may have.", "N", (100, 1_000_000))] = 20_000
    formats: Annotated[
        Sequence[str], Option("The files to write.", choices=("glb", "obj", "stl", "ply"), flag="--format")
    ] = ("glb",)
    texture_size: Annotated[
        int | None, Option("The side of the texture. Default: 1024, or 2048 for sharp inputs.", "PX", (64, 8192))
    ] = None
    height: Annotated[
        str | None, Option("The object's real height, such as 120mm, 12cm, 0.12m or 4.7in.", "LENGTH")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self.height_mm

    @property
    def height_mm(self) -> float | None:
        if self.height is None:
            return None
        match = re.fullmatch(rf"([0-9]*\.?[0-9]+) ?({'|'.join(MILLIMETRES)})?", self.height.strip().lower())
        height = float(match[1]) * MILLIMETRES[match[2] or "mm"] if match else 0
        if not 0.1 <= height <= 1e6:
            raise InputError(
                f"--height {self.height} is not a length from 0.1mm to 1000m. Write it as in 120mm or 12cm."
            )
        return height


@dataclass(frozen=True)
class EvalOptions(Options):
    """What to score."""

    dataset: Annotated[str, Option("The test set.", choices=("gso", "scenes"))] = "gso"
    root: Annotated[
        Path | None,
        Option("A folder of objects: published renders, or GSO's downloads. Default: fetch GSO into a cache.", "DIR"),
    ] = None
    views: Annotated[Sequence[int], Option("The numbers of inputs to try.", "N", (1, 8))] = (2, 4)
    elevations: Annotated[Sequence[float], Option("The elevations of the ring to try.", "DEG", (-90, 90))] = (30.0,)
    limit: Annotated[int | None, Option("Score only the first N objects.", "N", (1, 1_000_000))] = None
    lpips: Annotated[bool, Option("LPIPS takes most of the time, and downloads 528 MB once.")] = True


@dataclass(frozen=True)
class RenderOptions(Options):
    """The lens, the light and the placing of a mesh that is rendered."""

    fov: Annotated[float, Option("The angle that the picture spans, in degrees.", "DEG", (0.1, 170))] = 30.0
    distance: Annotated[
        float | None,
        Option(
            "From the origin, where the mesh's longest side is 1. Default: it fills the frame.", "D", (0.01, 10_000)
        ),
    ] = None
    up: Annotated[str, Option("The axis that points up in the file.", choices=("y", "z"))] = "y"
    light: Annotated[bool, Option("A soft sky with occlusion; without it, the texture's own colours.")] = True


@dataclass(frozen=True)
class TrainOptions(Options):
    """What a recipe leaves to the machine that runs it."""

    meshes: Annotated[Path | None, Option("A folder of meshes to train on, beside procedural shapes.", "DIR")] = None
    renders: Annotated[
        Path | None, Option("A folder of Objaverse-style renders to train a backbone's adapters on.", "DIR")
    ] = None
    backbone_weights: Annotated[
        Path | None, Option("The backbone's published file. Default: as dcpp generate finds it.", "FILE")
    ] = None
    start_from: Annotated[Path | None, Option("Weights to go on from, in place of the recipe's.", "FILE")] = None
    steps: Annotated[int | None, Option("The run's length, in place of the recipe's.", "N", (1, 10**9))] = None
    device: Annotated[str, Option("cpu, cuda or cuda:N.", "DEVICE")] = "cpu"

    def __post_init__(self) -> None:
        super().__post_init__()
        _check_device(self.device, "cpu")
        if self.meshes is not None and not self.meshes.is_dir():
            raise InputError(f"--meshes {self.meshes} is not a folder. Give a folder of GLB, OBJ, PLY or STL files.")
        if self.renders is not None and (self.meshes is not None or not self.renders.is_dir()):
            raise InputError(f"--renders {self.renders} must be a folder, and cannot be given with --meshes.")
