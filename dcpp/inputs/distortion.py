"""Undoing lens distortion, so that a picture fits a pinhole camera."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image
from scipy import ndimage

from dcpp.geometry.view import View
from dcpp.inputs.pictures import to_rgba


def undistorted(view: View, coefficients: Sequence[float]) -> View:
    """By Brown's model in OpenCV's axes: ``coefficients`` are the radial k1 to k4, then the tangential p1 and p2."""
    *radial, p1, p2 = coefficients
    camera = view.camera
    pixels = camera.pixels()
    x, y = (pixels[..., 0] - camera.cx) / camera.fx, (pixels[..., 1] - camera.cy) / camera.fy
    r2 = x * x + y * y
    gain = 1 + sum(k * r2 ** (power + 1) for power, k in enumerate(radial) if k)
    columns = (x * gain + 2 * p1 * x * y + p2 * (r2 + 2 * x * x)) * camera.fx + camera.cx - 0.5
    rows = (y * gain + 2 * p2 * x * y + p1 * (r2 + 2 * y * y)) * camera.fy + camera.cy - 0.5
    bands = [
        Image.fromarray(ndimage.map_coordinates(np.asarray(band), [rows, columns], order=1, mode="nearest"))
        for band in Image.fromarray(view.rgba).convert("RGBa").split()
    ]
    return replace(view, rgba=to_rgba(Image.merge("RGBa", bands)))
