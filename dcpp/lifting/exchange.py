"""How the tiles of a set compare their estimates."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dcpp.geometry.placement import add_at, beside
from dcpp.geometry.sampling import sample_stack
from dcpp.lifting.epipolar import Lines, covered_pixels
from dcpp.lifting.tiles import COLOUR, OUTLINE, Batch
from dcpp.networks.layers import conv, full_precision, squash

SWEEP = (-2.0, -0.8, 0.0, 0.8, 2.0)  # pixels along the ray, about the first surface
CLUES = 3 * len(SWEEP) + 17


class Exchange(nn.Module):
    """Looks up each pixel's first and last surface in the neighbouring tiles, and sums what they say about it.

    A neighbour reports, along a short sweep: how its colour differs, how far its outline is, and how far the point
    lies behind its own estimate. With ``message`` channels it also hands over learned features.
    """

    def __init__(self, features: int, message: int, width: int) -> None:
        super().__init__()
        self.message = conv(features, message, 1) if message else None
        self.read_message = nn.Linear(2 * message, width, bias=False) if message else None
        self.read = nn.Linear(CLUES, width)
        self.width = width

    def forward(self, batch: Batch, planes: Tensor, estimate: Tensor, features: Tensor) -> Tensor:
        """(N, width, S, S) from ``planes`` (N, 6, S, S), ``estimate`` (N, 4, S, S) and coarser ``features``."""
        count, _, size, _ = planes.shape
        with torch.no_grad(), full_precision(planes):
            lines = Lines.between(batch, batch.neighbours, covered_pixels(batch, size))
            clues, x, y = _clues(batch, lines, planes, estimate)
        said = self.read(clues.T)
        if self.message is not None and self.read_message is not None:
            messages = self.message(features)
            coarse = messages.shape[-1]
            column, row = ((value * coarse).long().clamp_(0, coarse - 1) for value in (x, y))
            index = ((lines.other * coarse + row) * coarse + column).T.flatten()
            rows = messages.permute(0, 2, 3, 1).flatten(0, 2).float().index_select(0, index)
            said = said + self.read_message(rows.view(-1, self.read_message.in_features))
        total = add_at(said.new_zeros(count * size**2, self.width), 0, lines.pixel, functional.relu_(said))
        return total.view(count, size, size, -1).permute(0, 3, 1, 2)


def _clues(batch: Batch, lines: Lines, planes: Tensor, estimate: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """(CLUES, M), and where the first and last surface fall in the neighbour: x and y (2, M)."""
    size, middle = planes.shape[-1], len(SWEEP) // 2
    table = torch.cat([planes[:, COLOUR], planes[:, OUTLINE], estimate], dim=1).contiguous(
        memory_format=torch.channels_last
    )
    own = table.permute(0, 2, 3, 1).flatten(0, 2).index_select(0, lines.pixel).T.contiguous()
    x, y, depth = lines.at(torch.cat([own[4] + beside(own, SWEEP)[:, None] * (2 / size), own[5:6]]))
    seen = sample_stack(table, lines.other, x, y)
    offset = (depth - batch.middles[lines.other]) / batch.radii[lines.other]
    ends = [middle, -1]

    tile, other = batch.neighbours
    axes = functional.normalize(batch.pixel_to_world[tile, :, :2], dim=1)
    forwards = batch.world_to_pixel[:, 2, :3]
    relation = [
        *(axes * forwards[other, :, None]).sum(dim=1).T,
        (forwards[tile] * forwards[other]).sum(dim=1),
        (batch.radii[other] / batch.radii[tile]).log(),
    ]
    mismatch = seen[:3, :-1] - own[:3, None]
    behind_first, before_last = offset - seen[4], seen[5, ends] - offset[ends]
    unbounded = [
        mismatch.abs().sum(dim=0) * 5,
        mismatch[:, middle] * 8,
        seen[3] * (size / 3),
        behind_first * (size / 4),
        before_last * (size / 4),
        behind_first[ends] * 2,
    ]
    doubts = seen[6:, ends].flatten(0, 1) / 2 + 1.5
    clues = torch.cat([2 * squash(torch.cat(unbounded)), doubts, torch.stack(relation).index_select(1, lines.link)])
    return clues, x[ends], y[ends]
