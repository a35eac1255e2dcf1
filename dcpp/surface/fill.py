"""Colour for what no view saw: a continuation, along the surface, of what they did see."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from scipy import ndimage, sparse
from scipy.sparse.linalg import cg
from torch import Tensor

from dcpp.geometry.grid import Grid
from dcpp.geometry.lattice import laplacian
from dcpp.geometry.placement import beside
from dcpp.surface.paints import Paints
from dcpp.surface.redistance import nearest_of

SPACINGS = (1.25, 2.5)  # of the fill's grid, in steps of the distance's
REACH = 6  # cells, beyond which a colour fades to the one that is usual at that height
STOREY = 10  # cells of height that share a usual colour
SMOOTHNESS = 0.1  # against 1 for a well-seen cell
ACROSS = 0.35  # how well colour spreads across all lines of sight, against 1 on average
GUESSES_FROM = 4  # of its own pixels: nearer to what an input saw, an invented view only blurs that


@dataclass(frozen=True, eq=False)
class Samples:
    """One view's colours on the surface."""

    points: Tensor  # (N, 3)
    colours: Tensor  # (N, 3)
    areas: Tensor  # (N,) of the surface, for which they can be relied on
    pixel: float  # the width of the view's pixels
    forward: np.ndarray  # (3,) its line of sight


@dataclass(frozen=True, eq=False)
class Fill:
    """Shades of one paint blend smoothly. Unlike paints meet at an edge, for their mixture would be a smear."""

    grid: Grid  # (3 + K, X, Y, Z): the smoothest colour, and the share of each paint in it
    paints: Paints

    @classmethod
    def of(cls, distance: Grid, real: Sequence[Samples], invented: Sequence[Samples], settled: bool) -> Fill:
        """Colour spreads only through the nodes next to the surface, so not through the object or across a gap.

        If the ``invented`` views are ``settled``, they count right up to what the ``real`` ones saw.
        """
        widths = [each.pixel for each in invented]
        grid = distance.resampled(spacing(distance, widths))
        paints = Paints.of(torch.cat([each.colours for each in real]), torch.cat([each.areas for each in real]))
        sums = _gathered(grid, real, paints)
        if invented:
            more = _gathered(grid, invented, paints)
            more[3:-1] = 0  # their colours are no mixtures of paints, and would break into blotches if taken for such
            if not settled:
                pixels = beside(sums, _unseen_for(sums[-1]) * grid.step / min(widths))
                more *= (pixels / GUESSES_FROM - 1).clamp(0, 1)
            sums += more
        shell = (grid.values.abs() < 0.9 * grid.step) | (sums[-1] > 0)
        cells = shell.cpu().numpy()
        *seen, weights = sums[:, shell].double().cpu().numpy()
        fading = 1e-7 + SMOOTHNESS / REACH**2 * (_unseen_for(sums[-1])[cells] / REACH - 1).clip(0, 2)
        # A stripe that runs round the object leaves a view along its line of sight, and should go on that way.
        along = np.square([each.forward for each in real]).mean(axis=0)
        system = sparse.diags_array(weights + fading) + SMOOTHNESS * laplacian(cells, True, ACROSS + 2 * along)
        scaling, levels = sparse.diags_array(1 / system.diagonal()), cells.nonzero()[1]
        usual = np.stack([_usual_by_level(channel, weights, levels) for channel in seen[:3]])
        usual = np.concatenate([usual, paints.shares(beside(sums, usual.T)).T.cpu().numpy()])
        channels = [
            cg(system, channel + fading * start, start, rtol=2e-4, maxiter=200, M=scaling)[0]
            for channel, start in zip(seen, usual, strict=True)
        ]
        values = beside(sums, np.stack(channels))
        return cls(grid.holding(values[:, nearest_of(shell)].view(-1, *grid.shape)), paints)

    def __call__(self, points: Tensor) -> Tensor:
        """(N, 3) the colours at ``points`` (N, 3)."""
        values = self.grid(points)
        return self.paints.unmixed(values[:, :3], values[:, 3:])


def spacing(distance: Grid, pixels: Sequence[float]) -> float:
    """The step of a fill's grid, for invented views whose ``pixels`` are that wide."""
    return float(np.clip(min(pixels, default=math.inf) / distance.step, *SPACINGS)) * distance.step


def _gathered(grid: Grid, views: Sequence[Samples], paints: Paints) -> Tensor:
    """(3 + K + 1, X, Y, Z) the sums in each cell of colours, paints' shares and ones, each times its area in cells."""
    points, colours, areas = (
        torch.cat(parts) for parts in zip(*((v.points, v.colours, v.areas) for v in views), strict=True)
    )
    values = torch.column_stack([colours, paints.shares(colours), torch.ones_like(areas)])
    return grid.splat(points, values.T * (areas / grid.step**2))


def _unseen_for(weights: Tensor) -> np.ndarray:
    """(X, Y, Z) the cells to the nearest one that was seen."""
    return np.asarray(ndimage.distance_transform_edt((weights < 0.02).cpu().numpy()))


def _usual_by_level(sums: np.ndarray, weights: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """(N,) for each node, the median value of the well-seen nodes at about its height."""
    good = weights > 0.1 * weights.max()
    if not good.any():
        return np.full_like(sums, 0.5)
    storeys = levels[good] // STOREY
    medians = ndimage.median(sums[good] / weights[good], storeys, np.unique(storeys))
    return np.interp(levels, (np.unique(storeys) + 0.5) * STOREY, medians)
