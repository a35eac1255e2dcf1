"""Colour for what no view saw: the smoothest continuation, along the surface, of what they did see."""

import numpy as np
import torch
from scipy import sparse
from scipy.sparse.linalg import cg
from torch import Tensor

from dcpp.geometry.grid import Grid
from dcpp.geometry.lattice import laplacian
from dcpp.surface.redistance import nearest_of

SPACING = 2.5  # of the fill's grid, in steps of the distance's
SMOOTHNESS = 0.25  # against 1 for a well-seen cell


def harmonic_fill(distance: Grid, points: Tensor, colours: Tensor, areas: Tensor) -> Grid:
    """A colour (3, X, Y, Z) for every place, from ``points`` (N, 3) that stand for ``areas`` (N,) of the surface.

    ``colours`` (4, N) are premultiplied. Colour spreads only through the nodes next to the surface, and so does not
    pass through the object or jump a gap.
    """
    grid = distance.resampled(SPACING * distance.step)
    sums = grid.splat(points, colours * (areas / grid.step**2))
    shell = (grid.values.abs() < 0.9 * grid.step) | (sums[3] > 0)
    *seen, weights = sums[:, shell].double().cpu().numpy()
    system = sparse.diags_array(weights + 1e-7) + SMOOTHNESS * laplacian(shell.cpu().numpy(), free=True)
    scaling = sparse.diags_array(1 / system.diagonal())
    channels = []
    for channel in seen:
        mean = channel.sum() / max(weights.sum(), 1e-12)
        channels.append(mean + cg(system, channel - mean * weights, rtol=1e-3, maxiter=200, M=scaling)[0])
    values = torch.from_numpy(np.stack(channels)).to(points)
    return grid.holding(values[:, nearest_of(shell)].view(3, *grid.shape))
