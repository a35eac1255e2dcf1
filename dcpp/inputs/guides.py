"""The ruled lines of a model sheet."""

import numpy as np
from scipy import ndimage

from dcpp.inputs.cutout import bounds_of

_THICKEST = 0.005  # of the picture's longer side
_OVERHANG = 0.01


def guide_lines(mask: np.ndarray) -> np.ndarray:
    """(H, W): the free stretches of thin level or upright lines that run past all the rest of ``mask`` at both ends."""
    thickness = max(3, round(_THICKEST * max(mask.shape)))
    lines = np.zeros_like(mask)
    if max(mask.mean(axis=0).max(), mask.mean(axis=1).max()) < 0.4:
        return lines
    body = ndimage.maximum_filter(ndimage.minimum_filter(mask, thickness + 1 | 1, mode="constant"), thickness + 1 | 1)
    if not body.any():
        return lines
    left, top, right, bottom = bounds_of(body)
    overhang = max(2, round(_OVERHANG * max(mask.shape)))
    for drawn, found, start, stop in ((mask, lines, left, right), (mask.T, lines.T, top, bottom)):
        if start < overhang and stop > drawn.shape[1] - overhang:
            continue
        ruled = drawn[:, max(0, start - overhang) : stop + overhang].mean(axis=1) > 0.995
        for (rows,) in ndimage.find_objects(ndimage.label(ruled)[0]):
            if rows.stop - rows.start <= thickness:
                beside = np.pad(drawn, ((2, 2), (0, 0)))[[rows.start, rows.stop + 3]]
                crossed = np.zeros_like(drawn[max(0, rows.start - 1) : rows.stop + 1])
                crossed[:] = beside.all(axis=0)
                crossed[0] |= beside[0] & (rows.start > 0)
                crossed[-1] |= beside[1] & (rows.stop < len(drawn))
                found[max(0, rows.start - 1) : rows.stop + 1] |= ~crossed
    # Where two lines cross, each takes the other for the object.
    return mask & (lines | (ndimage.binary_dilation(lines, iterations=thickness) & _small(mask & ~lines, thickness)))


def _small(mask: np.ndarray, side: int) -> np.ndarray:
    labels, _ = ndimage.label(mask)
    return (np.bincount(labels.ravel()) <= (side + 2) ** 2)[labels]
