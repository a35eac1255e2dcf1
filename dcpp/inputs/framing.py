"""Pictures in square frames, as the output folder holds them."""

from dataclasses import replace

import numpy as np
from PIL import Image

from dcpp.geometry.view import View
from dcpp.inputs.cutout import SOLID


def squared(view: View) -> View:
    """The view padded to a square, but never on a side where the object runs out of the picture.

    If it runs out on both of the sides that would be padded, the picture is stretched instead.
    """
    picture, side = Image.fromarray(view.rgba), max(view.rgba.shape[:2])
    spare, wide = side - min(picture.size), picture.width > picture.height
    if spare == 0:
        return view
    lines = view.rgba[..., 3] if wide else view.rgba[..., 3].T
    first, last = lines[0].max() >= SOLID, lines[-1].max() >= SOLID
    if first and last:
        rgba = np.array(picture.resize((side, side), Image.Resampling.BILINEAR))
        return replace(view, rgba=rgba, camera=view.camera.resized(side, side))
    before = 0 if first else spare if last else spare // 2
    box = (0, -before, side, side - before) if wide else (-before, 0, side - before, side)
    return replace(view, rgba=np.array(picture.crop(box)), camera=view.camera.cropped(box, side, side))
