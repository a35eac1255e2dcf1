"""From picture files and the user's options to views."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from dcpp.errors import InputError
from dcpp.geometry.camera import Camera
from dcpp.geometry.view import View
from dcpp.inputs.cutting import Source, cut_out, object_side
from dcpp.inputs.framing import FAR, Angles, frame
from dcpp.inputs.margins import with_margins
from dcpp.inputs.names import angles_from_names
from dcpp.inputs.pictures import list_pictures, read_fov
from dcpp.inputs.posing import Posing
from dcpp.inputs.transforms import read_cameras

__all__ = ["PosedInputs", "Posing", "read_inputs"]

Item = TypeVar("Item")


@dataclass(frozen=True, eq=False)
class PosedInputs:
    """The cut-outs with their cameras, in the order given."""

    views: list[View]
    exact: bool  # the cameras are the user's own; otherwise the object lies about the origin and is about 1 across
    notes: list[str]  # plain text to print: what was assumed or guessed


def read_inputs(images: Sequence[Path], posing: Posing) -> PosedInputs:
    """Reads, cuts out and poses picture files, or folders of them. Raises InputError for what the user must mend."""
    sources = _sources(list_pictures(images), posing)
    if posing.cameras is not None:
        posed = read_cameras(Path(posing.cameras), sources)
        return PosedInputs(posed.views, True, posed.notes)
    count, notes = len(sources), []
    if posing.azimuths:
        azimuths = _one_each(posing.azimuths, count, "--azimuths", shared=False)
    elif named := angles_from_names([source.path for source in sources]):
        azimuths = [90.0 if azimuth is None else azimuth for azimuth, _ in named]
        notes.append("Azimuths from the file names: " + ", ".join(f"{azimuth:g}" for azimuth in azimuths))
    elif count == 1:
        azimuths = [0.0]
    else:
        raise InputError("The pictures' angles are unknown. Give one for each with --azimuths, such as 0 180.")
    elevations = _one_each(posing.elevations or [0.0], count, "--elevations")
    cutouts = [cut_out(source, object_side(count), posing.exact)[0] for source in sources]
    if posing.exact and posing.distance and posing.fov:
        views = [
            cutout.seen_by(Camera.orbit(azimuth, elevation, posing.distance, posing.fov, *cutout.picture_size))
            for cutout, azimuth, elevation in zip(cutouts, azimuths, elevations, strict=True)
        ]
        return PosedInputs(views, True, notes)
    fovs = [posing.fov or read_fov(source.path) for source in sources]
    angles = [Angles(*each) for each in zip(azimuths, elevations, fovs, strict=True)]
    return PosedInputs(frame(with_margins(cutouts), angles, posing.distance or FAR), False, notes)


def _sources(paths: Sequence[Path], posing: Posing) -> list[Source]:
    count = len(paths)
    masks = _one_each(list_pictures(posing.masks), count, "--masks", shared=False) if posing.masks else [None] * count
    boxes = _one_each([tuple(box) for box in posing.boxes], count, "--box") if posing.boxes else [None] * count
    return [Source(*each) for each in zip(paths, masks, boxes, strict=True)]


def _one_each(values: Sequence[Item], count: int, option: str, shared: bool = True) -> list[Item]:
    if len(values) == count or (shared and len(values) == 1):
        return list(values) * (count // len(values))
    raise InputError(
        f"{option} has {len(values)} value{'s' * (len(values) > 1)} for {count} picture{'s' * (count > 1)}. "
        f"Give one for each{', or one for all' * shared}."
    )
