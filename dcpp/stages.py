"""The steps that ``pipeline`` puts in order. Importing this module loads torch."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import trimesh
from imageio.v3 import imread
from PIL import Image

from dcpp.calibration.bends import Original
from dcpp.devices import check_device
from dcpp.geometry.camera import Camera
from dcpp.geometry.view import View
from dcpp.inputs.framing import squared
from dcpp.options import MeshOptions
from dcpp.outputs import layout
from dcpp.outputs.folder import Output, is_free
from dcpp.outputs.meshes import write_mesh
from dcpp.outputs.page import PICTURE_SIDE, Comparison, Page, compared, write_page
from dcpp.outputs.record import read_record
from dcpp.outputs.surface import read_surface, write_surface
from dcpp.outputs.transforms import Picture, write_transforms
from dcpp.outputs.video import write_video
from dcpp.predict import Prediction
from dcpp.provenance import mark_surface
from dcpp.result import Agreement, warnings_of
from dcpp.surface.extract import extract_mesh
from dcpp.surface.hints import render_hint
from dcpp.surface.paint import Painter
from dcpp.surface.texture import textured_mesh
from dcpp.targets import VIDEO_SIZE, Angles, Orbit, video_angles

FULLY_COMPARED = 8  # inputs. Each input colours every comparison, so more of them are compared at a smaller size


@dataclass(frozen=True, eq=False)
class Shape:
    """The inputs, the surface that was fitted to them and its untextured mesh, all in one frame."""

    inputs: Sequence[View]
    prediction: Prediction
    painter: Painter
    mesh: trimesh.Trimesh
    originals: Sequence[Original | None] = ()  # of the inputs that were bent

    @property
    def supplied(self) -> list[View]:
        """The inputs before any was bent."""
        pairs = itertools.zip_longest(self.inputs, self.originals)
        return [replace(view, rgba=original.rgba) if original else view for view, original in pairs]

    @property
    def cameras(self) -> list[Camera]:
        return [view.camera for view in self.inputs]


@dataclass(frozen=True, eq=False)
class _Shot:
    """A view that is rendered when it is written, so that only one is in memory."""

    painter: Painter
    camera: Camera

    @property
    def rgba(self) -> np.ndarray:
        return render_hint(self.painter, self.camera).rgba


def make_shape(
    prediction: Prediction,
    inputs: Sequence[View],
    faces: int,
    centre: bool = False,
    originals: Sequence[Original | None] = (),
) -> Shape:
    """With ``centre``, everything is moved so that the mesh is centred with a longest side of 1."""
    mesh = extract_mesh(prediction.surface, faces)
    if centre:
        scale = 1 / float(mesh.extents.max())
        offset = -scale * mesh.bounds.mean(axis=0)
        mesh = trimesh.Trimesh(scale * mesh.vertices + offset, mesh.faces, process=False)
        prediction = prediction.moved(scale, offset)
        inputs = [replace(view, camera=view.camera.moved(np.eye(3), offset, scale)) for view in inputs]
    return Shape(inputs, prediction, Painter(prediction.surface, inputs), mesh, originals)


def write_views(folder: Path, shape: Shape, cameras: Sequence[Camera]) -> list[str]:
    """Returns the files' names. A backbone with a ring of its own may have made other views than those asked for."""
    shots: Sequence[Picture] = shape.prediction.backbone_views(cameras) or [_Shot(shape.painter, at) for at in cameras]
    bends = [original.bend if original else None for original in shape.originals]
    write_transforms(folder, shots, [squared(view) for view in shape.supplied], bends)
    return layout.numbered("views", len(shots))


def save_surface(folder: Path, shape: Shape, as_read: Sequence[View]) -> None:
    """``as_read`` are the inputs as a later run will read them from the folder."""
    write_surface(folder / layout.SURFACE, shape.painter.surface)
    mark_surface(folder / layout.SURFACE, as_read)


def load_surface(folder: Path, device: str) -> Prediction:
    check_device(device)
    return Prediction(read_surface(folder / layout.SURFACE, device), None)


def write_turntable(folder: Path, shape: Shape, orbit: Orbit, views: Sequence[Angles], size: int) -> None:
    """A frame that is also one of the ``views`` in ``folder`` is read from there."""
    made = dict(zip(views, layout.numbered("views", len(views)), strict=True))
    if size > VIDEO_SIZE or shape.prediction.composition is not None:
        made = {}
    frames = (
        imread(folder / made[angles])
        if angles in made
        else render_hint(shape.painter, orbit.camera(angles, min(size, VIDEO_SIZE))).rgba
        for angles in video_angles(views)
    )
    write_video(folder / layout.VIDEO, frames)


def write_meshes(folder: Path, shape: Shape, options: MeshOptions) -> None:
    textured = textured_mesh(shape.mesh, shape.painter, options.texture_size)
    for kind in dict.fromkeys(options.formats):
        write_mesh(folder, textured, kind, options.height_mm)


def write_index(
    output: Output, shape: Shape, notes: Sequence[str], update: bool = False, suspicions: Sequence[str] = ()
) -> list[Agreement]:
    """Compares each input, as it was supplied, with the result, and writes the page unless the user has changed it.

    The page shows what is staged and, in an ``update``, what stays of the earlier result.
    """
    agreement, comparisons = zip(*_comparisons(shape), strict=True)
    kept = read_record(output.folder).files if update else {}
    places = {name: output.folder / name for name in kept if (output.folder / name).is_file()}
    places |= {path.relative_to(output.staged).as_posix(): path for path in output.staged.rglob("*.*")}
    generated = layout.VIDEO in places  # in a folder of renders, views/ holds the inputs
    page = Page(
        title=output.folder.resolve().name,
        comparisons=comparisons,
        views=sorted(name for name in places if name.startswith("views/") and generated),
        video=layout.VIDEO if generated else None,
        downloads=[name for name in (*layout.mesh_files(layout.MESHES), layout.VIDEO) if name in places],
        glb=places.get(layout.MESHES["glb"][0]),
        notes=[*notes, *warnings_of(agreement, suspicions)],
    )
    if is_free(output.folder, layout.PAGE):
        write_page(output.staged / layout.PAGE, page)
    return list(agreement)


def _comparisons(shape: Shape) -> list[tuple[Agreement, Comparison]]:
    """They are made in order of their pixels' width, because the painter keeps the inputs at one resolution."""
    side = round(PICTURE_SIDE * min(1, math.sqrt(FULLY_COMPARED / len(shape.inputs))))
    small = [_at_most(squared(view), side) for view in shape.supplied]
    order = np.argsort([view.camera.distance / view.camera.fx for view in small])
    made = {index: _compare(shape.painter, small[index]) for index in order}
    return [made[index] for index in sorted(made)]


def _at_most(view: View, side: int) -> View:
    picture = Image.fromarray(view.rgba)
    picture.thumbnail((side, side), Image.Resampling.BOX)
    return replace(view, rgba=np.asarray(picture), camera=view.camera.resized(*picture.size))


def _compare(painter: Painter, view: View) -> tuple[Agreement, Comparison]:
    """An input against the result from its camera, coloured as the mesh is."""
    return compared(view, render_hint(painter, view.camera, view_dependent=False).rgba)
