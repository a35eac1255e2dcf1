"""One tile's rays as other tiles see them, and the visual hull that this gives."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from dcpp.geometry.sampling import sample_stack
from dcpp.lifting.tiles import ALPHA, OUTLINE, SIZE, Batch

REACH = 3.0  # how far the object may extend along a ray, in units of the set
HULL_STEPS = 40


@dataclass(frozen=True, eq=False)
class Lines:
    """M rays, each of one covered pixel and as one other tile sees it."""

    pixel: Tensor  # (M,) into the flattened (N, size, size)
    link: Tensor  # (M,) into the links that the lines were made from
    other: Tensor  # (M,) the tile that sees it
    start: Tensor  # (3, M) the point at offset 0, as (x * depth, y * depth, depth) in the other tile
    slope: Tensor  # (3, M) its change per radius

    @classmethod
    def between(cls, batch: Batch, links: Tensor, covered: Tensor) -> Lines:
        """For each of ``links`` (2, E), the rays of the first tile's ``covered`` (N, size, size) pixels."""
        own, other = links
        size = covered.shape[-1]
        matrices = batch.world_to_pixel[other]
        along = (matrices[..., :3] @ batch.rays(size)[own]).transpose(0, 1).flatten(1)
        eye = (matrices[..., :3] @ batch.positions[own, :, None])[..., 0] + matrices[..., 3]
        link, place = covered.flatten(1)[own].nonzero().unbind(1)
        along, tile = along.index_select(1, link * size**2 + place), own[link]
        start = eye.T.index_select(1, link) + along * batch.middles[tile]
        return cls(tile * size**2 + place, link, other[link], start, along * batch.radii[tile])

    def at(self, offsets: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """x, y and depth (D, M) in the other tile of the points at ``offsets`` (D, M)."""
        x, y, depth = (
            torch.addcmul(start, slope, offsets) for start, slope in zip(self.start, self.slope, strict=True)
        )
        depth = depth.clamp_min_(1e-3)
        return x.div_(depth), y.div_(depth), depth


def covered_pixels(batch: Batch, size: int) -> Tensor:
    """(N, size, size) whether any of the object shows in a pixel of the tiles at that size."""
    return functional.max_pool2d(batch.planes[:, ALPHA], SIZE // size)[:, 0] > 0


def hull_intervals(batch: Batch, size: int) -> Tensor:
    """(N, 3, size, size) where each ray enters and leaves the other tiles' outlines, and how deep it gets in them.

    A ray that misses (the views disagree) has a positive third value, and the stretch where it comes closest.
    """
    covered = covered_pixels(batch, size)
    pixels = covered.flatten().nonzero()[:, 0]
    spread = torch.linspace(-2.2, 2.2, HULL_STEPS, device=pixels.device).sinh()  # finest near the centre
    reach = (REACH / batch.radii).minimum(0.8 * batch.middles / batch.radii)
    offsets = (spread / spread[-1])[:, None] * reach[pixels // size**2]

    lines = Lines.between(batch, batch.pairs, covered)
    column = covered.flatten().cumsum(0)[lines.pixel] - 1
    x, y, _ = lines.at(offsets.index_select(1, column))
    seen = sample_stack(batch.planes[:, OUTLINE], lines.other, x, y)[0] * batch.radii[lines.other]
    outside = torch.full_like(offsets, -1.0).scatter_reduce_(1, column.expand_as(seen), seen, "amax").T.contiguous()

    closest = outside.amin(dim=1, keepdim=True)
    outside -= closest.clamp_min(0) + 0.5 / size
    offsets = offsets.T
    ends = []
    for values, places in ((outside, offsets), (outside.flip(1), offsets.flip(1))):
        after = (values < 0).float().argmax(dim=1, keepdim=True)
        before = (after - 1).clamp_min(0)
        above, below = values.gather(1, before), values.gather(1, after)
        share = (above / (above - below + 1e-9)).clamp(0, 1)
        ends.append(torch.lerp(places.gather(1, before), places.gather(1, after), share))
    result = offsets.new_zeros(covered.numel(), 3)
    result[pixels] = torch.cat([*ends, closest], dim=1)
    return result.view(*covered.shape, 3).permute(0, 3, 1, 2)
