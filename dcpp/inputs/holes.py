"""Paint of the backdrop's colour looks like a hole, but a hole is also seen from the other side."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image

from dcpp.geometry.camera import Camera
from dcpp.inputs.cutout import Cutout, bounds_of
from dcpp.inputs.pictures import border_of

_OPPOSITE = -0.985  # the cosine between lines of sight, 10 degrees from one line
_COVERED = 0.98  # of a hole, by the opposite outline


def without_false_holes(cutouts: Sequence[Cutout], cameras: Sequence[Camera]) -> list[Cutout]:
    """Closes the holes of keyed cut-outs through which the opposite view does not see."""
    mended = list(cutouts)
    for index, at in enumerate(cameras):
        for other, there in zip(cutouts, cameras, strict=True):
            if at.forward @ there.forward < _OPPOSITE and mended[index].backdrop is not None:
                mended[index] = _closed(mended[index], other)
    return mended


def _closed(cutout: Cutout, opposite: Cutout) -> Cutout:
    """The two outlines are matched by their boxes, which an object that the frame cuts off does not have."""
    from scipy import ndimage

    solid = cutout.solid
    labels, count = ndimage.label(np.pad(~solid, 1, constant_values=True))
    if count == 1 or border_of(solid).any() or border_of(opposite.solid).any():
        return cutout
    labels = labels[1:-1, 1:-1]
    left, top, right, bottom = bounds_of(solid)
    behind = Image.fromarray(opposite.solid).crop(bounds_of(opposite.solid)).resize((right - left, bottom - top))
    covered = np.bincount(labels[top:bottom, left:right][np.asarray(behind)[:, ::-1]], minlength=count + 1)
    painted = (covered >= _COVERED * np.bincount(labels.ravel(), minlength=count + 1))[labels] & (labels > 1)
    painted = ndimage.maximum_filter(painted, 3)
    rgba = cutout.rgba.copy()
    alpha = rgba[painted, 3:] / 255
    rgba[painted, :3] = (alpha * rgba[painted, :3] + (1 - alpha) * cutout.backdrop).round()
    rgba[painted, 3] = 255
    return replace(cutout, rgba=rgba)
