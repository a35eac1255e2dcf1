"""The surface: a signed distance on a grid, and how sure each part is."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dcpp.geometry.grid import Grid

EXACT_STEPS = 4


@dataclass(frozen=True, eq=False)
class Surface:
    """Both grids cover the object with a margin, in the cameras' frame and unit."""

    distance: Grid  # negative inside; exact in sign and near zero, rough further away
    doubt: Grid  # the error to expect in the surface's position, on a coarser grid

    def normals(self, points: Tensor) -> Tensor:
        """(N, 3) unit normals, pointing outwards, at ``points`` (N, 3) on or near the surface."""
        return functional.normalize(self.distance.gradient(points, reach=1.5), dim=-1)

    def moved(self, scale: float, offset: np.ndarray) -> Surface:
        """The surface with every point x at ``scale * x + offset``."""
        shift = self.distance.origin.new_tensor(offset)
        return Surface(*(Grid(g.values * scale, g.origin * scale + shift, g.step * scale) for g in self._grids()))

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The content of ``surface.npz``. Values are stored in grid steps, so that half precision suits any unit.

        Far from the surface they are whole steps, which compress well.
        """
        arrays = {}
        for name, grid in zip(("distance", "doubt"), self._grids(), strict=True):
            steps = grid.values / grid.step
            arrays[name] = torch.where(steps.abs() < EXACT_STEPS, steps, steps.trunc()).half().cpu().numpy()
            arrays[f"{name}_origin"] = grid.origin.cpu().numpy()
            arrays[f"{name}_step"] = np.array(grid.step)
        return arrays

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], device: torch.device | str = "cpu") -> Surface:
        def grid(name: str) -> Grid:
            step = float(arrays[f"{name}_step"])
            values, origin = (torch.tensor(arrays[key], device=device).float() for key in (name, f"{name}_origin"))
            return Grid(values * step, origin, step)

        return cls(grid("distance"), grid("doubt"))

    def _grids(self) -> tuple[Grid, Grid]:
        return self.distance, self.doubt
