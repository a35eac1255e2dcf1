"""Batches for the depth lifter, made as training goes. A batch depends only on the seed and its number."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import Dataset

from dcpp.data.objects import Objects
from dcpp.data.shapes import turn
from dcpp.lifting.tiles import ALPHA, COLOUR, SIZE, Batch, Tile, TileSet
from dcpp.training.probes import Probes
from dcpp.training.recipe import Recipe
from dcpp.training.shoots import Shoot, random_cameras, shoot

COUNT_SHARES = {1: 0.05, 2: 0.53, 3: 0.14, 4: 0.22, 5: 0.03, 6: 0.03}
FRONT_AND_BACK = 0.65  # the share of sets from FAR that are given so, besides those among the counts above
FAR = 6  # object sizes, from where perspective no longer tells depth


@dataclass(frozen=True, eq=False)
class Example:
    """One set of tiles and its truth."""

    group: TileSet
    depths: np.ndarray  # (tiles, 2, SIZE, SIZE)
    probes: Probes

    @classmethod
    def of(cls, whole: Shoot, layout: Sequence[int], random: Generator, varied: bool = True) -> Example:
        """The tiles ``layout`` of a shoot: if ``varied``, recoloured, perhaps mirrored, and with small errors."""
        if varied and random.random() < 0.5:
            whole = Shoot([tile.mirrored() for tile in whole.tiles], whole.depths[..., ::-1], whole.carvings[..., ::-1])
        tiles = [whole.tiles[index] for index in layout]
        centre = random.normal(0, random.choice([0.003, 0.03, 0.08], p=[0.7, 0.22, 0.08]), 3) * varied
        if _depth_is_open(tiles):
            centre = centre * 0.1 + _bulk(tiles[0], whole.depths[layout[0]])
        group = TileSet(_varied(tiles, random) if varied else tiles, centre)
        to_world = np.diag([group.unit] * 3 + [1.0])
        to_world[:3, 3] = centre
        matrices = np.stack([tile.camera.resized(1, 1).world_to_pixel @ to_world for tile in whole.tiles])
        probes = Probes.drawn(whole.carvings[list(layout), 2], whole.carvings, matrices, random)
        return cls(group, whole.depths[list(layout)], probes)


@dataclass(frozen=True, eq=False)
class Lesson:
    batch: Batch
    offsets: Tensor  # (N, 2, SIZE, SIZE) the first and last surface, in radii behind the centre
    known: Tensor  # (N, 1, SIZE, SIZE) 1 where the ray meets the object
    probes: list[Probes]  # per set

    @classmethod
    def of(cls, examples: Sequence[Example]) -> Lesson:
        batch = Batch.of([example.group for example in examples])
        depths = torch.cat([torch.from_numpy(example.depths) / example.group.unit for example in examples])
        known = (depths[:, :1] > 0).float()
        offsets = (depths - batch.middles.view(-1, 1, 1, 1)) / batch.radii.view(-1, 1, 1, 1)
        return cls(batch, offsets * known, known, [example.probes for example in examples])

    def to(self, device: torch.device | str) -> Lesson:
        probes = [each.to(device) for each in self.probes]
        return Lesson(self.batch.to(device), self.offsets.to(device), self.known.to(device), probes)


class Lessons(Dataset[Lesson]):
    """Each batch draws on a window of recent shoots, which slides on by ``fresh_objects`` shoots a batch.

    Batches are dealt in turn to ``streams`` windows, so that as many workers each render only their own shoots.
    """

    def __init__(self, objects: Objects, recipe: Recipe, streams: int = 1) -> None:
        self.objects, self.recipe, self.streams = objects, recipe, streams
        self._cache: dict[tuple[int, int], Shoot] = {}

    def __getitem__(self, index: int) -> Lesson:
        recipe = self.recipe
        random = np.random.default_rng([recipe.seed, index])
        turn_number, stream = divmod(index, self.streams)
        oldest = int(turn_number * recipe.fresh_objects)
        self._cache = {key: value for key, value in self._cache.items() if key[1] >= oldest}
        examples, room = [], recipe.tiles
        while room:
            key = stream, oldest + int(random.integers(recipe.window))
            if key not in self._cache:
                self._cache[key] = self._shoot(np.random.default_rng([recipe.seed, *key, 1]))
            layout = _layout(self._cache[key], random)[:room]
            examples.append(Example.of(self._cache[key], layout, random))
            room -= len(layout)
        return Lesson.of(examples)

    def _shoot(self, random: Generator) -> Shoot:
        cameras = random_cameras(random, self.recipe.drawings)
        character = cameras[0].fov < 3 and random.random() < 0.78  # what is drawn without perspective mostly is one
        return shoot(self.objects.draw(random, character), cameras, random)


def _depth_is_open(tiles: Sequence[Tile]) -> bool:
    """Whether the tiles would look the same with the object moved along their line of sight."""
    first = tiles[0].camera
    return first.distance > FAR and all(abs(tile.camera.forward @ first.forward) > 0.995 for tile in tiles)


def _bulk(tile: Tile, depths: np.ndarray) -> np.ndarray:
    """(3,) the point on the line of sight at the depth where most of the object is.

    The middle of its box would not do: an unseen tail moves that, and every other depth would be as unsure as the tail.
    """
    camera, middles = tile.camera, depths.mean(axis=0)[depths[0] > 0]
    return camera.forward * (np.median(middles) + camera.position @ camera.forward) if len(middles) else np.zeros(3)


def _layout(whole: Shoot, random: Generator) -> list[int]:
    """Mostly the usual views (front and back first, then the sides), else any."""
    if whole.tiles[0].camera.distance > FAR and random.random() < FRONT_AND_BACK:
        return [0, 2]
    count = random.choice(list(COUNT_SHARES), p=list(COUNT_SHARES.values()))
    if random.random() < 0.12:
        return [int(i) for i in random.permutation(7)[:count]]
    start = random.choice(4, p=[0.55, 0.15, 0.15, 0.15])
    return [*((start + quarter) % 4 for quarter in (0, 2, 1, 3)), 4, 5][:count]


def _varied(tiles: Sequence[Tile], random: Generator) -> list[Tile]:
    """The tiles in other colours, and at times with the small errors of real cameras."""
    order, gain = random.permutation(3), random.uniform(0.75, 1.15)
    sloppy = random.uniform(0, 1) * (random.random() < 0.2)
    varied = []
    for tile in tiles:
        planes = tile.planes.copy()
        exposure = np.float32(gain * (1 + random.normal(0, 0.01 + 0.1 * sloppy)))
        planes[COLOUR] = planes[order] * exposure + planes[ALPHA] * (exposure - 1) / 2
        left, top, right, bottom = random.normal(0, 1.5 * sloppy, 4)
        camera = tile.camera.cropped((left, top, SIZE + right, SIZE + bottom), SIZE, SIZE)
        varied.append(Tile(planes, camera.moved(turn("xyz", random.normal(0, [2, 3, 0.5]) * sloppy))))
    return varied
