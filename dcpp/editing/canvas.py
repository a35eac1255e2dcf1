"""Operations on pictures and masks that the steps of an edit share."""

import math
from dataclasses import replace

import numpy as np
from PIL import Image
from scipy import ndimage

from dcpp.geometry.camera import Camera
from dcpp.geometry.view import View
from dcpp.inputs.cutout import SOLID
from dcpp.inputs.pictures import border_of

MARGIN = 0.03  # of a picture's side, kept clear round what made it grow


def solid(rgba: np.ndarray) -> np.ndarray:
    return rgba[..., 3] >= SOLID


def scaled(camera: Camera, factor: float) -> Camera:
    return camera.resized(max(1, round(camera.width * factor)), max(1, round(camera.height * factor)))


def stretched(values: np.ndarray, camera: Camera) -> np.ndarray:
    """A mask or a plane of numbers (h, w), as float32 at the size of the camera's picture."""
    size = camera.width, camera.height
    return np.array(Image.fromarray(values.astype(np.float32)).resize(size, Image.Resampling.BILINEAR))


def near(mask: np.ndarray, reach: float) -> np.ndarray:
    """The pixels within ``reach`` of the mask."""
    return ndimage.distance_transform_edt(~mask) <= reach if mask.any() else mask


def outline_points(rgba: np.ndarray) -> np.ndarray:
    """(N, 2) positions where the alpha crosses one half, between the pixels' centres."""
    level, points = rgba[..., 3] - (SOLID - 0.5), []
    for plane, order in ((level, 1), (level.T, -1)):
        rows, columns = np.nonzero(plane[:, :-1] * plane[:, 1:] < 0)
        first, second = plane[rows, columns], plane[rows, columns + 1]
        points.append(np.stack([columns + first / (first - second), rows][::order], axis=1) + 0.5)
    return np.concatenate(points)


def is_cut_off(view: View) -> bool:
    return bool(border_of(solid(view.rgba)).any())


def widened(view: View, pixels: np.ndarray) -> View:
    """The view with a clear border that takes in ``pixels`` (N, 2), unless the object runs out of it already."""
    width, height = view.camera.width, view.camera.height
    beyond = float(np.maximum(-pixels, pixels - (width, height)).max(initial=-math.inf))
    if beyond < -1 or is_cut_off(view):
        return view
    border = math.ceil(min(beyond + 1, max(width, height)) + MARGIN * max(width, height))
    box = (-border, -border, width + border, height + border)
    picture = Image.fromarray(view.rgba).crop(box)
    return replace(view, rgba=np.array(picture), camera=view.camera.cropped(box, *picture.size))


def differing(before: np.ndarray, after: np.ndarray, blur: float = 1.0, least: float = 4.0) -> np.ndarray:
    """(H, W) where two opaque pictures differ by more than resizing or compression explains."""
    old, new = (ndimage.gaussian_filter(each[..., :3].astype(np.float32), (blur, blur, 0)) for each in (before, after))
    return np.abs(new - old).max(axis=-1) > least + 0.2 * contrast(old, blur)


def contrast(rgb: np.ndarray, blur: float = 1.0) -> np.ndarray:
    """(H, W) the range of the colours about each pixel."""
    side = 2 * round(2 * blur) + 1
    return ndimage.morphological_gradient(rgb[..., :3], (side, side, 1)).max(axis=-1)
