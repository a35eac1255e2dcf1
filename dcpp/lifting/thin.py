"""Keeps thin parts. At an uncertain depth, such a part is unlikely to be at any one place, and would vanish."""

import torch
from torch import Tensor

from dcpp.geometry.camera import project
from dcpp.geometry.grid import Grid
from dcpp.geometry.sampling import sample_picture
from dcpp.lifting.tiles import OUTLINE, SIZE, Batch

BODY = 0.25  # the log-odds that a ray should reach, per pixel inside the outline, up to two
MOST = 4.0  # a ray that lacks more than this contradicts the other views


def keep_thin_parts(odds: Grid, batch: Batch, estimate: Tensor, tile: int) -> None:
    """Raises ``odds`` along each ray of the tile that shows the object and yet meets nothing, until it meets the object
    where that is likeliest."""
    first, last, first_doubt, last_doubt = estimate[tile].flatten(1)
    near, far = first - 2 * first_doubt.exp() - 0.02, last + 2 * last_doubt.exp() + 0.02
    within = -batch.planes[tile, OUTLINE].flatten() * (SIZE / 2)
    covered = (within > 0).nonzero()[:, 0]
    middle, radius = batch.middles[tile], batch.radii[tile]
    offsets = torch.lerp(near[covered, None], far[covered, None], torch.linspace(0, 1, 32, device=near.device))
    rays = batch.rays(SIZE)[tile].T[covered]
    best = odds(batch.positions[tile] + (middle + radius * offsets)[..., None] * rays[:, None]).amax(dim=1)
    lack = torch.zeros_like(near)
    lack[covered] = (BODY * (within[covered] - 0.5).clamp(max=2) - best).clamp(0, MOST)

    hopeful = odds.values > -MOST - 1
    pixels, depths = project(batch.world_to_pixel[tile], odds.points(hopeful))
    lack, near, far = sample_picture(torch.stack([lack, near, far]).view(3, SIZE, SIZE), pixels * SIZE)
    offset = (depths - middle) / radius
    odds.values[hopeful] += lack * (1 + 20 * torch.minimum(offset - near, far - offset)).clamp(0, 1)
