"""Soft, clean edges for an object on a plain backdrop."""

import math

import numpy as np
from PIL import Image
from scipy import ndimage

from dcpp.inputs.backdrop import Backdrop
from dcpp.inputs.cutout import reduced
from dcpp.inputs.keying import STRONG, key, largest_channel

_KEY_SIDE = 768  # what is object is decided at this size, and only the edge at full size
_NEIGHBOURS = np.mgrid[-2:3, -2:3].reshape(2, -1)


def matted(picture: Image.Image, backdrop: Backdrop, part: tuple[float, ...]) -> Image.Image:
    """RGBA from RGB. ``part`` is where ``picture`` lies in the backdrop's picture, in fractions of its sides."""
    small = reduced(picture, math.sqrt(picture.width * picture.height) / _KEY_SIDE)
    rough, shaded = key(np.asarray(small, dtype=np.float32), backdrop.colours(part, small.size), backdrop)
    rgb = np.asarray(picture)
    behind = np.asarray(
        Image.fromarray(shaded.round().clip(0, 255).astype(np.uint8)).resize(picture.size, Image.Resampling.BILINEAR)
    )
    distance = largest_channel(np.maximum(rgb, behind) - np.minimum(rgb, behind))
    solid = _without_smudges(_outline(rough, distance, 2 + backdrop.noise), distance)
    rgba = np.dstack([rgb, solid * np.uint8(255)])
    edge = np.nonzero(ndimage.maximum_filter(solid, 3) & ~ndimage.minimum_filter(solid, 3))
    rgba[edge] = _unmixed(rgb, behind, distance * solid, edge, solid[edge])
    return Image.fromarray(rgba)


def _outline(rough: np.ndarray, distance: np.ndarray, noise: float) -> np.ndarray:
    """(H, W): the backdrop advances into the rim of ``rough`` until it meets half the contrast that lies ahead."""

    def enlarged(mask: np.ndarray) -> np.ndarray:
        return np.asarray(Image.fromarray(mask).resize(distance.shape[::-1], Image.Resampling.NEAREST))

    core, covered = enlarged(ndimage.minimum_filter(rough, 7)), enlarged(rough)
    faint = distance < np.maximum(ndimage.maximum_filter(distance, 5) // 2, math.ceil(noise))
    return ~ndimage.binary_propagation(~covered, mask=~covered | (faint & ~core))


def _without_smudges(marked: np.ndarray, distance: np.ndarray) -> np.ndarray:
    """``marked`` without the loose regions that are both small and faint."""
    labels, count = ndimage.label(marked)
    strong = np.bincount(labels[distance > STRONG], minlength=count + 1)
    return marked & ((strong > 0) | (np.bincount(labels[marked], minlength=count + 1) > 0.02 * marked.sum()))[labels]


def _unmixed(
    rgb: np.ndarray, behind: np.ndarray, distance: np.ndarray, edge: tuple[np.ndarray, ...], inside: np.ndarray
) -> np.ndarray:
    """(N, 4) for the pixels of ``edge``, each taken as a blend of the backdrop and the strongest colour near it."""
    rows, columns = ((edge[axis][:, None] + _NEIGHBOURS[axis]).clip(0, rgb.shape[axis] - 1) for axis in (0, 1))
    strongest = np.arange(len(rows)), distance[rows, columns].argmax(axis=1)
    back = behind[edge].astype(np.float32)
    seen, pure = rgb[edge] - back, rgb[rows[strongest], columns[strongest]] - back
    alpha = (seen * pure).sum(axis=1) / np.maximum((pure * pure).sum(axis=1), 1)
    alpha = ((alpha - 0.08) / 0.84).clip(np.where(inside, 0.51, 0), np.where(inside, 1, 0.49))[:, None]
    colour = back + np.where(inside[:, None], seen + (1 - alpha) * pure, pure)
    return np.hstack([colour, 255 * alpha]).round().clip(0, 255).astype(np.uint8)
