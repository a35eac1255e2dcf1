"""Keeps thin parts. At an uncertain depth, a wire or a cup's floor is unlikely at any one place, and would vanish."""

import torch
from torch import Tensor
from torch.nn import functional

from dcpp.geometry.camera import project
from dcpp.geometry.grid import Grid
from dcpp.geometry.sampling import sample_picture
from dcpp.lifting.tiles import OUTLINE, SIZE, Batch

BODY = 0.25  # the log-odds that a ray should reach, per pixel inside the outline, up to two
MOST = 4.0  # a ray that lacks more than this contradicts the other views
MOST_FOR_WALL = 2.0  # a far wall is only a guess, and gives way sooner
WALL = 9  # pixels over which the last surface must be unbroken to count as a wall


def keep_thin_parts(odds: Grid, batch: Batch, estimate: Tensor, tile: int) -> None:
    """Raises ``odds``, where they are best, along two stretches of each ray that shows the object in the tile.

    The ray must meet the object somewhere. And where the last surface is a broad wall, it should meet it there.
    """
    (first, last), (first_doubt, last_doubt) = estimate[tile, :2], estimate[tile, 2:].exp()
    near = torch.stack([first - 2 * first_doubt, last - last_doubt]) - 0.02
    far = torch.stack([last + 2 * last_doubt, last + last_doubt]) + 0.02
    within = -batch.planes[tile, OUTLINE][0] * (SIZE / 2)
    covered = within > 0
    middle, radius = batch.middles[tile], batch.radii[tile]
    rays = batch.rays(SIZE)[tile].T[covered.flatten()]
    lacks = torch.zeros_like(near)
    for stretch, samples in enumerate((32, 6)):
        shares = torch.linspace(0, 1, samples, device=near.device)
        offsets = torch.lerp(near[stretch][covered][:, None], far[stretch][covered][:, None], shares)
        best = odds(batch.positions[tile] + (middle + radius * offsets)[..., None] * rays[:, None]).amax(dim=1)
        lacks[stretch][covered] = BODY * (within[covered] - 0.5).clamp(max=2) - best
    rise = functional.max_pool2d(torch.stack([last, -last]), WALL, 1, WALL // 2).sum(dim=0) * (SIZE / 2) / WALL
    wall = (3.5 - rise).clamp(0, 1) * (within > WALL)
    lacks[0].clamp_(0, MOST)
    lacks[1] = wall * torch.minimum(lacks[1], 4 * MOST_FOR_WALL - 3 * lacks[1]).clamp_min(0)

    hopeful = (odds.values > -MOST) & (odds.values < 2 * BODY + 1)
    pixels, depths = project(batch.world_to_pixel[tile], odds.points(hopeful))
    lacks, near, far = sample_picture(torch.cat([lacks, near, far]), pixels * SIZE).split(2)
    offset = (depths - middle) / radius
    odds.values[hopeful] += (lacks * (1 + 20 * torch.minimum(offset - near, far - offset)).clamp(0, 1)).amax(dim=0)
