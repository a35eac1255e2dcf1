"""Values on a regular grid in space, read by trilinear interpolation."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dcpp.geometry.placement import add_at, beside
from dcpp.geometry.sampling import paired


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
        return cls(values, (low + high - step * (beside(low, shape) - 1)) / 2, step)

    @property
    def shape(self) -> torch.Size:
        return self.values.shape[-3:]

    @cached_property
    def end(self) -> Tensor:
        """(3,) the corner opposite the origin."""
        return self.origin + self.step * (beside(self.origin, self.shape) - 1)

    @property
    def centre(self) -> Tensor:
        return (self.origin + self.end) / 2

    @cached_property
    def middle(self) -> np.ndarray:
        """(3,) the centre, read from the device once."""
        return self.centre.cpu().numpy()

    @property
    def radius(self) -> float:
        """From the centre to a corner."""
        return self.step * math.hypot(*(count - 1 for count in self.shape)) / 2

    def holding(self, values: Tensor) -> Grid:
        """Other values at the same places."""
        return replace(self, values=values)

    def points(self, where: Tensor | None = None) -> Tensor:
        """(N, 3) the places of all nodes, or of those set in ``where`` (X, Y, Z), in the order of ``flatten``."""
        if where is not None:
            return self.origin + self.step * where.nonzero()
        steps = (self.step * torch.arange(count, device=self.origin.device) for count in self.shape)
        return torch.cartesian_prod(*(start + along for start, along in zip(self.origin, steps, strict=True)))

    def __call__(self, points: Tensor) -> Tensor:
        """The values (...) or (..., C) at ``points`` (..., 3)."""
        read = self.at(self.places(points.reshape(-1, 3)))
        return read.movedim(-1, 0).reshape(points.shape[:-1] + self.values.shape[:-3])

    def places(self, points: Tensor) -> Tensor:
        """(3, N) ``points`` (N, 3) in steps from the origin. Arithmetic is far quicker with the long axis last."""
        return (points.T.contiguous() - self.origin[:, None]) / self.step

    def at(self, places: Tensor) -> Tensor:
        """The values (...) or (C, ...) at ``places`` (3, ...), to within a hundredth of a step.

        The slices lie one under another in a tall picture, with the next slice as its second channel. On a CPU,
        reading that is three times as quick as reading a volume.
        """
        (slices, rows, columns), (x, y, z) = self.shape, places.flatten(1)
        height = (slices - 1) * rows
        picture = self.values.reshape(-1, slices * rows, columns).unfold(1, height, rows).mT
        below = x.floor().clamp_(0, slices - 2)
        down = y.clamp(0, rows - 1).add_(below, alpha=rows).mul_(2 / (height - 1)).sub_(1)
        where = paired(z * (2 / (columns - 1)) - 1, down).expand(len(picture), 1, -1, -1)
        first, second = functional.grid_sample(picture, where, padding_mode="border", align_corners=True).unbind(1)
        return first.lerp(second, (x - below).clamp_(0, 1)).view(self.values.shape[:-3] + places.shape[1:])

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
        return add_at(totals, 1, (x * self.shape[1] + y) * self.shape[2] + z, amounts).view(-1, *self.shape)

    def gradient(self, points: Tensor, reach: float = 1.0) -> Tensor:
        """(N, 3) the slope of a scalar grid at ``points`` (N, 3), from four values about ``reach`` steps away."""
        corners, offset = beside(points, [[1, 1, -1, -1], [1, -1, 1, -1], [1, -1, -1, 1]]), reach / math.sqrt(3)
        values = self.at(self.places(points)[:, None] + offset * corners[..., None])
        return (corners / (4 * offset * self.step) @ values).T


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
