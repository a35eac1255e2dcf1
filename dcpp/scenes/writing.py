"""The files of a scene's output folder."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from dcpp.data.render import Render
from dcpp.geometry.camera import Camera
from dcpp.geometry.view import View
from dcpp.options import ViewOptions
from dcpp.outputs import layout
from dcpp.outputs.folder import Output
from dcpp.outputs.page import PICTURE_SIDE, Page, compared, write_page
from dcpp.outputs.transforms import write_npy, write_png, write_transforms
from dcpp.outputs.video import write_video
from dcpp.result import Agreement
from dcpp.scenes.reading import Staged
from dcpp.scenes.solids import seen_points
from dcpp.scenes.views import Scenery, SceneView, squared
from dcpp.targets import Angles, Orbit, fitted_distance, video_angles, view_angles

VIDEO_SIZE = 384  # at most


def target_orbit(scene: Render, views: ViewOptions, exact: bool) -> tuple[Orbit, list[Angles]]:
    """The input's lens and distance. Unless that is ``exact``, further back if objects would leave the picture."""
    at, angles = scene.camera, view_angles(views, [scene.camera])
    fitted = 0 if exact else fitted_distance(at.fov, seen_points(scene)[::17], video_angles(angles))
    return Orbit(np.zeros(3), max(at.distance, fitted), at.fov), angles


def write_views(folder: Path, scenery: Scenery, staged: Staged, cameras: Sequence[Camera]) -> None:
    def views() -> Iterator[SceneView]:
        for name, view in zip(layout.numbered("instances", len(cameras)), scenery.views(cameras), strict=True):
            write_png(folder / name, view.instances)
            yield view

    whole = _whole(staged, max(staged.picture.shape[:2]))
    write_transforms(folder, views(), [View(whole.rgba, whole.camera)])
    if (instances := staged.estimated.get("instances")) is not None:
        write_png(folder / layout.ESTIMATED["instances"], instances * (255 // instances.max()))
    if (depth := staged.estimated.get("depth")) is not None:
        write_npy(folder / layout.ESTIMATED["depth"], depth)


def write_turntable(folder: Path, scenery: Scenery, orbit: Orbit, angles: Sequence[Angles], size: int) -> None:
    cameras = [orbit.camera(each, min(size, VIDEO_SIZE)) for each in video_angles(angles)]
    write_video(folder / layout.VIDEO, (view.rgba for view in scenery.views(cameras)))


def write_index(output: Output, scenery: Scenery, staged: Staged, name: str, count: int) -> Agreement:
    """Compares the input with the result from its camera, and writes the page."""
    given = _whole(staged, min(PICTURE_SIDE, max(staged.picture.shape[:2])))
    result = next(scenery.views([given.camera])).rgba
    agreement, comparison = compared(View(given.rgba, given.camera, name), result)
    page = Page(
        title=output.folder.resolve().name,
        comparisons=[comparison],
        views=layout.numbered("views", count),
        video=layout.VIDEO if (output.staged / layout.VIDEO).exists() else None,
        notes=staged.notes,
    )
    write_page(output.staged / layout.PAGE, page)
    return agreement


def _whole(staged: Staged, size: int) -> Render:
    """The input in a square, from its full resolution."""
    scene = staged.scene
    return squared(Render(staged.picture, scene.depth, scene.instances, scene.camera), size)
