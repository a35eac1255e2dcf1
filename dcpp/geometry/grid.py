"""Values on a regular grid in space, read by trilinear interpolation."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional


@dataclass(frozen=True, eq=False)
class Grid:
    """``values[..., i, j, k]`` lies at ``origin + step * (i, j, k)``. Beyond the box, the border's values go on."""

    values: Tensor  # (X, Y, Z) or (C, X, Y, Z)
    origin: Tensor  # (3,)
    step: float

    @classmethod
    def covering(cls, low: Tensor, high: Tensor, step: float) -> Grid:
        """Zeros on a grid that is centred on a box and at least as large."""
        shape = [max(2, math.ceil(side / step - 1e-4) + 1) for side in (high - low).tolist()]
        values = low.new_zeros(shape)
        return cls(values, (low + high - step * (low.new_tensor(shape) - 1)) / 2, step)

    @property
    def shape(self) -> torch.Size:
        return self.values.shape[-3:]

    @cached_property
    def end(self) -> Tensor:
        """(3,) the corner opposite the origin."""
        return self.origin + self.step * (self.origin.new_tensor(self.shape) - 1)

    @property
    def centre(self) -> Tensor:
        return (self.origin + self.end) / 2

    def holding(self, values: Tensor) -> Grid:
        """Other values at the same places."""
        return replace(self, values=values)

    def points(self, where: Tensor | None = None) -> Tensor:
        """(N, 3) the places of all nodes, or of those set in ``where`` (X, Y, Z), in the order of ``flatten``."""
        if where is None:
            where = torch.ones(self.shape, dtype=torch.bool, device=self.origin.device)
        return self.origin + self.step * where.nonzero()

    def __call__(self, points: Tensor) -> Tensor:
        """The values (...) or (..., C) at ``points`` (..., 3)."""
        scale = 2 / (self.end - self.origin)
        # grid_sample takes the axes in reverse; a product turns them faster than a flip does
        where = torch.addmm((-self.origin * scale - 1).flip(0), points.reshape(-1, 3), scale.diag().flip(1))
        volume = self.values.view(1, -1, *self.shape)
        read = functional.grid_sample(volume, where[None, None, None], padding_mode="border", align_corners=True)
        return read.view(volume.shape[1], -1).T.reshape(points.shape[:-1] + self.values.shape[:-3])

    def resampled(self, step: float) -> Grid:
        """A scalar grid with another step, from the same origin and to at least the same end."""
        values = self.values
        for axis, count in enumerate(self.shape):
            places = torch.arange(math.ceil((count - 1) * self.step / step - 1e-4) + 1, device=values.device)
            places = (places * (step / self.step)).clamp(max=count - 1)
            below = places.long().clamp(max=count - 2)
            share = (places - below).view([-1 if i == axis else 1 for i in range(3)])
            values = values.index_select(axis, below).lerp_(values.index_select(axis, below + 1), share)
        return Grid(values, self.origin, step)

    def splat(self, points: Tensor, amounts: Tensor) -> Tensor:
        """(C, X, Y, Z) the sums of ``amounts`` (C, N), each added to the node nearest to its point (N, 3)."""
        nodes = ((points - self.origin) / self.step).round().long().T
        x, y, z = (index.clamp(0, count - 1) for index, count in zip(nodes, self.shape, strict=True))
        totals = amounts.new_zeros(len(amounts), self.shape.numel())
        return totals.index_add_(1, (x * self.shape[1] + y) * self.shape[2] + z, amounts).view(-1, *self.shape)

    def gradient(self, points: Tensor, reach: float = 1.0) -> Tensor:
        """(N, 3) the slope of a scalar grid at ``points`` (N, 3), from four values about ``reach`` steps away."""
        corners = points.new_tensor([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]])
        offset = reach * self.step / math.sqrt(3)
        return self(points[:, None] + offset * corners) @ corners / (4 * offset)


def blur(values: Tensor, passes: int = 1) -> Tensor:
    """``values`` (..., X, Y, Z) under the kernel (1, 2, 1) / 4 on each axis; the variance is ``passes`` / 2."""
    for _ in range(passes):
        for axis in (-3, -2, -1):
            count = values.shape[axis] - 1
            pairs = values.narrow(axis, 0, count) + values.narrow(axis, 1, count)
            total = torch.empty_like(values)
            total.narrow(axis, 0, count).copy_(pairs)
            total.select(axis, -1).copy_(2 * values.select(axis, -1))
            total.narrow(axis, 1, count).add_(pairs)
            total.select(axis, 0).add_(values.select(axis, 0), alpha=2)
            values = total
        values /= 64
    return values
