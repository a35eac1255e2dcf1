"""Composed scenes as in MOVIS: a few pieces of furniture on one floor, and cameras round them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.random import Generator
from PIL import Image

from dcpp.data.furniture import random_furniture
from dcpp.data.model import Part, bounds, in_unit_box, load_model
from dcpp.data.shapes import turn
from dcpp.geometry.camera import OBJAVERSE_FOV, Camera

PIECES = (3, 6)
AIM_REACH = 0.2  # cameras look at a point this near to the middle of the floor
TALL = 0.8
CAMERA_RANGES = {False: ((2, 1.3), (40, 1.7)), True: ((10, 1.8), (60, 2.2))}  # elevation and distance, by "is tall"
TEXTURE_SIDE = 256  # at most
_ANGLES = np.radians(np.arange(0, 360, 15))
_ACROSS = np.stack([np.cos(_ANGLES), np.zeros_like(_ANGLES), np.sin(_ANGLES)])  # (3, 24) directions on the floor


@dataclass(frozen=True, eq=False)
class Composed:
    """A scene with a longest side of 1. Its cameras look at the origin; each piece's parts share an instance."""

    parts: list[Part]
    tall: bool

    def camera(self, random: Generator, size: int, fov: float = OBJAVERSE_FOV) -> Camera:
        """From the paper's range. With another lens it stands where the scene looks as large."""
        elevation, distance = random.uniform(*CAMERA_RANGES[self.tall])
        distance *= np.tan(np.radians(OBJAVERSE_FOV) / 2) / np.tan(np.radians(fov) / 2)
        return Camera.orbit(random.uniform(0, 360), elevation, distance, fov, size)


def compose(random: Generator, meshes: Sequence[Path] = (), procedural: float = 0.0) -> Composed:
    """The share ``procedural`` of the pieces is not from ``meshes``; without any, all are."""
    count, square = random.integers(PIECES[0], PIECES[1] + 1), random.uniform(0, 360)
    tidy = random.random() < 0.4
    parts: list[Part] = []
    reaches: list[np.ndarray] = []
    for instance in range(1, count + 1):
        made = not meshes or random.random() < procedural
        piece = in_unit_box(random_furniture(random)) if made else _loaded(meshes[int(random.integers(len(meshes)))])
        yaw = square + 90 * random.integers(4) if tidy else random.uniform(0, 360)
        piece = [part.moved(turn("y", yaw)) for part in piece]
        size = random.uniform(0.55, 1)
        reach = size * np.max([(part.vertices @ _ACROSS).max(axis=0) for part in piece], axis=0)
        place = _free_place(reach, reaches, random)
        offset = place - (0, size * bounds(piece)[0][1], 0)
        parts += [replace(part.moved(size, offset), instance=instance) for part in piece]
        reaches.append(reach + place @ _ACROSS)
    parts = in_unit_box(parts)
    height = 2 * bounds(parts)[1][1]
    aim = random.standard_normal(3)
    aim *= AIM_REACH * random.random() ** (1 / 3) / np.linalg.norm(aim)
    return Composed(
        [part.moved(1.0, (aim[0], height / 2 - abs(aim[1]), aim[2])) for part in parts], bool(height > TALL)
    )


def _free_place(reach: np.ndarray, others: list[np.ndarray], random: Generator) -> np.ndarray:
    """(3,) near the middle, where a line on the floor parts a footprint from each of the others.

    A footprint is known by how far it reaches in each direction of ``_ACROSS``.
    """
    ways = _ACROSS.T[random.integers(len(_ANGLES), size=2)]
    places = (np.arange(0, 9, 0.04)[:, None, None] * ways).reshape(-1, 3)
    starts = places @ _ACROSS - np.roll(reach, len(reach) // 2) - random.uniform(0.02, 0.2)
    free = np.ones(len(places), bool)
    for other in others:
        free &= (starts > other).any(axis=1)
    return places[free.argmax()]


@lru_cache(maxsize=512)
def _loaded(path: Path) -> list[Part]:
    def small(texture: np.ndarray) -> np.ndarray:
        return np.asarray(Image.fromarray(texture).reduce(-(-max(texture.shape) // TEXTURE_SIDE)))

    return [replace(part, texture=small(part.texture)) for part in in_unit_box(load_model(path))]
