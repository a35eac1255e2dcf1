"""What is timed, what it may cost, and what other programs cost."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from dcpp.errors import InputError
from dcpp.options import DEVICE_HELP, ModelOptions, Option, Options

SLACK = 1.2  # ten times the work may take twelve times the time and the memory
GIVEN = "given/"  # the folder of the inputs, which ``materials`` makes from their names
EARLIER = "earlier"  # a copy of the result of the case "generate"
API = "api"  # in place of a command: ``dcpp.generate`` twice, of which the second call counts

# Units and megabytes, at full size with random weights, on one thread of another machine and without loading them
PEERS = {
    "TripoSR: one picture to a bare mesh": (390, 3100),
    "TripoSR: each view of 256 px": (96, None),
    "DreamComposer's DC-Zero123: 16 views": (157_000, 8500),
    "DreamComposer's NeuS: 16 views to a mesh": (910_000, None),
}


@dataclass(frozen=True)
class Case:
    about: str
    line: str  # the arguments of dcpp
    limits: tuple[tuple[str, float], ...] = ()  # on "units", "cpu_seconds" or "megabytes"
    grows: tuple[str, float] | None = None  # another case, and how many times its work this one is
    status: int = 0

    @property
    def words(self) -> list[str]:
        return self.line.split()

    @property
    def needs(self) -> list[str]:
        """The cases that must run before it."""
        return ["generate"] * (EARLIER in self.line) + ([self.grows[0]] if self.grows else [])


def _generate(count: int, size: str, more: str = "", kind: str = "ring") -> str:
    azimuths = ",".join(f"{360 * index / count:g}" for index in range(count))
    return f"generate {GIVEN}{kind}-{count}-{size} --azimuths {azimuths} {more}"


def _faces(count: int, grows: tuple[str, float] | None = None) -> Case:
    return Case(f"mesh of {count:,} faces from a saved surface", f"mesh {EARLIER} --faces {count}", grows=grows)


_AT_ONCE = (("cpu_seconds", 0.5),)
CASES = {
    "help": Case("--help", "generate --help", _AT_ONCE),
    "refusal": Case("too few azimuths", f"generate {GIVEN}ring-2-1024x1024 --azimuths 0", _AT_ONCE, status=2),
    "generate": Case(
        "front and back of 1024 px, with the defaults", _generate(2, "1024x1024"), (("units", 195), ("megabytes", 2000))
    ),
    "mesh": Case("16 views of 256 px and no saved surface", f"mesh {GIVEN}posed", (("units", 400),)),
    "api": Case("a second dcpp.generate in one process", f"{API} {GIVEN}ring-2-1024x1024"),
    "inputs-1": Case("1 picture of 512 px", _generate(1, "512x512")),
    "inputs-2": Case("2 pictures of 512 px", _generate(2, "512x512")),
    "inputs-8": Case("8 pictures of 512 px", _generate(8, "512x512"), grows=("inputs-2", 4)),
    "inputs-64": Case("64 pictures of 512 px", _generate(64, "512x512"), grows=("inputs-8", 8)),
    "photos-256": Case("2 JPEGs of 256 px, on white", _generate(2, "256x256", kind="photos")),
    "photos-1mp": Case(
        "2 JPEGs of 1.2 megapixels", _generate(2, "948x1264", kind="photos"), grows=("photos-256", 18.3)
    ),
    "photos-12mp": Case("2 JPEGs of 12 megapixels", _generate(2, "3000x4000", kind="photos"), grows=("photos-1mp", 10)),
    "frames-160": Case("160 new views", _generate(2, "1024x1024", "--frames 160"), grows=("generate", 10)),
    "size-1620": Case("new views of 1620 px", _generate(2, "1024x1024", "--size 1620"), grows=("generate", 10)),
    "faces-5k": _faces(5_000),
    "faces-20k": _faces(20_000),
    "faces-50k": _faces(50_000, ("faces-5k", 10)),
    "faces-200k": _faces(200_000, ("faces-20k", 10)),
    "edit": Case("a spot painted on the front", f"edit {EARLIER} --azimuth 0 --image {GIVEN}painted/front.png"),
    "scene": Case(
        "a room of 512 px with depth and instances",
        f"scene {GIVEN}room/picture.png --depth {GIVEN}room/depth.npy --instances {GIVEN}room/instances.png",
    ),
    "batch": Case("2 objects of 2 pictures", f"batch {GIVEN}shelf --azimuths 0,180"),
    "eval": Case("1 object from 2 inputs, pictures only", f"eval --root {GIVEN}posed/views --views 2 --no-lpips"),
    "render": Case("16 views of 512 px", f"render {EARLIER}/mesh.glb"),
    "train": Case("3 steps of the depth lifter", f"train {GIVEN}recipe/short.toml"),
    "models": Case("the list", "models"),
}


@dataclass(frozen=True)
class BenchOptions(Options):
    """What to time."""

    cases: Annotated[
        Sequence[str] | None, Option("Default: help, refusal, generate and mesh.", choices=tuple(CASES))
    ] = None
    full: Annotated[bool, Option("Every case, which takes minutes.")] = False
    device: Annotated[str, Option(DEVICE_HELP, "DEVICE")] = ModelOptions.device

    def __post_init__(self) -> None:
        super().__post_init__()
        ModelOptions(device=self.device)
        if self.full and self.cases:
            raise InputError("--full and --cases both choose the cases. Give only one of them.")

    @property
    def chosen(self) -> list[str]:
        """With those that they need, in an order in which they can run."""
        names = set(CASES if self.full else self.cases or (name for name, case in CASES.items() if case.limits))
        for name in reversed(CASES):
            names.update(CASES[name].needs if name in names else ())
        return [name for name in CASES if name in names]
