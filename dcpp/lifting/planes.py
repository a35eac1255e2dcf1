"""Fusion: the tri-planes of several inputs, blended along a target's rays and volume-rendered.

The paper's lifter and the authors' released one differ in how they make and read planes, and share the rest.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from dcpp.geometry.camera import unproject
from dcpp.geometry.poses import Poses
from dcpp.geometry.rays import box_interval, pixel_centres
from dcpp.geometry.volume import Draws, render_field
from dcpp.networks.layers import full_precision

# From points (T, R, S, 3) and unit rays (T, R, 3) to the density before activation (T, R, S) and values (T, R, S, C)
Decoder = Callable[[Tensor, Tensor], tuple[Tensor, Tensor]]


@dataclass(frozen=True, eq=False)
class Pairs:
    """Every source with every target for which it has a weight."""

    source: Tensor  # (E,)
    target: Tensor  # (E,)
    weights: Tensor  # (T, E)

    @classmethod
    def of(cls, weights: Tensor) -> Pairs:
        """From ``weights`` (T, N)."""
        target, source = weights.nonzero().unbind(1)
        return cls(source, target, functional.one_hot(target, len(weights)).T * weights[target, source])

    def blend(self, features: Tensor) -> Tensor:
        """(T, R, S, C) from each pair's ``features`` (E, C, R, S)."""
        return torch.tensordot(self.weights.to(features.dtype), features, dims=1).permute(0, 2, 3, 1)


@dataclass(frozen=True)
class Sampling:
    side: float  # of the cube about the origin that rays are sampled in
    coarse: int
    fine: int
    pooled: bool = False  # a ray that misses the cube spans the entries of all that hit, instead of staying empty


class PlaneLifter(nn.Module, ABC):
    """Lifts encoded inputs to the latent of each target."""

    @abstractmethod
    def forward(self, latents: Tensor, sources: Poses, targets: Poses, size: int) -> Tensor:
        """(T, C, size, size) from the inputs' ``latents`` (N, C, s, s)."""


def read_plane(plane: Tensor, across: Tensor, down: Tensor) -> Tensor:
    """(E, C, R, S) of ``plane`` (E, C, s, s) at places (E, R, S) from -1 to 1. Outside it is zero."""
    return functional.grid_sample(plane, torch.stack([across, down], dim=-1), align_corners=False)


def render_rays(
    decoder: Decoder, targets: Poses, pixels: Tensor, sampling: Sampling, draws: Draws | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """The summed values (T, R, C), opacity and mean distance (T, R, 1) through ``pixels`` (T, R, 2) or (R, 2)."""
    with full_precision(pixels):
        rays = functional.normalize(unproject(targets.pixel_to_world, pixels), dim=-1)
    eyes = targets.position[:, None].expand_as(rays)
    near, far = box_interval(-sampling.side / 2, sampling.side / 2, eyes.flatten(0, 1), rays.flatten(0, 1))
    hit = near < far
    if sampling.pooled:
        near, far = near.where(hit, near[hit].min()), far.where(hit, near[hit].max())
    else:
        near, far = near.clamp_min(0).where(hit, 0), far.where(hit, 0)

    def field(along: Tensor) -> tuple[Tensor, Tensor]:
        points = torch.addcmul(eyes[:, :, None], along.view(*rays.shape[:2], -1, 1), rays[:, :, None])
        density, values = decoder(points, rays)
        return density.flatten(0, 1).float(), values.flatten(0, 1).float()

    values, opacity, distance = render_field(field, near, far, sampling.coarse, sampling.fine, draws)
    return values.view(*rays.shape[:2], -1), opacity.view(*rays.shape[:2], 1), distance.view(*rays.shape[:2], 1)


def render_pictures(render: Callable[[Tensor], Tensor], size: int, like: Tensor, at_once: int = 1024) -> Tensor:
    """(T, C, size, size) from ``render``, which takes pixels (R, 2) to values (T, R, C)."""
    values = torch.cat([render(some) for some in pixel_centres(size, like.device).split(at_once)], dim=1)
    return values.mT.unflatten(2, (size, size))
