"""From any field that changes sign at a surface to the distance from that surface."""

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from dcpp.geometry.grid import Grid


def crossings(inside: Tensor) -> Tensor:
    """(X, Y, Z) the nodes that have a neighbour on the other side of the surface."""
    near = torch.zeros_like(inside)
    for axis, count in enumerate(inside.shape):
        differs = inside.narrow(axis, 0, count - 1) != inside.narrow(axis, 1, count - 1)
        near.narrow(axis, 0, count - 1).logical_or_(differs)
        near.narrow(axis, 1, count - 1).logical_or_(differs)
    return near


def nearest_of(chosen: Tensor) -> Tensor:
    """(X * Y * Z,) for every node, the nearest of the ``chosen`` (X, Y, Z), as its number among them."""
    nodes = ndimage.distance_transform_edt(~chosen.cpu().numpy(), return_distances=False, return_indices=True)
    flat = torch.from_numpy(np.ravel_multi_index(tuple(nodes), chosen.shape)).to(chosen.device).flatten()
    return (chosen.flatten().cumsum(0) - 1)[flat]


def redistanced(field: Grid) -> tuple[Grid, Grid]:
    """The signed distance to where ``field`` is zero, and the field's steepness at the nearest such place.

    Nodes next to the surface divide their value by the steepness. The others measure to a disc of one step's radius
    that lies in the surface, under the nearest of those.
    """
    values = field.values
    near = crossings(values < 0)
    points = field.points(near)
    slopes = field.gradient(points, reach=0.5)
    steepness = slopes.norm(dim=1)
    for axis in torch.eye(3, device=values.device):  # across a thin part the central slope vanishes
        for way in (-1, 1):
            rise = (field(points + way * field.step * axis) - values[near]) * -values[near].sign()
            steepness = torch.maximum(steepness, rise / field.step)
    gaps = values[near] / steepness.clamp_min(1e-12)
    normals = torch.nn.functional.normalize(slopes, dim=1)
    feet = points - gaps[:, None] * normals

    nearest = nearest_of(near)
    away = field.points() - feet.index_select(0, nearest)
    above = (away * normals.index_select(0, nearest)).sum(dim=1)
    aside = ((away.square().sum(dim=1) - above**2).clamp_min(0).sqrt() - field.step).clamp_min(0)
    distance = above.hypot(aside).view(field.shape).copysign(values)
    distance[near] = gaps
    return field.holding(distance), field.holding(steepness[nearest].view(field.shape))
