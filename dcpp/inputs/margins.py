"""Telling a tight crop from an object that the frame cuts off, and giving cut-outs the margin that says which."""

from collections.abc import Sequence

import numpy as np

from dcpp.inputs.cutout import BOTTOM, LEFT, RIGHT, TOP, Cutout, bounds_of, extent_of

_MARGIN = 0.04  # of the object's longer side


def with_margins(cutouts: Sequence[Cutout]) -> list[Cutout]:
    """Each cropped to its object, with a transparent margin on every side but those where it goes on."""
    cuts = [_cut_sides(cutout) for cutout in cutouts]
    # What no picture shows beyond, such as a flat base on the bottom edge of them all, is where the object ends.
    ends = frozenset.intersection(*cuts) & ({TOP, BOTTOM} if len(cuts) > 1 else {LEFT, TOP, RIGHT, BOTTOM})
    return [_with_margin(cutout, cut - ends) for cutout, cut in zip(cutouts, cuts, strict=True)]


def _cut_sides(cutout: Cutout) -> frozenset[int]:
    """The sides at which the object runs into the frame without narrowing, in a picture not cropped to fit it."""
    solid = cutout.solid
    bounds = bounds_of(solid)
    placed = cutout.in_picture(np.reshape(bounds, (2, 2)))
    gaps = np.concatenate([placed[0], cutout.picture_size - placed[1]])
    snug = gaps <= 0.015 * np.ptp(placed, axis=0).max()
    depth = max(2, round(0.015 * extent_of(bounds)))
    cut = set()
    for side, lines in enumerate([solid.T, solid, solid.T[::-1], solid[::-1]]):
        at_edge, further_in = lines[0].sum(), lines[min(depth, len(lines) - 1)].sum()
        if gaps[side] < 0.5 and not snug[(side + 2) % 4] and at_edge >= max(2, 0.45 * further_in):
            cut.add(side)
    return frozenset(cut)


def _with_margin(cutout: Cutout, cut_sides: frozenset[int]) -> Cutout:
    bounds = bounds_of(cutout.solid)
    margin = max(2, round(_MARGIN * extent_of(bounds)))
    left, top, right, bottom = (
        edge + (0 if side in cut_sides else margin) * (-1 if side in (LEFT, TOP) else 1)
        for side, edge in enumerate(bounds)
    )
    return cutout.cropped((left, top, right, bottom))
