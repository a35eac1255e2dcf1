"""A picture as another camera at the same place would have taken it."""

import numpy as np
from PIL import Image

from dcpp.geometry.camera import Camera
from dcpp.geometry.view import View


def reshot(view: View, camera: Camera) -> np.ndarray:
    """(H, W, 4): turning and zooming a camera moves its pixels by a homography, whatever their depth."""
    shrink = view.camera.fx / camera.fx
    coarser, finer = max(1, int(shrink / 2 + 1e-3)), 2 if shrink > 1.2 else 1  # so that no pixel is skipped
    picture = Image.fromarray(view.rgba).convert("RGBa").reduce(coarser)
    large = camera.resized(finer * camera.width, finer * camera.height)
    matrix = np.diag([1 / coarser, 1 / coarser, 1]) @ view.camera.world_to_pixel[:, :3] @ large.pixel_to_world
    terms = (matrix / matrix[2, 2]).ravel()[:8].tolist()
    moved = picture.transform((large.width, large.height), Image.Transform.PERSPECTIVE, terms, Image.Resampling.BICUBIC)
    return np.array(moved.reduce(finer).convert("RGBA"))
