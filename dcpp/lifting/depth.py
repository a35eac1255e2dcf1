"""The depth lifter: from posed views to the odds that each point of space is inside the object."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from dcpp.errors import InputError
from dcpp.geometry.camera import spread_out
from dcpp.geometry.grid import Grid, blur
from dcpp.geometry.placement import beside
from dcpp.geometry.view import View
from dcpp.lifting.network import DepthNetwork
from dcpp.lifting.thin import keep_thin_parts
from dcpp.lifting.tiles import ALPHA, SIZE, Batch, Tile, TileSet

MOST_VIEWS = 8  # further ones serve the fit and the colours
VOTES_AT_ONCE = {"cpu": 1 << 14, "cuda": 1 << 18}
FARTHEST = 10_000  # in units of the set; beyond, single precision cannot tell the grid's nodes apart
SURE = 3.5  # log-odds on the coarse grid beyond which no finer look is taken


@torch.no_grad()
def lift(views: Sequence[View], network: DepthNetwork, nodes: int) -> Grid:
    """Log-odds of being inside, on a grid with about ``nodes`` nodes along the object, in the cameras' frame.

    The most trusted views come first.
    """
    real = sum(view.trust == views[0].trust for view in views)
    chosen = spread_out([view.camera.forward for view in views], MOST_VIEWS, real)
    tiles = [Tile.from_view(views[index]) for index in chosen]
    group, count, device = TileSet.located(tiles), len(tiles), network.place.device
    _check_cameras(views, group)
    mirrored = TileSet([tile.mirrored() for tile in tiles], group.centre * [-1, 1, 1])
    batch = Batch.of([group, mirrored]).to(device)  # the mirror image is a second opinion
    prediction = network(batch)
    estimate = prediction.estimates[-1]
    tables = network.fusion.tables(batch, estimate, prediction.features)

    def votes(points: Tensor) -> Tensor:
        own = network.fusion(batch, tables, slice(count), points)
        return (own + network.fusion(batch, tables, slice(count, None), points * beside(points, [-1, 1, 1]))) / 2

    def odds_at(points: Tensor) -> Tensor:
        return torch.cat([votes(chunk) for chunk in points.split(VOTES_AT_ONCE[device.type] // count)]).clamp(-12, 12)

    predicted = _surface_points(batch, estimate, count)
    low, high = predicted.aminmax(dim=0)
    step = float((high - low).max()) / nodes
    coarse = Grid.covering(low - 6 * step, high + 6 * step, 3 * step)
    odds = coarse.holding(odds_at(coarse.points()).view(coarse.shape)).resampled(step)
    # A thin part can slip between the coarse nodes, so the predicted surfaces are looked at too.
    unsure = blur((odds.values.abs() < SURE) + odds.splat(predicted, predicted.new_ones(1, len(predicted)))[0]) > 0
    odds.values[unsure] = odds_at(odds.points(unsure))
    for tile in range(count):
        keep_thin_parts(odds, batch, estimate, tile)
    for axis in range(3):  # the surface must close within the grid
        odds.values.index_fill_(axis, torch.tensor([0, 1, -2, -1], device=device), -SURE)
    return Grid(odds.values, odds.origin * group.unit + beside(odds.origin, group.centre), step * group.unit)


def _check_cameras(views: Sequence[View], group: TileSet) -> None:
    for view in views:
        if (group.centre - view.camera.position) @ view.camera.forward <= 0:
            raise InputError(
                f"The camera of {view.name} faces away from the object. "
                "Its matrix must be camera to world, looking along -z."
            )
    for view in views:
        if max(view.camera.distance, float(np.linalg.norm(group.centre))) > FARTHEST * group.unit:
            raise InputError(
                f"The camera of {view.name}, or the object, is over {FARTHEST // 2:,} times the object's size from the "
                "origin. Move them nearer, with a wider lens."
            )


def _surface_points(batch: Batch, estimate: Tensor, count: int) -> Tensor:
    """(M, 3) both predicted surfaces of the first ``count`` tiles."""
    rays, depths = batch.rays(SIZE)[:count], batch.depths(estimate[:, :2])[:count].flatten(2)
    points = batch.positions[:count, None, None] + depths[..., None] * rays.mT[:, None]
    alpha = batch.planes[:count, ALPHA].flatten(2)
    return points[(alpha >= alpha.max() / 2).expand_as(depths)]
