"""Loose pieces that are too small to be part of the object. Neither the views nor the mesh show them."""

import numpy as np
import torch
from scipy import ndimage

from dcpp.geometry.grid import Grid

CRUMB = 0.03  # a loose piece goes if it holds less than a cube of this side, as a share of the object's longest side
TOUCHING = np.ones((3, 3, 3), bool)


def least_volume(longest_side: float, largest_piece: float) -> float:
    return min((CRUMB * longest_side) ** 3, largest_piece / 10)


def swept(distance: Grid) -> Grid:
    """The signed distance without its crumbs."""
    pieces, count = ndimage.label((distance.values < 0).cpu().numpy(), TOUCHING)
    if count < 2:
        return distance
    boxes, values = ndimage.find_objects(pieces), distance.values.clone()
    volumes = [int((pieces[box] == number).sum()) for number, box in enumerate(boxes, 1)]
    ends = np.array([[(side.start, side.stop) for side in box] for box in boxes])
    least = least_volume(np.ptp(ends, axis=(0, 2)).max(), max(volumes))
    for index in np.flatnonzero(np.less(volumes, least)):
        box = tuple(slice(max(side.start - 1, 0), side.stop + 1) for side in boxes[index])
        crumb = torch.from_numpy(ndimage.binary_dilation(pieces[box] == index + 1, TOUCHING)).to(values.device)
        values[box] = torch.where(crumb, distance.step, values[box])
    return distance.holding(values)
