"""The depth network: a UNet over each tile, whose decoder refines the depth from coarse to fine across the tiles."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from dcpp.geometry.placement import beside
from dcpp.lifting.epipolar import covered_pixels, hull_intervals
from dcpp.lifting.exchange import Exchange
from dcpp.lifting.fusion import Fusion
from dcpp.lifting.shape import Shape
from dcpp.lifting.tiles import ALPHA, COLOUR, INFLATION, OUTLINE, SIZE, Batch
from dcpp.lifting.trunk import WIDTHS as TRUNK_WIDTHS
from dcpp.lifting.trunk import Trunk
from dcpp.networks.layers import Attention, Residual, channels_last, conv, full_precision, group_norm, quiet, squash

LEVELS = (8, 16, 32, 64, SIZE)
LOG_DOUBT_RANGE = (-6.5, 0.5)


@dataclass(frozen=True, eq=False)
class Prediction:
    """An estimate (N, 4, S, S) is the first and last surface on each ray, in radii behind the centre, and the
    logarithms of their expected errors."""

    estimates: list[Tensor]  # one per level
    features: Tensor  # (N, C, 64, 64), for the fusion


class Refiner(nn.Module):
    """One level of the decoder."""

    def __init__(self, coarser: int, width: int, skip: int, blocks: int, message: int, finest: bool) -> None:
        super().__init__()
        self.up = conv(coarser, width, 1)
        self.exchange = Exchange(coarser, message, max(width, 24))
        self.merge = conv(skip + 8, width, 3 if finest else 1)
        self.merge_heard = conv(self.exchange.width, width, 1)
        self.blocks = nn.Sequential(*(Residual(width, normalised=not finest) for _ in range(blocks)))
        if not finest:
            self.blocks.append(group_norm(width))

    def forward(self, batch: Batch, planes: Tensor, hull: Tensor, estimate: Tensor, x: Tensor, skip: Tensor) -> Tensor:
        size = planes.shape[-1]
        heard = self.exchange(batch, planes, estimate, x)
        state = [
            squash((hull - estimate[:, :2]) * (size / 6)),
            squash(_slopes(estimate[:, :1]) * (size / 3)),
            squash(estimate[:, :2]),
            estimate[:, 2:] / 2 + 1.5,
        ]
        own = torch.cat([skip, *(part.to(skip.dtype) for part in state)], dim=1)
        up = functional.interpolate(self.up(x), scale_factor=2.0)
        return self.blocks(up + self.merge(channels_last(own)) + self.merge_heard(heard))


class DepthNetwork(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape = shape
        widths = shape.widths
        self.stem = nn.Sequential(conv(4 * 5 + 20, widths[3]), Residual(widths[3]))
        self.downs = nn.ModuleList(
            nn.Sequential(conv(fine, coarse, 3, 2), Residual(coarse)) for fine, coarse in pairwise(widths[3::-1])
        )
        self.place = nn.Parameter(torch.zeros(widths[0], LEVELS[0], LEVELS[0]))
        self.bottom = nn.Sequential(
            *(layer(widths[0]) for _ in range(shape.blocks[0]) for layer in (Attention, Residual)),
            group_norm(widths[0]),
        )
        self.refiners = nn.ModuleList(
            Refiner(widths[i - 1], widths[i], skip, shape.blocks[i], shape.messages[i], finest=i == 4)
            for i, skip in enumerate((*widths[1:4], 8), start=1)
        )
        self.heads = nn.ModuleList(quiet(conv(width, 8, 1)) for width in widths)
        self.fusion = Fusion(widths[3], shape.fusion)
        self.trunk = Trunk().requires_grad_(False)
        self.recognise = nn.ModuleList(
            nn.Sequential(nn.GroupNorm(4, known, affine=False), quiet(conv(known, width, 1)))
            for known, width in zip(TRUNK_WIDTHS, widths[2::-1], strict=True)
        )

    def forward(self, batch: Batch) -> Prediction:
        planes = channels_last(batch.planes)
        with torch.no_grad(), full_precision(planes):
            hull = hull_intervals(batch, SIZE // 2)
            covered = covered_pixels(batch, SIZE // 2)[:, None].float()
            picture = torch.cat([3 * planes[:, COLOUR], planes[:, ALPHA], squash(planes[:, OUTLINE] * 24)], dim=1)
            geometry = _geometry(batch, functional.avg_pool2d(planes, 2), hull) * covered
            detail = picture[:, :3] - functional.avg_pool2d(picture[:, :3], 3, 1, 1)
        x = self.stem(channels_last(torch.cat([functional.pixel_unshuffle(picture, 2), geometry], dim=1)))
        skips = [torch.cat([picture, 3 * detail], dim=1).to(x.dtype)]
        known = self.trunk(channels_last(planes[:, COLOUR] + 0.5))
        for down, recognise, features in zip(self.downs, self.recognise, known, strict=True):
            halve, block = down.children()
            skips.append(x)
            x = block(halve(x) + recognise(features))
        x = self.bottom(x + self.place.to(x.dtype))

        # Each level moves the coarser estimate by a free step, towards the hull, and by the detail that the inflated
        # outline gains at this level: so a limb is round before anything is learned.
        estimate = beside(planes, [0, 0, -2, -2]).view(1, 4, 1, 1).expand(len(planes), 4, 1, 1)
        inflated, estimates, features = torch.zeros_like(estimate[:, :2]), [], x
        for level, size in enumerate(LEVELS):
            pooled = functional.avg_pool2d(planes, SIZE // size)
            bounds = _masked_resize(hull[:, :2], covered, size)
            estimate, coarser = (functional.interpolate(each, size, mode="bilinear") for each in (estimate, inflated))
            inflated = pooled[:, INFLATION] * beside(planes, [-1, 1]).view(1, 2, 1, 1)
            if level:
                features = x
                x = self.refiners[level - 1](batch, pooled, bounds, estimate.detach(), x, skips.pop())
            step, pull, swell, doubt = self.heads[level](x).float().split(2, dim=1)
            surfaces = estimate[:, :2] + (swell + 1).sigmoid() * (inflated - coarser)
            near = (bounds - surfaces).clamp(-16 / size, 16 / size)
            surfaces = surfaces + (2 * pull - 2).sigmoid() * near + step * (0.3 / size**0.5)
            estimate = torch.cat([surfaces, (estimate[:, 2:] + doubt / 2).clamp(*LOG_DOUBT_RANGE)], dim=1)
            estimates.append(estimate)
        return Prediction(estimates, features)


def _slopes(x: Tensor) -> Tensor:
    """(N, 2C, S, S) central differences across and down, per pixel."""
    x = functional.pad(x, (1, 1, 1, 1), mode="replicate")
    return torch.cat([x[..., 1:-1, 2:] - x[..., 1:-1, :-2], x[..., 2:, 1:-1] - x[..., :-2, 1:-1]], dim=1) / 2


def _masked_resize(values: Tensor, mask: Tensor, size: int) -> Tensor:
    """``values`` (N, C, S, S) at another size, from only the pixels where ``mask`` (N, 1, S, S) is 1."""
    both = channels_last(torch.cat([values * mask, mask], dim=1))
    if size > both.shape[-1]:
        both = functional.interpolate(both, size, mode="bilinear")
    else:
        both = functional.avg_pool2d(both, both.shape[-1] // size)
    return both[:, :-1] / both[:, -1:].clamp_min(1e-6)


def _geometry(batch: Batch, planes: Tensor, hull: Tensor) -> Tensor:
    """(N, 20, S, S) what the cameras and outlines say about each pixel's ray."""
    count, _, size, _ = planes.shape
    rays = batch.rays(size).view(count, 3, size, size)
    axes = functional.normalize(batch.pixel_to_world[..., :2], dim=1)
    ends = hull[:, :2]
    depths = batch.depths(torch.cat([ends, torch.zeros_like(ends[:, :1])], dim=1))
    heights = (batch.positions[:, 1, None, None, None] + depths * rays[:, 1:2]) / batch.radii.view(-1, 1, 1, 1)
    views = torch.tensor([1 / n for n in batch.counts for _ in range(n)], device=rays.device)
    whole = torch.stack([2 * batch.world_to_pixel[:, 2, 1], batch.radii.log(), 3 * batch.radii / batch.middles, views])
    parts = [
        2 * squash(ends),
        squash(4 * (ends[:, 1:] - ends[:, :1])),
        squash(30 * hull[:, 2:]),
        squash(_slopes(ends) * (size / 3)),
        2 * squash(heights),
        3 * planes[:, INFLATION],
        squash(_slopes(planes[:, INFLATION]) * (size / 2)),
        3 * torch.einsum("nik,nihw->nkhw", axes, rays),
        whole.T[..., None, None].expand(-1, -1, size, size),
    ]
    return torch.cat(parts, dim=1)
