"""The points on which the vote is trained, and whether they are truly inside.

They are scattered about the *predicted* surfaces. Points about the true surface would be inside half the time
wherever they fell, and the vote would learn to fill all that it is unsure of.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from scipy import ndimage
from torch import Tensor

from dcpp.geometry.camera import project
from dcpp.geometry.sampling import sample_stack
from dcpp.lifting.tiles import SIZE, Batch

COUNT = 1536  # per set


def carving(depths: np.ndarray, alpha: np.ndarray, pixel: float) -> np.ndarray:
    """(3, SIZE, SIZE): first and last ``depths`` and ``alpha``, such that reading between pixels never cuts the object.

    At the outline and at occluding edges, the depths are the outermost of their neighbours'.
    """
    signs = np.array([1, -1], np.float32)[:, None, None]
    facing = np.where(depths > 0, depths * signs, 1e3)
    outermost = ndimage.minimum_filter(facing, (1, 3, 3))
    safe = np.where(facing - outermost > 3 * pixel, outermost, facing)
    return np.concatenate([np.where(safe < 1e3, safe, -1e3) * signs, alpha[None]])


@dataclass(frozen=True, eq=False)
class Probes:
    """For one set: where its points go relative to a prediction, and every view of its shoot to judge them by."""

    pixels: Tensor  # (M,) into the set's flattened tiles
    shares: Tensor  # (M,) from 0 at the first surface to 1 at the last
    along: Tensor  # (M,) further along the ray, in expected errors
    aside: Tensor  # (M, 3)
    carvings: Tensor  # (V, 3, SIZE, SIZE)
    world_to_pixel: Tensor  # (V, 3, 4) from the set's frame to the carvings' positions (0 to 1) and depths

    @classmethod
    def drawn(cls, alpha: np.ndarray, carvings: np.ndarray, world_to_pixel: np.ndarray, random: Generator) -> Probes:
        """``alpha`` (tiles, SIZE, SIZE) is that of the set."""
        pixels = random.choice(np.flatnonzero(alpha >= alpha.max() / 2), COUNT)
        shares = np.where(random.random(COUNT) < 0.25, random.random(COUNT), random.random(COUNT) < 0.45)
        aside = random.normal(size=(COUNT, 3)) * random.choice([0.012, 0.04, 0.25], (COUNT, 1), p=[0.55, 0.3, 0.15])
        rest = shares, random.laplace(0, 1.2, COUNT), aside, carvings, world_to_pixel
        return cls(torch.from_numpy(pixels), *(torch.from_numpy(each.astype(np.float32)) for each in rest))

    def to(self, device: torch.device | str) -> Probes:
        return Probes(*(tensor.to(device) for tensor in vars(self).values()))

    def points(self, batch: Batch, tiles: slice, estimate: Tensor) -> Tensor:
        """(M, 3) for the ``estimate`` (N, 4, SIZE, SIZE) of a batch in which the set has those ``tiles``."""
        tile, row, column = torch.unravel_index(self.pixels, (tiles.stop - tiles.start, SIZE, SIZE))
        tile = tile + tiles.start
        first, last, first_doubt, last_doubt = estimate[tile, :, row, column].T
        offsets = first.lerp(last, self.shares) + self.along * first_doubt.lerp(last_doubt, self.shares).exp()
        places = torch.stack([(column + 0.5) / SIZE, (row + 0.5) / SIZE, torch.ones_like(first)], dim=1)
        rays = (batch.pixel_to_world[tile] * places[:, None]).sum(dim=2)
        return batch.positions[tile] + rays * (batch.middles[tile] + batch.radii[tile] * offsets)[:, None] + self.aside

    def inside(self, points: Tensor) -> Tensor:
        """(M,) 1 where no view of the shoot, nor its opposite, sees through a point. This suits open meshes too."""
        pixels, depths = project(self.world_to_pixel, points)
        views = torch.arange(len(depths), device=depths.device)[:, None]
        first, last, alpha = sample_stack(self.carvings, views, *pixels.unbind(-1))
        framed = ((pixels > 0) & (pixels < 1)).all(dim=-1)
        return ((alpha > 0.5) & (~framed | ((first < depths) & (depths < last)))).all(dim=0).float()
