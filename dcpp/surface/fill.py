"""Colour for what no view saw: the smoothest continuation, along the surface, of what they did see."""

import numpy as np
import torch
from scipy import ndimage, sparse
from scipy.sparse.linalg import cg
from torch import Tensor

from dcpp.geometry.grid import Grid
from dcpp.geometry.lattice import laplacian
from dcpp.surface.redistance import nearest_of

SPACINGS = (1.25, 2.5)  # of the fill's grid, in steps of the distance's
REACH = 6  # cells, beyond which a colour fades to the one that is usual at that height
STOREY = 10  # cells of height that share a usual colour
SMOOTHNESS = 0.1  # against 1 for a well-seen cell


def harmonic_fill(distance: Grid, points: Tensor, colours: Tensor, areas: Tensor, detail: float) -> Grid:
    """A colour (3, X, Y, Z) for every place, from ``points`` (N, 3) that stand for ``areas`` (N,) of the surface.

    ``colours`` (4, N) are premultiplied. Colour spreads only through the nodes next to the surface, and so does not
    pass through the object or jump a gap. The grid is fine enough for a ``detail`` of that size.
    """
    grid = distance.resampled(float(np.clip(detail / distance.step, *SPACINGS)) * distance.step)
    sums = grid.splat(points, colours * (areas / grid.step**2))
    shell = (grid.values.abs() < 0.9 * grid.step) | (sums[3] > 0)
    cells = shell.cpu().numpy()
    *seen, weights = sums[:, shell].double().cpu().numpy()
    unseen_for = ndimage.distance_transform_edt((sums[3] < 0.02).cpu().numpy())[cells]
    fading = 1e-7 + SMOOTHNESS / REACH**2 * (unseen_for / REACH - 1).clip(0, 2)
    system = sparse.diags_array(weights + fading) + SMOOTHNESS * laplacian(cells, free=True)
    scaling, levels = sparse.diags_array(1 / system.diagonal()), cells.nonzero()[1]
    channels = []
    for channel in seen:
        usual = _usual_by_level(channel, weights, levels)
        channels.append(cg(system, channel + fading * usual, usual, rtol=2e-4, maxiter=200, M=scaling)[0])
    values = torch.from_numpy(np.stack(channels)).to(points)
    return grid.holding(values[:, nearest_of(shell)].view(3, *grid.shape))


def _usual_by_level(sums: np.ndarray, weights: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """(N,) for each node, the median value of the well-seen nodes at about its height."""
    good = weights > 0.1 * weights.max()
    if not good.any():
        return np.full_like(sums, 0.5)
    storeys = levels[good] // STOREY
    medians = ndimage.median(sums[good] / weights[good], storeys, np.unique(storeys))
    return np.interp(levels, (np.unique(storeys) + 0.5) * STOREY, medians)
