"""Telling an object from a plain backdrop, from its soft shadow and from the noise of compression.

Colour alone cannot: a shadow and a white sleeve are both a little darker than white. Their edges differ, since an
object ends in a step and a shadow fades away.
"""

import numpy as np
from scipy import ndimage

from dcpp.geometry.outline import spread
from dcpp.inputs.backdrop import Backdrop
from dcpp.inputs.guides import guide_lines

STRONG = 50.0  # a difference, of 255, that no noise reaches
_DEEPEST_SHADOW = 0.25  # of the backdrop's brightness
_BLOCK = 8  # how far JPEG's ringing spreads, in pixels


def key(rgb: np.ndarray, behind: np.ndarray, backdrop: Backdrop) -> tuple[np.ndarray, np.ndarray]:
    """The object (H, W) in ``rgb`` (H, W, 3) before the backdrop's colours ``behind``, and those with its shadow."""
    difference = rgb - behind
    distance = largest_channel(np.abs(difference))
    smooth = ndimage.gaussian_filter(difference, (0.8, 0.8, 0), truncate=2.5)
    noise = _noise(distance, backdrop.noise)
    marked = ((largest_channel(np.abs(smooth)) > noise) & (distance > noise / 2)) | (distance > STRONG)
    # Ripples beside a dark line make it look thick where it meets the object, so dark lines are also sought alone.
    dark = guide_lines(distance > STRONG)
    marked &= ~(guide_lines(marked) | dark | (ndimage.maximum_filter(dark, 5) & (distance <= STRONG)))
    steps, ramps = _edge_kinds(marked, distance, noise)
    clear = _backdrop_regions(~marked, steps, ramps, distance <= 0.6 * noise, backdrop)
    shadow = _shadow(behind + smooth, behind, ~clear, steps, ramps, noise)
    if shadow.any():
        behind = spread(np.where(shadow[..., None], behind + smooth, behind), shadow | clear)
        distance = largest_channel(np.abs(rgb - behind))
        alike = distance < np.maximum(noise / 2 + 8, 0.3 * ndimage.maximum_filter(distance, 3))
        shadow = ndimage.binary_dilation(shadow, iterations=5, mask=alike & ~clear)
        clear |= ndimage.binary_propagation(shadow, mask=shadow | ~marked)
    return ~clear, behind


def largest_channel(values: np.ndarray) -> np.ndarray:
    """(...) from (..., 3); several times quicker than a reduction over so short an axis."""
    return np.maximum(np.maximum(values[..., 0], values[..., 1]), values[..., 2])


def _noise(distance: np.ndarray, on_border: float) -> np.ndarray:
    """(H, W): the least difference that counts. Compression adds to it beside strong edges, as ripples there show."""
    strong = distance > STRONG
    beside = ndimage.maximum_filter(strong, 11) & ~ndimage.binary_fill_holes(ndimage.maximum_filter(strong, 5))
    ripples = np.abs(distance - ndimage.uniform_filter(distance, 3))[beside]
    ringing = np.clip(9 * (np.quantile(ripples, 0.6) - 0.3), 0, 16) if ripples.size else 0.0
    near, wider = (ndimage.maximum_filter(strong, 2 * blocks * _BLOCK + 1) for blocks in (1, 2))
    return (2.0 + 1.2 * on_border + ringing * (0.4 * near + 0.6 * wider)).astype(np.float32)


def _edge_kinds(marked: np.ndarray, distance: np.ndarray, noise: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pixels round ``marked`` (H, W), divided into those before a step and those before a ramp."""
    rim = ndimage.maximum_filter(marked, 3) & ~marked
    close, far = (ndimage.maximum_filter(distance, size) for size in (7, 19))
    ramp = (close < STRONG) & (close < 0.62 * far) & (close < noise + 0.45 * (far - noise))
    level = ndimage.uniform_filter(distance, 3)
    creeping = ndimage.maximum_filter(level, 5) - ndimage.minimum_filter(level, 5) < 0.5 * noise + 1.5
    return rim & ~(ramp | creeping), rim & (ramp | creeping)


def _backdrop_regions(
    unmarked: np.ndarray, steps: np.ndarray, ramps: np.ndarray, exact: np.ndarray, backdrop: Backdrop
) -> np.ndarray:
    """Of what has the backdrop's colour, all that reaches the border, and holes, but no highlights or paint.

    A hole has sharp edges, is mostly ``exact`` in colour, and is not small against the wall round it.
    """
    labels, count = ndimage.label(np.pad(unmarked, 1, constant_values=True))
    labels = labels[1:-1, 1:-1]
    outside = labels == 1
    if count == 1 or not outside.any():
        return outside
    if np.ptp(backdrop.colour) > 60:  # a colour chosen because the object lacks it
        return unmarked
    areas = np.bincount(labels.ravel(), minlength=count + 1)
    sharp, soft = (np.bincount(labels[kind], minlength=count + 1) for kind in (steps, ramps))
    true_to_colour = np.bincount(labels[exact], minlength=count + 1)
    walls = np.full(count + 1, np.inf)
    enclosed = labels > 1
    np.minimum.at(walls, labels[enclosed], ndimage.distance_transform_edt(~outside)[enclosed])
    holes = (areas >= 9) & (sharp >= 0.5 * soft) & (true_to_colour >= 0.4 * areas) & (np.sqrt(areas) >= 0.45 * walls)
    return outside | (holes[labels] & enclosed)


def _shadow(
    rgb: np.ndarray, behind: np.ndarray, marked: np.ndarray, steps: np.ndarray, ramps: np.ndarray, noise: np.ndarray
) -> np.ndarray:
    """(H, W): smooth darkenings of the backdrop that meet it more by ramps than by steps."""
    brightness, full = rgb.sum(axis=-1), behind.sum(axis=-1)
    if not ramps.any() or full.min() < 180:  # on a dark backdrop, what fades away is the object's own dark side
        return np.zeros_like(marked)
    share = brightness / full
    tint = largest_channel(np.abs(rgb - share[..., None] * behind))
    bend = largest_channel(np.abs(rgb - ndimage.gaussian_filter(rgb, (1.8, 1.8, 0), truncate=2.5)))
    edges = ndimage.maximum_filter(bend > 1.0 + 0.12 * noise + (full - brightness).clip(0) / 250, 3)
    dull = marked & (share > _DEEPEST_SHADOW) & (share < 1.01) & (tint < 3 + 0.5 * noise + (full - brightness) / 40)
    labels, count = ndimage.label(dull & ~edges)
    reach = np.where(labels > 0, labels, ndimage.maximum_filter(labels, 3))
    further = np.where(reach > 0, reach, ndimage.maximum_filter(reach, 9))
    soft = np.bincount(reach[ramps & ~marked], minlength=count + 1)
    sharp = np.bincount(further[steps & ~marked], minlength=count + 1)
    return (soft > sharp)[labels] & (labels > 0)
