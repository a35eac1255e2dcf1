"""The depth lifter: from posed views to the odds that each point of space is inside the object."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from dcpp.geometry.camera import project, spread_out
from dcpp.geometry.grid import Grid, blur
from dcpp.geometry.sampling import sample_picture
from dcpp.geometry.view import View
from dcpp.lifting.network import DepthNetwork
from dcpp.lifting.tiles import ALPHA, OUTLINE, SIZE, Batch, Tile, TileSet

T = dict(tta=1, blur=1, tau=0.5, cap=4.0, views=8, bias=0.0)
VOTES_AT_ONCE = 16_384


@torch.no_grad()
def lift(views: Sequence[View], network: DepthNetwork, nodes: int) -> Grid:
    """Log-odds of being inside, on a grid with about ``nodes`` nodes along the object, in the cameras' frame."""
    tiles = [Tile.from_view(views[index]) for index in spread_out([view.camera for view in views], T["views"])]
    group = TileSet.located(tiles)
    mirrored = TileSet([tile.mirrored() for tile in tiles], group.centre * [-1, 1, 1])
    device = network.place.device
    batch = Batch.of([group, mirrored]).to(device)  # the mirror image is a second opinion
    prediction = network(batch)
    estimate, count = prediction.estimates[-1], len(tiles)
    tables = network.fusion.tables(batch, estimate, prediction.features)
    flip = torch.tensor([-1.0, 1, 1], device=device)

    def odds_at(points: Tensor) -> Tensor:
        votes = [
            network.fusion(batch, tables, slice(count), chunk)
            + network.fusion(batch, tables, slice(count, None), chunk * flip)
            for chunk in points.split(VOTES_AT_ONCE // count)
        ]
        return torch.cat(votes) / 2 + T["bias"]

    low, high = _bounds(batch, estimate, count)
    step = float((high - low).max()) / nodes
    coarse = Grid.covering(low - 9 * step, high + 9 * step, 3 * step)
    odds = coarse.holding(odds_at(coarse.points()).view(coarse.shape)).resampled(step)
    unsure = functional.max_pool3d(coarse_unsure(odds.values)[None].float(), 5, 1, 2)[0] > 0
    odds.values[unsure] = odds_at(odds.points(unsure))
    odds = odds.holding(blur(odds.values.clamp(-12, 12), T["blur"]))
    for tile in range(count):
        _keep_thin_parts(odds, batch, estimate, tile)
    for axis in range(3):
        odds.values.index_fill_(axis, torch.tensor([0, 1, -2, -1], device=device), -4.0)
    return Grid(odds.values, odds.origin * group.unit + odds.origin.new_tensor(group.centre), step * group.unit)


def coarse_unsure(values: Tensor) -> Tensor:
    return values.abs() < 3.5


def _bounds(batch: Batch, estimate: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The box round both surfaces of the first ``count`` tiles."""
    rays, depths = batch.rays(SIZE)[:count], batch.depths(estimate[:, :2])[:count].flatten(2)
    points = batch.positions[:count, None, None] + depths[..., None] * rays.mT[:, None]
    alpha = batch.planes[:count, ALPHA].flatten(2)
    points = points[(alpha >= alpha.max() / 2).expand_as(depths)]
    return points.amin(dim=0), points.amax(dim=0)


def _keep_thin_parts(odds: Grid, batch: Batch, estimate: Tensor, tile: int) -> None:
    """Raises the odds along each ray of the tile that shows the object and yet meets nothing.

    A thin part at an uncertain depth is unlikely to be at any one place, and would vanish. It is put where it is
    likeliest.
    """
    first, last, first_doubt, last_doubt = estimate[tile].flatten(1)
    near, far = first - 2 * first_doubt.exp() - 0.02, last + 2 * last_doubt.exp() + 0.02
    within = -batch.planes[tile, OUTLINE].flatten() * (SIZE / 2)
    covered = (within > 0).nonzero()[:, 0]
    middle, radius = batch.middles[tile], batch.radii[tile]
    offsets = torch.lerp(near[covered, None], far[covered, None], torch.linspace(0, 1, 32, device=near.device))
    rays = batch.rays(SIZE)[tile].T[covered]
    points = batch.positions[tile] + (middle + radius * offsets)[..., None] * rays[:, None]
    best = odds(points).amax(dim=1)
    lack = torch.zeros_like(near)
    lack[covered] = (T["tau"] * (within[covered] - 1).clamp(-1, 2) - best).clamp(0, T["cap"])

    hopeful = odds.values > -T["cap"] - 1
    pixels, depths = project(batch.world_to_pixel[tile], odds.points(hopeful))
    lack, near, far = sample_picture(torch.stack([lack, near, far]).view(3, SIZE, SIZE), pixels * SIZE)
    offset = (depths - middle) / radius
    odds.values[hopeful] += lack * (1 + 20 * torch.minimum(offset - near, far - offset)).clamp(0, 1)
