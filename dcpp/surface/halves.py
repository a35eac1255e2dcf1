"""Whether pictures of an object's front and back show that its left and right are alike."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import ndimage

SIDE = 96  # pixels, at which the two halves of a picture are compared
SHADING = 5.0  # pixels: broader changes of colour are taken for light from one side
PLAIN = 0.003  # the variance of colour below which an object has no pattern to speak of
MOST_PATTERN = 0.22  # by which the halves may differ
# The same for outlines, by the degrees that the object spans. Only in perspective can a mirror image cut anything off.
SPANS, MOST_OUTLINE = (5, 30), (0.1, 0.04)
BUSIER = 3  # times the pattern that the side may have. A plain front proves nothing of a printed side
# A mark: more than so many pixels, whose colour is so far from all that the other half has within so many pixels.
MARK_AREA, MARK_CONTRAST, MARK_REACH = 12, 0.4, 8
SHADE = 0.6  # the share of the light that one half may get


def shapes_alike(facing: Sequence[np.ndarray], span: float) -> bool:
    """The pictures are (SIDE, SIDE, 4) uint8, centred on an object that spans ``span`` degrees."""
    return bool(np.mean([_odd_outline(picture[..., 3]) for picture in facing]) <= np.interp(span, SPANS, MOST_OUTLINE))


def colours_alike(facing: Sequence[np.ndarray], side: np.ndarray) -> bool:
    """The same pictures, and one like them of the side."""
    pictures = [picture / np.float32(255) for picture in facing]
    return bool(
        np.mean([_odd_pattern(picture) for picture in pictures]) <= MOST_PATTERN
        and _busyness(side / np.float32(255)) <= BUSIER * (max(map(_busyness, pictures)) + PLAIN)
        and all(_largest_mark(picture) <= MARK_AREA for picture in pictures)
    )


def _odd_outline(alpha: np.ndarray) -> float:
    """1 minus the overlap of an outline with its mirror image."""
    return float(1 - np.minimum(alpha, alpha[:, ::-1]).sum() / (np.maximum(alpha, alpha[:, ::-1]).sum() + 1e-6))


def _odd_pattern(picture: np.ndarray) -> float:
    """The share of a picture's pattern that its mirror image lacks. Chance gives 0.5."""
    both = np.minimum(picture[..., 3:], picture[:, ::-1, 3:])
    pattern = _pattern(picture, both)
    return _variance((pattern - pattern[:, ::-1]) / 2, both) / (_variance(pattern, both) + PLAIN)


def _busyness(picture: np.ndarray) -> float:
    return _variance(_pattern(picture, picture[..., 3:]), picture[..., 3:])


def _pattern(picture: np.ndarray, where: np.ndarray) -> np.ndarray:
    """(SIDE, SIDE, 3) the colours less their broad shading."""
    sums = np.concatenate([picture[..., :3] * where, where + 1e-6], axis=2)
    fine, broad = (ndimage.gaussian_filter(sums, (sigma, sigma, 0)) for sigma in (0.7, SHADING))
    return fine[..., :3] / fine[..., 3:] - broad[..., :3] / broad[..., 3:]


def _variance(pattern: np.ndarray, where: np.ndarray) -> float:
    return float((pattern**2 * where).sum() / (where + 1e-6).sum())


def _largest_mark(picture: np.ndarray) -> int:
    """The pixels of the largest patch whose colour the other half lacks thereabouts, in any light."""
    solid = picture[..., 3] > 0.5
    colours = (picture[..., :3] + 0.05) * solid[..., None]
    mirrored = np.pad(colours[:, ::-1], [(MARK_REACH,) * 2] * 2 + [(0, 0)])
    around = sliding_window_view(mirrored, (2 * MARK_REACH + 1,) * 2, axis=(0, 1))[solid]
    own, around = colours[solid], around.reshape(len(around), 3, (2 * MARK_REACH + 1) ** 2)
    products, squares = np.einsum("nc,nck->nk", own, around), np.einsum("nck,nck->nk", around, around)
    gains = (products / (squares + 1e-9)).clip(SHADE, 1 / SHADE)
    gaps = (own**2).sum(axis=1) + (gains * (gains * squares - 2 * products)).min(axis=1, where=squares > 0, initial=9)
    unmatched = np.zeros_like(solid)
    unmatched[solid] = gaps > MARK_CONTRAST**2
    return int(np.bincount(ndimage.label(unmatched)[0].ravel())[1:].max(initial=0))
