"""The surface: a signed distance on a grid, and how sure each part is."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from dcpp.geometry.camera import Camera
from dcpp.geometry.grid import Grid
from dcpp.geometry.view import View

EXACT_STEPS = 4


@dataclass(frozen=True, eq=False)
class Surface:
    """Both grids cover the object with a margin, in the cameras' frame and unit."""

    distance: Grid  # negative inside; exact in sign and near zero, rough further away
    doubt: Grid  # the error to expect in the surface's position, on a coarser grid
    invented: tuple[View, ...] = ()  # a backbone's views, which colour what no input saw
    reflected: tuple[View, ...] = ()  # a side view's mirror image, which colours the other side if it is trusted

    @property
    def settled(self) -> bool:
        """Whether the invented views are no guesses, but renders of an earlier result whose colours are to stay."""
        return any(view.trust == 1 for view in self.invented)

    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest corner of the object's box, to a grid step."""
        inside = self.distance.values < 0
        spans = [inside.any(dim=others).nonzero()[[0, -1], 0] for others in ((1, 2), (0, 2), (0, 1))]
        low, high = (self.distance.origin + self.distance.step * torch.stack(spans, dim=1)).double().cpu().numpy()
        return low, high

    def normals(self, points: Tensor) -> Tensor:
        """(N, 3) unit normals, pointing outwards, at ``points`` (N, 3) on or near the surface."""
        slopes = self.distance.gradient(points, reach=1.5)
        return slopes * slopes.square().sum(dim=1, keepdim=True).clamp_min(1e-24).rsqrt()

    def moved(self, scale: float, offset: np.ndarray) -> Surface:
        """The surface with every point x at ``scale * x + offset``."""
        shift = self.distance.origin.new_tensor(offset)
        distance, doubt = (Grid(g.values * scale, g.origin * scale + shift, g.step * scale) for g in self._grids())
        moved = replace(self, distance=distance, doubt=doubt)
        return moved.with_views(lambda view: replace(view, camera=view.camera.moved(np.eye(3), offset, scale)))

    def with_views(self, change: Callable[[View], View]) -> Surface:
        """The surface with every view that it holds changed."""
        return replace(self, invented=tuple(map(change, self.invented)), reflected=tuple(map(change, self.reflected)))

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
        return arrays | _view_arrays("invented", self.invented) | _view_arrays("reflected", self.reflected)

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], device: torch.device | str = "cpu") -> Surface:
        def grid(name: str) -> Grid:
            step = float(arrays[f"{name}_step"])
            values, origin = (torch.tensor(arrays[key], device=device).float() for key in (name, f"{name}_origin"))
            return Grid(values * step, origin, step)

        return cls(grid("distance"), grid("doubt"), _views_in(arrays, "invented"), _views_in(arrays, "reflected"))

    def _grids(self) -> tuple[Grid, Grid]:
        return self.distance, self.doubt


def _view_arrays(name: str, views: Sequence[View]) -> dict[str, np.ndarray]:
    if not views:
        return {}
    cameras = [view.camera for view in views]
    return {
        name: np.stack([view.rgba for view in views]),
        f"{name}_poses": np.stack([camera.camera_to_world for camera in cameras]),
        f"{name}_lenses": np.array([(each.fx, each.fy, each.cx, each.cy) for each in cameras]),
        f"{name}_trust": np.array([view.trust for view in views]),
    }


def _views_in(arrays: dict[str, np.ndarray], name: str) -> tuple[View, ...]:
    rows = zip(*(arrays.get(f"{name}{part}", ()) for part in ("", "_poses", "_lenses", "_trust")), strict=True)
    return tuple(
        View(rgba, Camera(pose, fx, fy, cx, cy, *rgba.shape[1::-1]), "generated", float(trust))
        for rgba, pose, (fx, fy, cx, cy), trust in rows
    )
