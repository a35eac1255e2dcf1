"""The tests' object, and its pictures as views and as files.

It is a plump figure with no symmetry, in the unit box and facing +Z: a nose in front, one arm on its own left (+X),
and a mark that only its back shows, off centre towards the arm. Every part has a colour of its own.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image

from dcpp.data.model import Part, plain
from dcpp.data.render import MeshRenderer
from dcpp.geometry.camera import Camera
from dcpp.geometry.view import View

BODY, HEAD, NOSE, ARM, MARK = (230, 140, 40), (240, 210, 90), (210, 40, 40), (50, 160, 70), (40, 60, 220)
MARK_CENTRE = np.array([0.02, -0.14, -0.205])  # on the surface; the body's own middle is at x = -0.1
MARK_RADIUS = 0.085
FOV, DISTANCE = 30.0, 2.6


def _ellipsoid(centre, radii, colour, instance, subdivisions=3):
    ball = trimesh.creation.icosphere(subdivisions)
    return Part(np.asarray(ball.vertices), np.asarray(ball.faces), texture=plain(colour), instance=instance).moved(
        np.array(radii), centre
    )


@cache
def figure():
    """The parts: body, head, nose and arm, as instances 1 to 4. Each is closed, and they overlap."""
    body = _ellipsoid((-0.1, -0.16, 0), (0.28, 0.34, 0.23), BODY, 1, subdivisions=5)
    marked = np.linalg.norm(body.vertices - MARK_CENTRE, axis=1) < MARK_RADIUS
    colours = np.where(marked[:, None], MARK, BODY) / 255
    return (
        Part(body.vertices, body.faces, texture=plain((255, 255, 255)), colours=colours),
        _ellipsoid((-0.1, 0.31, 0), (0.19, 0.19, 0.18), HEAD, 2),
        _ellipsoid((-0.1, 0.3, 0.17), (0.06, 0.06, 0.06), NOSE, 3),
        _ellipsoid((0.2, 0.0, 0), (0.18, 0.075, 0.075), ARM, 4),
    )


@cache
def figure_mesh():
    """The union of the parts: one closed, untextured ``trimesh.Trimesh``. Copy it before changing it."""
    return trimesh.boolean.union([trimesh.Trimesh(part.vertices, part.faces) for part in figure()])


@cache
def renderer():
    """Unlit, so that every pixel away from an edge has exactly one of the colours above."""
    return MeshRenderer(figure())


def camera(azimuth=0.0, elevation=0.0, size=128, fov=FOV, distance=DISTANCE):
    """``size`` is a side, or a width and a height."""
    return Camera.orbit(azimuth, elevation, distance, fov, *np.broadcast_to(size, 2).tolist())


def view(azimuth=0.0, elevation=0.0, size=128, fov=FOV, distance=DISTANCE):
    at = camera(azimuth, elevation, size, fov, distance)
    return View(renderer().render(at).rgba, at, name=f"az{azimuth:g}")


def views(azimuths=(0, 180), elevation=0.0, size=128, fov=FOV, distance=DISTANCE):
    return [view(azimuth, elevation, size, fov, distance) for azimuth in azimuths]


def save_pictures(folder, views, names=None):
    """Writes RGBA pictures, by default ``picture_a.png`` and so on, whose names give no angle. Returns the paths."""
    names = names or [f"picture_{chr(ord('a') + index)}.png" for index in range(len(views))]
    paths = [Path(folder) / name for name in names]
    for path, one in zip(paths, views, strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(one.rgba).save(path)
    return paths


def save_posed(folder, views):
    """Writes the pictures and a ``transforms.json`` as another tool would. Returns the paths of the pictures."""
    paths = save_pictures(folder, views)
    frames = [
        {"file_path": path.name, "transform_matrix": at.camera_to_world.tolist()}
        | {"fl_x": at.fx, "fl_y": at.fy, "cx": at.cx, "cy": at.cy, "w": at.width, "h": at.height}
        for path, at in zip(paths, (one.camera for one in views), strict=True)
    ]
    (Path(folder) / "transforms.json").write_text(json.dumps({"frames": frames}))
    return paths


def is_colour(rgb, colour, tolerance=45):
    """(...) whether 8-bit colours (..., 3 or 4) lie within ``tolerance`` of ``colour`` on every channel."""
    return (np.abs(np.asarray(rgb)[..., :3].astype(int) - colour) <= tolerance).all(axis=-1)
