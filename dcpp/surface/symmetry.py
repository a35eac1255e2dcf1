"""Mirror symmetry: where the front and back show that left and right are alike, one side view stands for both."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image
from scipy import ndimage

from dcpp.geometry.camera import Camera
from dcpp.geometry.reshoot import reshot
from dcpp.geometry.topology import unit
from dcpp.geometry.view import View

HEAD_ON, ASIDE = 10, 30  # degrees from the front or back, up to which a view shows symmetry, and from which a side
SIDE = 96  # pixels, at which the two halves of a picture are compared
SHADING = 5.0  # pixels: broader changes of colour are taken for light from one side
PLAIN = 0.003  # the variance of colour below which an object has no pattern to speak of
MOST_PATTERN = 0.22  # by which the halves may differ
# The same for outlines, by the degrees that the object spans. Only in perspective can a mirror image cut anything off.
SPANS, MOST_OUTLINE = (5, 30), (0.1, 0.04)
TRUST = 0.5


def reflections(views: Sequence[View]) -> tuple[View, ...]:
    """The view of the side that none of ``views`` shows, if the object's left and right are alike; else nothing."""
    real = [view for view in views if view.trust == 1]
    leans = np.array([math.degrees(math.asin(np.clip(view.camera.forward[0], -1, 1))) for view in real])
    head_on = [view for view in real if abs(view.camera.camera_to_world[0, 0]) > math.cos(math.radians(HEAD_ON))]
    if not head_on or (leans.max() > ASIDE) == (leans.min() < -ASIDE):
        return ()
    facing = [_aimed(view) for view in head_on]
    outline, pattern = np.mean([_asymmetry(view) for view in facing], axis=0)
    if pattern > MOST_PATTERN or outline > np.interp(facing[0].camera.fov, SPANS, MOST_OUTLINE):
        return ()
    side = real[int(np.abs(leans).argmax())]
    return (_reflected(side, *_plane([view.camera for view in facing], _aimed(side).camera)),)


def _asymmetry(view: View) -> tuple[float, float]:
    """The shares of a picture's outline and of its pattern that its mirror image lacks. Chance gives the latter 0.5."""
    values = view.rgba.astype(np.float32) / 255
    alpha = values[..., 3:]
    both = np.minimum(alpha, alpha[:, ::-1])
    sums = np.concatenate([values[..., :3] * both, both + 1e-6], axis=2)
    fine, broad = (ndimage.gaussian_filter(sums, (sigma, sigma, 0)) for sigma in (0.7, SHADING))
    pattern = fine[..., :3] / fine[..., 3:] - broad[..., :3] / broad[..., 3:]
    odd, whole = ((part**2 * both).sum() / sums[..., 3].sum() for part in ((pattern - pattern[:, ::-1]) / 2, pattern))
    return float(1 - both.sum() / (np.maximum(alpha, alpha[:, ::-1]).sum() + 1e-6)), float(odd / (whole + PLAIN))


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


def _reflected(view: View, normal: np.ndarray, point: np.ndarray) -> View:
    camera = view.camera.mirrored(normal, point)
    return View(np.ascontiguousarray(view.rgba[:, ::-1]), camera, f"the mirror image of {view.name}", TRUST)
