"""Batches for the depth lifter, made as training goes. A batch depends only on the seed and its number."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import Dataset

from dcpp.data.objects import Objects
from dcpp.data.shapes import turn
from dcpp.lifting.tiles import COLOUR, SIZE, Batch, Tile, TileSet
from dcpp.training.shoots import Shoot, shoot

POINTS_PER_SET = 1536
COUNT_SHARES = {1: 0.06, 2: 0.52, 3: 0.14, 4: 0.22, 5: 0.03, 6: 0.03}


@dataclass(frozen=True, eq=False)
class Lesson:
    batch: Batch
    offsets: Tensor  # (N, 2, SIZE, SIZE) the first and last surface, in radii behind the centre
    known: Tensor  # (N, 1, SIZE, SIZE) 1 where the ray meets the object
    points: Tensor  # (sets, M, 3) in each set's frame
    inside: Tensor  # (sets, M)

    @classmethod
    def of(cls, shoots: Sequence[Shoot], centres: Sequence[np.ndarray]) -> Lesson:
        sets = [TileSet(part.tiles, centre) for part, centre in zip(shoots, centres, strict=True)]
        depths = np.concatenate([part.depths for part in shoots])
        middles = np.concatenate([group.middles for group in sets]).reshape(-1, 1, 1, 1).astype(np.float32)
        radii = np.concatenate([group.radii for group in sets]).reshape(-1, 1, 1, 1).astype(np.float32)
        known = depths[:, :1] > 0
        points = [(part.points - group.centre) / group.unit for part, group in zip(shoots, sets, strict=True)]
        arrays = (depths - middles) / radii * known, known, np.stack(points), np.stack([s.inside for s in shoots])
        return cls(Batch.of(sets), *(torch.from_numpy(array).float() for array in arrays))

    def to(self, device: torch.device | str) -> Lesson:
        tensors = (self.offsets, self.known, self.points, self.inside)
        return Lesson(self.batch.to(device), *(tensor.to(device) for tensor in tensors))


class Lessons(Dataset[Lesson]):
    """Each batch draws on a window of recent shoots, which slides on by ``fresh`` shoots a batch.

    Batches are dealt in turn to ``streams`` windows, so that as many workers each render only their own shoots.
    """

    def __init__(self, objects: Objects, seed: int, tiles: int, fresh: float, window: int, streams: int = 1) -> None:
        self.objects, self.seed, self.tiles = objects, seed, tiles
        self.fresh, self.window, self.streams = fresh, window, streams
        self._cache: dict[tuple[int, int], Shoot] = {}

    def __getitem__(self, index: int) -> Lesson:
        random = np.random.default_rng([self.seed, index])
        turn_number, stream = divmod(index, self.streams)
        oldest = int(turn_number * self.fresh)
        self._cache = {key: value for key, value in self._cache.items() if key[1] >= oldest}
        shoots, centres, room = [], [], self.tiles
        while room:
            count = min(room, random.choice(list(COUNT_SHARES), p=list(COUNT_SHARES.values())))
            key = stream, oldest + int(random.integers(self.window))
            if key not in self._cache:
                own = np.random.default_rng([self.seed, *key, 1])
                self._cache[key] = shoot(self.objects.draw(own), own)
            shoots.append(_varied(chosen(self._cache[key], _layout(count, random), random), random))
            centres.append(random.normal(0, random.choice([0.003, 0.03, 0.08], p=[0.7, 0.22, 0.08]), 3))
            room -= count
        return Lesson.of(shoots, centres)


def chosen(whole: Shoot, tiles: Sequence[int], random: Generator) -> Shoot:
    """Some of a shoot's tiles and points."""
    points = random.choice(len(whole.points), POINTS_PER_SET, replace=False)
    return Shoot([whole.tiles[i] for i in tiles], whole.depths[list(tiles)], whole.points[points], whole.inside[points])


def _layout(count: int, random: Generator) -> list[int]:
    """Mostly the usual views (front and back first, then the sides), else any."""
    if random.random() < 0.15:
        return [int(i) for i in random.permutation(6)[:count]]
    start = random.choice(4, p=[0.55, 0.15, 0.15, 0.15])
    return [*((start + quarter) % 4 for quarter in (0, 2, 1, 3)), 4, 5][:count]


def _varied(part: Shoot, random: Generator) -> Shoot:
    """The shoot in other colours, perhaps mirrored, and perhaps with the small errors of real cameras."""
    order, gain = random.permutation(3), random.uniform(0.75, 1.15)
    mirrored, sloppy = random.random() < 0.5, random.uniform(0, 1) * (random.random() < 0.25)
    tiles = []
    for tile in part.tiles:
        planes, camera = tile.planes.copy(), tile.camera
        exposure = np.float32(gain * (1 + random.normal(0, 0.01 + 0.1 * sloppy)))
        planes[COLOUR] = planes[order] * exposure + planes[3] * (exposure - 1) / 2
        if sloppy:
            left, top, right, bottom = random.normal(0, 1.5 * sloppy, 4)
            camera = camera.cropped((left, top, SIZE + right, SIZE + bottom), SIZE, SIZE)
            camera = camera.moved(turn("xyz", random.normal(0, [2, 3, 0.5]) * sloppy))
        tiles.append(Tile(planes, camera).mirrored() if mirrored else Tile(planes, camera))
    if mirrored:
        return Shoot(tiles, part.depths[..., ::-1], part.points * np.float32([-1, 1, 1]), part.inside)
    return replace(part, tiles=tiles)
