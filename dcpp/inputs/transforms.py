"""Views from a ``transforms.json``: for a whole folder, or for the pictures that the user names."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from dcpp.calibration.bends import Original, bent_views
from dcpp.errors import InputError
from dcpp.geometry.camera import spread_out
from dcpp.geometry.view import View
from dcpp.inputs.cutout import Cutout
from dcpp.inputs.cutting import Cutter, Source, object_side
from dcpp.inputs.frames import Frame, read_frames
from dcpp.inputs.holes import without_false_holes
from dcpp.inputs.pictures import MAX_VIEWS, check_header
from dcpp.inputs.upright import turn_to_y, up_direction

_OWN_FRAME_TILT = 30.0  # degrees from Y within which the up of ``--cameras`` is left as it is


@dataclass(frozen=True, eq=False)
class PosedFolder:
    """Views with exact cameras, Y up, in the file's origin and unit."""

    views: list[View]
    notes: list[str] = field(default_factory=list)  # plain text to print
    originals: Sequence[Original | None] = ()  # for each view, if it was bent


def read_folder(folder: Path) -> PosedFolder:
    """The ``inputs`` of a folder that dcpp wrote, or the ``frames`` of any other, of which at most 64 are used."""
    path = Path(folder) / "transforms.json"
    if not path.is_file():
        raise InputError(f"{path} does not exist. Name a result of dcpp generate, or a folder with such a file.")
    inputs, frames = read_frames(path)
    chosen = _well_spread(inputs or frames)
    listed = len(inputs or frames)
    notes = [f"Using {len(chosen)} well-spread frames of the {listed} in {path.name}."] if len(chosen) < listed else []
    sources = [Source(frame.path, frame.mask, is_cut_out=bool(inputs)) for frame in chosen]
    posed = _posed(path, sources, chosen, [] if inputs else frames, 0.0, notes)
    views, originals = bent_views(posed.views, [frame.bend for frame in chosen])
    return PosedFolder(views, posed.notes, originals)


def read_cameras(path: Path, sources: Sequence[Source]) -> PosedFolder:
    """The pictures with their cameras from ``path``, matched by path, else by name, else by order."""
    inputs, frames = read_frames(path)
    matched, notes = [_entry_for(source.path, inputs, frames) for source in sources], []
    chosen = [frame for frame in matched if frame is not None]
    if not chosen and len(sources) == len(inputs or frames):
        chosen, notes = inputs or frames, [f"{path.name} names other pictures, so its cameras are taken in order."]
    elif None in matched:
        raise InputError(
            f"{path} has no single entry for {sources[matched.index(None)].path}. "
            'Name that picture in the "file_path" of one frame.'
        )
    else:
        sources = [replace(each, mask=each.mask or frame.mask) for each, frame in zip(sources, chosen, strict=True)]
    return _posed(path, sources, chosen, [] if inputs else frames, _OWN_FRAME_TILT, notes)


def _posed(
    path: Path,
    sources: Sequence[Source],
    chosen: Sequence[Frame],
    level: Sequence[Frame],
    tilt: float,
    notes: list[str],
) -> PosedFolder:
    """The cameras of ``level`` tell where up is. The world is turned if that is more than ``tilt`` degrees from Y."""
    _check_axes(path, chosen)
    for file in (file for source in sources for file in (source.path, source.mask) if file):
        check_header(file)
    rotation = np.eye(3)
    if level and (up := up_direction(np.stack([frame.pose for frame in level])))[1] < math.cos(math.radians(tilt)):
        rotation = turn_to_y(up)
        shown = ", ".join(f"{value + 0:g}" for value in up.round(2))
        notes = [*notes, f"Up in {path.name} is ({shown}). The result is turned so that Y is up."]
    cutter = Cutter(object_side(len(sources)), whole_frame=True)
    cutouts = [cutter.cut_out(source) for source in sources]
    cameras = [frame.camera(each.picture_size).moved(rotation) for frame, each in zip(chosen, cutouts, strict=True)]
    views = list(map(Cutout.seen_by, without_false_holes(cutouts, cameras), cameras))
    del cutouts  # so that a picture and its undistorted copy are not both kept
    for index, frame in enumerate(chosen):
        if any(frame.distortion):
            from dcpp.inputs.distortion import undistorted

            views[index] = undistorted(views[index], frame.distortion)
    return PosedFolder(views, [*notes, *cutter.notes])


def _entry_for(picture: Path, inputs: Sequence[Frame], frames: Sequence[Frame]) -> Frame | None:
    target = picture.resolve()
    same_file = [
        frame for frame in (*inputs, *frames) if frame.path.stem == picture.stem and frame.path.resolve() == target
    ]
    name = picture.stem.casefold()
    named = [frame for frame in inputs or frames if name in (frame.path.stem.casefold(), frame.path.name.casefold())]
    in_like_folder = [frame for frame in named if frame.path.parent.name == target.parent.name]
    return next((found[0] for found in (same_file, named, in_like_folder) if len(found) == 1), None)


def _well_spread(frames: Sequence[Frame]) -> list[Frame]:
    return [frames[index] for index in spread_out([frame.pose[:3, 3] for frame in frames], MAX_VIEWS)]


def _check_axes(path: Path, frames: Sequence[Frame]) -> None:
    """Cameras round an object look inwards. With OpenCV's axes they seem to look outwards."""
    positions, backs = (np.stack([frame.pose[:3, column] for frame in frames]) for column in (3, 2))
    outwards, turned = positions - positions.mean(axis=0), backs - backs.mean(axis=0)
    if np.abs(turned).max() < 0.1:
        return
    if np.abs(outwards).max() <= 1e-3 * np.abs(positions).max():
        raise InputError(
            f"The cameras in {path} all stand in one place. Give camera-to-world matrices, not their inverses."
        )
    if np.sum(outwards * turned) < 0:
        raise InputError(
            f"The cameras in {path} look away from each other. Give camera-to-world matrices with OpenGL axes: "
            "from OpenCV's, negate the second and third columns."
        )
