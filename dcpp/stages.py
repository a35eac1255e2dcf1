"""The steps that ``pipeline`` puts in order. Importing this module loads torch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import trimesh
from imageio.v3 import imread
from PIL import Image

from dcpp.evaluation.pictures import on_white, outline_iou, psnr
from dcpp.geometry.camera import Camera
from dcpp.geometry.view import View
from dcpp.inputs.framing import squared
from dcpp.options import MeshOptions
from dcpp.outputs import layout
from dcpp.outputs.folder import Output, is_free
from dcpp.outputs.meshes import write_mesh
from dcpp.outputs.page import PICTURE_SIDE, Comparison, Page, write_page
from dcpp.outputs.record import read_record
from dcpp.outputs.surface import read_surface, write_surface
from dcpp.outputs.transforms import write_transforms
from dcpp.outputs.video import write_video
from dcpp.predict import Prediction, check_device
from dcpp.provenance import mark_surface
from dcpp.result import Agreement
from dcpp.surface.extract import extract_mesh
from dcpp.surface.hints import render_hint
from dcpp.surface.paint import Painter
from dcpp.surface.texture import textured_mesh
from dcpp.targets import VIDEO_SIZE, Angles, Orbit, video_angles


@dataclass(frozen=True, eq=False)
class Shape:
    """The inputs, the surface that was fitted to them and its untextured mesh, all in one frame."""

    inputs: Sequence[View]
    prediction: Prediction
    painter: Painter
    mesh: trimesh.Trimesh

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


def make_shape(prediction: Prediction, inputs: Sequence[View], faces: int, centre: bool = False) -> Shape:
    """With ``centre``, everything is moved so that the mesh is centred with a longest side of 1."""
    mesh = extract_mesh(prediction.surface, faces)
    if centre:
        scale = 1 / float(mesh.extents.max())
        offset = -scale * mesh.bounds.mean(axis=0)
        mesh = trimesh.Trimesh(scale * mesh.vertices + offset, mesh.faces, process=False)
        prediction = prediction.moved(scale, offset)
        inputs = [replace(view, camera=view.camera.moved(np.eye(3), offset, scale)) for view in inputs]
    return Shape(inputs, prediction, Painter(prediction.surface, inputs), mesh)


def write_views(folder: Path, shape: Shape, cameras: Sequence[Camera]) -> list[str]:
    """Returns the files' names. A backbone with a ring of its own may have made other views than those asked for."""
    shots = shape.prediction.backbone_views(cameras) or [_Shot(shape.painter, camera) for camera in cameras]
    write_transforms(folder, shots, [squared(view) for view in shape.inputs])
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


def write_index(output: Output, shape: Shape, notes: Sequence[str], update: bool = False) -> list[Agreement]:
    """Compares each input with the result, and writes the page unless the user has changed it.

    The page shows what is staged and, in an ``update``, what stays of the earlier result.
    """
    agreement, comparisons = zip(*(_compare(shape, squared(view)) for view in shape.inputs), strict=True)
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
        notes=[*notes, *(each.warning for each in agreement if each.warning)],
    )
    if is_free(output.folder, layout.PAGE):
        write_page(output.staged / layout.PAGE, page)
    return list(agreement)


def _compare(shape: Shape, view: View) -> tuple[Agreement, Comparison]:
    """An input against the result, coloured as the mesh is, from its camera and at most as large as on the page."""
    picture, at = Image.fromarray(view.rgba), view.camera
    picture.thumbnail((PICTURE_SIDE, PICTURE_SIDE), Image.Resampling.BOX)
    given, result = (
        np.asarray(picture),
        render_hint(shape.painter, at.resized(*picture.size), view_dependent=False).rgba,
    )
    scores = outline_iou(given, result), psnr(on_white(given), on_white(result))
    figures = at.azimuth, at.elevation, at.fov, at.distance, *scores
    agreement = Agreement(view.name, *(round(float(figure), 4) for figure in figures))
    return agreement, Comparison(view.name, given, result, agreement.figures)
