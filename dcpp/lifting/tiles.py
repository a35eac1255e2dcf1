"""The lifter's input: each view cropped to a small square round the object, and sets of such tiles as tensors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from dcpp.geometry.camera import Camera
from dcpp.geometry.outline import inflation, outline_distance
from dcpp.geometry.view import View

SIZE = 128
MARGIN = 1.08  # a tile's side over the object's longer side
NEIGHBOURS = 3
COLOUR, ALPHA, OUTLINE, INFLATION = slice(0, 3), slice(3, 4), slice(4, 5), slice(5, 6)


@dataclass(frozen=True, eq=False)
class Tile:
    """Lengths in a tile are in radii: half of its side, at the depth of the object's centre."""

    planes: np.ndarray  # (6, SIZE, SIZE): COLOUR about mid-grey and times alpha, ALPHA, OUTLINE distance, INFLATION
    camera: Camera

    @classmethod
    def from_square(cls, rgba: np.ndarray, camera: Camera) -> Tile:
        """From a picture (SIZE, SIZE, 4) that is already cropped."""
        values = rgba.transpose(2, 0, 1).astype(np.float32) / 255
        alpha = values[3]
        coarse = alpha.reshape(SIZE // 2, 2, SIZE // 2, 2).mean(axis=(1, 3)) > 0.3
        height = inflation(coarse).repeat(2, axis=0).repeat(2, axis=1) * (4 / SIZE)
        return cls(np.stack([*(values[:3] - 0.5) * alpha, alpha, outline_distance(alpha) * (2 / SIZE), height]), camera)

    @classmethod
    def from_view(cls, view: View) -> Tile:
        picture = Image.fromarray(view.rgba)
        seen = picture.getchannel("A").point(lambda alpha: 255 * (alpha > 63)).getbbox() or (0, 0, *picture.size)
        limit = np.array(picture.size)
        corner, side = tile_square(np.array(seen[:2]), np.array(seen[2:]), limit)
        (left, top), side = corner.round().astype(int).tolist(), round(side)
        box = (left, top, left + side, top + side)
        rows, columns = (np.arange(box[axis], box[axis] + side).clip(0, limit[axis] - 1) for axis in (1, 0))
        square = Image.fromarray(view.rgba[rows][:, columns]).resize((SIZE, SIZE), Image.Resampling.HAMMING)
        return cls.from_square(np.asarray(square), view.camera.cropped(box, SIZE, SIZE))

    def mirrored(self) -> Tile:
        """The tile of the object's mirror image in X."""
        return Tile(self.planes[..., ::-1], self.camera.mirrored(np.array([1.0, 0, 0]), np.zeros(3)))


@dataclass(frozen=True, eq=False)
class TileSet:
    """Tiles of one object, and the frame in which the lifter sees it: about ``centre``, in lengths of ``unit``."""

    tiles: Sequence[Tile]
    centre: np.ndarray

    @classmethod
    def located(cls, tiles: Sequence[Tile]) -> TileSet:
        """Centred on the origin if the tiles are; else where their middle rays meet.

        Rays in one line leave the depth open. Then, of the origin and the middle between opposite cameras, the one
        at which the tiles are more alike in size is taken.
        """
        cameras = [tile.camera for tile in tiles]
        rays = np.stack([camera.rays(np.full((1, 2), SIZE / 2))[0] for camera in cameras]).astype(float)
        rays /= np.linalg.norm(rays, axis=1, keepdims=True)
        positions = np.stack([camera.position for camera in cameras])
        seen = [camera.project(np.zeros((1, 3))) for camera in cameras]
        aimed = all(depth[0] > 0 and np.abs(pixel / SIZE - 0.5).max() < 0.25 for pixel, depth in seen)
        opposed = (rays @ rays.T).min() < -0.99
        guess = (positions + (0 if opposed else rays * (np.linalg.norm(positions, axis=1).mean() or 1))).mean(axis=0)
        across = np.eye(3) - rays[:, :, None] * rays[:, None]
        pull = np.einsum("nij,nj->i", across, positions - guess)
        met = cls(tiles, guess + np.linalg.lstsq(across.sum(axis=0), pull, rcond=2e-3)[0])
        origin = cls(tiles, np.zeros(3))
        return origin if aimed and not (opposed and origin.imbalance > 1.25 * met.imbalance) else met

    @property
    def imbalance(self) -> float:
        return self.unit / max(self.radii.min(), 1e-30)

    @property
    def middles(self) -> np.ndarray:
        """(V,) the depth of the centre in each tile."""
        return np.array([(self.centre - tile.camera.position) @ tile.camera.forward for tile in self.tiles])

    @property
    def radii(self) -> np.ndarray:
        return self.middles * np.array([SIZE / 2 / tile.camera.fx for tile in self.tiles])

    @property
    def unit(self) -> float:
        return float(self.radii.max())


@dataclass(frozen=True, eq=False)
class Batch:
    """N tiles of several sets, each set in its own frame. Pixel positions run from 0 to 1 across a tile."""

    planes: Tensor  # (N, 6, SIZE, SIZE)
    world_to_pixel: Tensor  # (N, 3, 4)
    pixel_to_world: Tensor  # (N, 3, 3)
    positions: Tensor  # (N, 3)
    middles: Tensor  # (N,)
    radii: Tensor  # (N,)
    pairs: Tensor  # (2, P): every tile with every other of its set
    neighbours: Tensor  # (2, E): every tile with the few that it is compared with
    counts: tuple[int, ...]  # tiles per set

    @classmethod
    def of(cls, sets: Sequence[TileSet]) -> Batch:
        cameras: list[Camera] = []
        pairs: list[tuple[int, int]] = []
        neighbours: list[tuple[int, int]] = []
        for group in sets:
            start, unit = len(cameras), group.unit
            own = [tile.camera.moved(np.eye(3), -group.centre / unit, 1 / unit).resized(1, 1) for tile in group.tiles]
            forwards = np.stack([camera.forward for camera in own])
            pairs += [(start + i, start + j) for i in range(len(own)) for j in range(len(own)) if i != j]
            neighbours += [(start + i, start + j) for i in range(len(own)) for j in _neighbours(forwards, i)]
            cameras += own

        def stacked(arrays: Sequence[np.ndarray]) -> Tensor:
            return torch.from_numpy(np.stack(arrays).astype(np.float32))

        return cls(
            stacked([tile.planes for group in sets for tile in group.tiles]),
            stacked([camera.world_to_pixel for camera in cameras]),
            stacked([camera.pixel_to_world for camera in cameras]),
            stacked([camera.position for camera in cameras]),
            stacked([middle for group in sets for middle in group.middles / group.unit]),
            stacked([radius for group in sets for radius in group.radii / group.unit]),
            torch.tensor(pairs, dtype=torch.long).reshape(-1, 2).T,
            torch.tensor(neighbours, dtype=torch.long).reshape(-1, 2).T,
            tuple(len(group.tiles) for group in sets),
        )

    def to(self, device: torch.device | str) -> Batch:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return Batch(**{name: v if name == "counts" else v.to(device) for name, v in values.items()})

    def rays(self, size: int) -> Tensor:
        """(N, 3, size²) the direction through every pixel of the tiles at that size."""
        steps = (torch.arange(size, device=self.planes.device) + 0.5) / size
        y, x = torch.meshgrid(steps, steps, indexing="ij")
        return self.pixel_to_world @ torch.stack([x, y, torch.ones_like(x)]).flatten(1)

    def depths(self, offsets: Tensor) -> Tensor:
        """Depths along the axis from ``offsets`` (N, ...), which are in radii behind the centre."""
        shape = (-1,) + (1,) * (offsets.ndim - 1)
        return self.middles.view(shape) + self.radii.view(shape) * offsets


def tile_square(low: np.ndarray, high: np.ndarray, limit: np.ndarray) -> tuple[np.ndarray, float]:
    """The corner and side of the tile for an object from ``low`` to ``high`` (2,) in a picture of size ``limit``.

    Where the frame cuts the object off, the tile ends too, and so the lifter knows that it goes on.
    """
    before, beyond = low <= 0, high >= limit
    low, high = low.clip(0, limit), high.clip(0, limit)
    side = float((high - low).max())
    side *= 1 if (before & beyond & (limit == side)).any() else MARGIN
    return np.where(before, 0, np.where(beyond, limit - side, (low + high - side) / 2)), side


def _neighbours(forwards: np.ndarray, own: int) -> list[int]:
    """The nearest view, the nearest on the other side of this one, and the most opposite."""
    others = [int(i) for i in np.argsort(-(forwards @ forwards[own]).round(4), kind="stable") if i != own]
    if len(others) <= NEIGHBOURS:
        return others
    aside = forwards - np.outer(forwards @ forwards[own], forwards[own])
    beyond = [i for i in others[1:-1] if aside[i] @ aside[others[0]] < 0]
    return [others[0], (beyond or others[1:])[0], others[-1]]
