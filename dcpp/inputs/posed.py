"""From picture files and the user's options to views."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from dcpp.calibration import NEAREST
from dcpp.calibration.bends import Original
from dcpp.errors import InputError
from dcpp.geometry.camera import Camera
from dcpp.geometry.view import View
from dcpp.inputs.cutout import Cutout, is_one_piece
from dcpp.inputs.cutting import Cutter, Source, object_side
from dcpp.inputs.holes import without_false_holes
from dcpp.inputs.margins import with_margins
from dcpp.inputs.names import Named, angles_from_names
from dcpp.inputs.pictures import MAX_VIEWS, list_pictures, read_fov
from dcpp.inputs.posing import Posing
from dcpp.inputs.transforms import read_cameras

if TYPE_CHECKING:
    from dcpp.calibration.estimate import Problem

__all__ = ["PosedInputs", "Posing", "read_inputs"]

Item = TypeVar("Item")


@dataclass(frozen=True, eq=False)
class PosedInputs:
    """The cut-outs with their cameras, in the order given."""

    views: list[View]
    exact: bool  # the cameras are the user's own; otherwise the object lies about the origin and is about 1 across
    notes: list[str]  # plain text to print: what was assumed or guessed
    originals: Sequence[Original | None] = ()  # for each view, if it was bent to agree with the others
    suspicions: Sequence[str] = ()  # plain text: which picture or angle seems wrong, and the mend


def read_inputs(images: Sequence[Path], posing: Posing) -> PosedInputs:
    """Reads, cuts out and poses picture files, or folders of them. Raises InputError for what the user must mend."""
    sources = _sources(list_pictures(images), posing)
    if posing.cameras is not None:
        posed = read_cameras(Path(posing.cameras), sources)
        return PosedInputs(posed.views, True, posed.notes)
    named = None if posing.azimuths else angles_from_names([source.path for source in sources])
    sheet = len(sources) == 1 and not posing.exact and not named and len(posing.azimuths or ()) != 1
    if not sheet:
        _check_counts(posing, len(sources))
    cutouts, notes = _cutouts(sources, posing, sheet)
    _check_counts(posing, len(cutouts))
    elevations = _elevations(posing, named, len(cutouts), notes)
    fovs = _lenses(posing, sources, len(cutouts), notes)

    @cache
    def problem() -> "Problem":
        from dcpp.inputs.calibrating import problem_of

        return problem_of(cutouts, elevations, fovs, None if posing.exact else posing.distance)

    azimuths = posing.azimuths or _found_azimuths(cutouts, named, problem, notes)
    if posing.exact and posing.distance and posing.fov:
        cameras = [
            Camera.orbit(azimuth, elevation or 0, posing.distance, posing.fov, *cutout.picture_size)
            for cutout, azimuth, elevation in zip(cutouts, azimuths, elevations, strict=True)
        ]
        return PosedInputs(list(map(Cutout.seen_by, without_false_holes(cutouts, cameras), cameras)), True, notes)
    from dcpp.inputs.calibrating import frame

    framed = frame(cutouts, problem().at(azimuths), fovs, guessed=not (posing.azimuths or named))
    return PosedInputs(framed.views, False, notes + framed.notes, framed.originals, framed.suspicions)


def _sources(paths: Sequence[Path], posing: Posing) -> list[Source]:
    count = len(paths)
    masks = _one_each(list_pictures(posing.masks), count, "--masks", shared=False) if posing.masks else [None] * count
    boxes = _one_each([(a, b, c, d) for a, b, c, d in posing.boxes], count, "--box") if posing.boxes else [None] * count
    return [Source(*each) for each in zip(paths, masks, boxes, strict=True)]


def _cutouts(sources: Sequence[Source], posing: Posing, sheet: bool) -> tuple[list[Cutout], list[str]]:
    """One for each picture or, where the only picture may be a ``sheet``, for each view on it."""
    side = object_side(len(sources))
    cutter = Cutter(2 * side if sheet else side, whole_frame=posing.exact)
    cutouts = [cutter.cut_out(source) for source in sources]
    if posing.exact:
        return cutouts, cutter.notes
    if sheet and is_one_piece(cutouts[0]):  # no need to wait for SciPy to refuse it
        _check_counts(posing, 1)
    from dcpp.inputs.sheets import figures

    found = [
        figure
        for cutout, source in zip(cutouts, sources, strict=True)
        for figure in (figures(cutout, split=sheet) if sheet or source.mask is None else [cutout])
    ]
    if len(found) > MAX_VIEWS:
        raise InputError(f"{sources[0].path} shows {len(found)} views, and the limit is {MAX_VIEWS}. Crop some away.")
    split = [f"{sources[0].path.name} is a sheet of {len(found)} views."] if len(found) > len(sources) else []
    found = [figure.reduced(max(figure.size) / (1.1 * side)) for figure in found]
    return with_margins(found), [*cutter.notes, *split]


def _check_counts(posing: Posing, count: int) -> None:
    if posing.azimuths:
        _one_each(posing.azimuths, count, "--azimuths", shared=False)
    _one_each(posing.elevations or [0], count, "--elevations")


def _found_azimuths(
    cutouts: Sequence[Cutout], named: Sequence[Named] | None, problem: Callable[[], "Problem"], notes: list[str]
) -> list[float]:
    from dcpp.calibration.layouts import usual_layout

    if named:
        azimuths, origin = _with_sides(problem, [each.azimuth for each in named]), "from the file names"
    elif len(cutouts) == 1:
        return [0.0]
    elif (usual := usual_layout(problem())) is not None:
        azimuths, origin = usual, "guessed from the pictures (--azimuths corrects them)"
    else:
        names = ", ".join(cutout.name for cutout in cutouts[:4]) + " ..." * (len(cutouts) > 4)
        raise InputError(
            f"The angles of {len(cutouts)} views ({names}) are not clear from their names or outlines. "
            "Give one for each with --azimuths: 0 is the front, 90 faces the picture's left, 180 is the back."
        )
    notes.append(f"Azimuths {origin}: {_listed(cutouts, azimuths)}.")
    return azimuths


def _with_sides(problem: Callable[[], "Problem"], azimuths: Sequence[float | None]) -> list[float]:
    """A view named only "side" gets the side that its colours fit, or else the first one free."""
    from dcpp.calibration.layouts import best_layout

    free = [side for side in (90.0, 270.0) if side not in azimuths]
    options = [
        [next(sides) if azimuth is None else azimuth for azimuth in azimuths]
        for sides in map(iter, itertools.permutations(free, azimuths.count(None)))
    ]
    if not options:
        raise InputError("More than two files are named as side views. Give each file its angle with --azimuths.")
    return (best_layout(problem(), options) if len(options) > 1 else None) or options[0]


def _elevations(posing: Posing, named: Sequence[Named] | None, count: int, notes: list[str]) -> Sequence[float | None]:
    """None where it is unknown."""
    if posing.elevations:
        return _one_each(posing.elevations, count, "--elevations")
    elevations = [each.elevation for each in named] if named else [None] * count
    if stated := [f"{each:g}" for each in elevations if each is not None]:
        notes.append(f"Elevations from the file names: {', '.join(stated)}.")
    return elevations


def _lenses(posing: Posing, sources: Sequence[Source], count: int, notes: list[str]) -> list[float | None]:
    fovs = [posing.fov] * count
    if posing.fov is None and count == len(sources):
        fovs = [read_fov(source.path) for source in sources]
        if known := sorted({round(fov) for fov in fovs if fov}):
            notes.append(f"Field of view from EXIF: {', '.join(map(str, known))} degrees.")
    if posing.exact:
        return fovs
    if posing.distance and all(fovs):
        notes.append("--distance is not used: with a known lens it needs both --fov and --elevations.")
    elif posing.distance and posing.distance < NEAREST:
        raise InputError(
            f"--distance {posing.distance:g} puts the camera at or in the object: on its own it counts in lengths of "
            f"the object. Give {NEAREST:g} or more, or add --fov and --elevations to use your own unit."
        )
    return fovs


def _listed(cutouts: Sequence[Cutout], angles: Sequence[float]) -> str:
    return ", ".join(f"{cutout.name} at {angle:g}" for cutout, angle in zip(cutouts, angles, strict=True))


def _one_each(values: Sequence[Item], count: int, option: str, shared: bool = True) -> list[Item]:
    if len(values) == count or (shared and len(values) == 1):
        return list(values) * (count // len(values))
    raise InputError(
        f"{option} has {len(values)} value{'s' * (len(values) > 1)} for {count} view{'s' * (count > 1)}. "
        f"Give one for each{', or one for all' * shared}."
    )
