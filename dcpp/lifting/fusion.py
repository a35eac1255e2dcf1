"""The tiles' vote on whether a point is inside the object."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dcpp.geometry.camera import project
from dcpp.geometry.sampling import sample_stack
from dcpp.lifting.tiles import OUTLINE, SIZE, Batch
from dcpp.networks.layers import conv, full_precision, squash

FEATURES = 12
CLUES = 14


class Fusion(nn.Module):
    """Each tile says how far the point is behind its first surface, before its last and inside its outline, and how
    sure it is. A small network weighs the votes; it takes any number of them, in any order."""

    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.features = conv(features, FEATURES, 1)
        self.vote = nn.Sequential(nn.Linear(CLUES + FEATURES, width), nn.ReLU(True), nn.Linear(width, width))
        self.compare, self.share = nn.Linear(width, width), nn.Linear(width, width, bias=False)
        self.decide = nn.Sequential(nn.Linear(2 * width, width), nn.ReLU(True), nn.Linear(width, 1))

    def tables(self, batch: Batch, estimate: Tensor, features: Tensor) -> tuple[Tensor, Tensor]:
        """What ``forward`` reads in the tiles, made once for many points."""
        surfaces = torch.cat([estimate.detach(), batch.planes[:, OUTLINE]], dim=1)
        return surfaces.contiguous(memory_format=torch.channels_last), self.features(features).float()

    def forward(self, batch: Batch, tables: tuple[Tensor, Tensor], tiles: slice, points: Tensor) -> Tensor:
        """(M,) the log-odds that ``points`` (M, 3) are inside, by the ``tiles`` of one set."""
        with full_precision(points):
            pixels, depth = project(batch.world_to_pixel[tiles], points)
            which = torch.arange(len(depth), device=points.device)[:, None]
            surfaces, features = (sample_stack(table[tiles], which, *pixels.unbind(-1)) for table in tables)
            radii = batch.radii[tiles, None]
            offset = (depth - batch.middles[tiles, None]) / radii
            inside = torch.stack([offset - surfaces[0], surfaces[1] - offset, -surfaces[4]]) * radii
            doubts = surfaces[2:4] + radii.log()
            clues = [
                2 * squash(inside * (SIZE / 4)),
                2 * squash(inside * 5),
                2 * squash(inside[:2] / (2 * doubts.exp())),
                doubts / 2 + 1.5,
                batch.world_to_pixel[tiles, 2, 1, None].expand_as(depth)[None],
                torch.full_like(depth, 1 / min(len(depth), 6))[None],
                squash(offset)[None],
                points[:, 1].expand_as(depth)[None],
            ]
        votes = functional.relu(self.vote(torch.cat([*clues, features]).permute(1, 2, 0)))
        votes = functional.relu(self.compare(votes) + self.share(votes.mean(dim=0)))
        return 4 * self.decide(torch.cat([votes.mean(dim=0), votes.max(dim=0).values], dim=-1))[:, 0].float()
