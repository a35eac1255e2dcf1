"""Mirror symmetry: where the front and back show that left and right are alike, one side view stands for both."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from dcpp.geometry.camera import Camera
from dcpp.geometry.reshoot import reshot
from dcpp.geometry.topology import unit
from dcpp.geometry.view import View
from dcpp.surface.halves import SIDE, colours_alike, shapes_alike

HEAD_ON, ASIDE = 10, 30  # degrees from the front or back, up to which a view shows symmetry, and from which a side
TRUST = 0.5  # of a reflection in the lifter and the fit


def reflections(views: Sequence[View]) -> tuple[View, ...]:
    """The view of the side that none of ``views`` shows, if the object's left and right are alike; else nothing.

    Its trust is that of its colours: 1, or 0 if the sides are alike in shape only.
    """
    real = [view for view in views if view.trust == 1]
    leans = np.array([math.degrees(math.asin(np.clip(view.camera.forward[0], -1, 1))) for view in real])
    head_on = [view for view in real if _shows_both_halves(view)]
    if not head_on or (leans.max() > ASIDE) == (leans.min() < -ASIDE):
        return ()
    side = real[int(np.abs(leans).argmax())]
    facing, aside = [_aimed(view) for view in head_on], _aimed(side)
    pictures = [view.rgba for view in facing]
    if not shapes_alike(pictures, facing[0].camera.fov):
        return ()
    camera = side.camera.mirrored(*_plane([view.camera for view in facing], aside.camera))
    trust = float(colours_alike(pictures, aside.rgba))
    return (View(np.ascontiguousarray(side.rgba[:, ::-1]), camera, f"the mirror image of {side.name}", trust),)


def still_needed(reflected: Sequence[View], new: View) -> tuple[View, ...]:
    """Those of the ``reflected`` views that a ``new`` input does not replace."""
    return tuple(each for each in reflected if each.camera.forward @ new.camera.forward < _cosine(HEAD_ON))


def _shows_both_halves(view: View) -> bool:
    """Whether the view is from the front or the back, and the frame cuts off neither side of the object."""
    return bool(abs(view.camera.camera_to_world[0, 0]) > _cosine(HEAD_ON) and view.rgba[:, [0, -1], 3].max() < 128)


def _cosine(degrees: float) -> float:
    return math.cos(math.radians(degrees))


def _aimed(view: View) -> View:
    """A small square picture, by the camera turned to the middle of the object's outline."""
    camera = view.camera
    shrink = max(1, max(camera.width, camera.height) // 512)
    alpha = np.asarray(Image.fromarray(view.rgba[..., 3]).reduce(shrink))
    rays = unit(camera.rays((np.argwhere(alpha)[:, ::-1] + 0.5) * shrink).astype(float))
    solid_angles = alpha[alpha > 0] * (rays @ camera.forward) ** 3
    (back,) = unit(-solid_angles[None] @ rays)
    (right,) = unit(np.cross(camera.camera_to_world[None, :3, 1], back))
    pose = np.eye(4)
    pose[:3] = np.stack([right, np.cross(back, right), back, camera.position], axis=1)
    focal = 0.47 * SIDE / np.abs(rays @ pose[:3, :2] / (rays @ back)[:, None]).max().clip(min=1 / camera.fx)
    aimed = Camera(pose, focal, focal, SIDE / 2, SIDE / 2, SIDE, SIDE)
    return replace(view, rgba=reshot(view, aimed), camera=aimed)


def _plane(facing: Sequence[Camera], side: Camera) -> tuple[np.ndarray, np.ndarray]:
    """The normal and a point of the mirror. Each camera of ``facing`` looks along it, and ``side`` looks at it."""
    normals = np.stack([camera.camera_to_world[:3, 0] * np.sign(camera.camera_to_world[0, 0]) for camera in facing])
    gaps = np.stack([camera.position for camera in facing]) - side.position
    reach = np.mean((gaps * normals).sum(axis=1) / (normals @ side.forward))
    return unit(normals.mean(axis=0, keepdims=True))[0], side.position + reach * side.forward
