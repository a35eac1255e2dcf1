"""An endless supply of training objects: procedural ones, and variations on a folder of meshes."""

import os
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.random import Generator

from dcpp.data import characters, shapes
from dcpp.data.model import Part, bounds, find_meshes, in_unit_box, load_model
from dcpp.data.textures import Palette

PROCEDURAL = {
    characters.biped: 5,
    characters.quadruped: 2.5,
    shapes.assembly: 3,
    shapes.stack: 1.5,
    shapes.vessel: 2,
    shapes.vehicle: 2.5,
    shapes.hull: 3,
    shapes.frame: 1.5,
    shapes.carved: 1.5,
    shapes.lump: 1,
}
MESH_SHARE = 0.38
GROUP_SHARE = 0.05
FLAT_SHARE = 0.3
HELD_OUT_ONE_IN = 12


def split_meshes(folder: Path) -> tuple[list[Path], list[Path]]:
    """The folder's meshes for training, and those held out.

    The split goes by name, so that copies stay together; by path where a name is as common as ``model.obj``.
    """
    paths = find_meshes(folder)
    uses = Counter(path.stem for path in paths)
    keys = {path: path.stem if uses[path.stem] < 8 else path.relative_to(folder).as_posix() for path in paths}
    held = {path for path, key in keys.items() if zlib.crc32(os.fsencode(key)) % HELD_OUT_ONE_IN == 0}
    return [path for path in paths if path not in held], sorted(held)


@lru_cache(maxsize=512)
def _unit_model(path: Path) -> list[Part]:
    return in_unit_box(load_model(path))


class Objects:
    """Draws objects in the unit box. A subfolder counts by the root of its size, so that rare kinds are not drowned."""

    def __init__(self, meshes: Sequence[Path] = ()) -> None:
        self.meshes = list(meshes)
        _, folder, sizes = np.unique([str(path.parent) for path in meshes], return_inverse=True, return_counts=True)
        self.shares = sizes[folder] ** -0.5 / (sizes**0.5).sum()

    def draw(self, random: Generator, character: bool = False) -> list[Part]:
        if character:
            kind = characters.biped if random.random() < 0.88 else characters.quadruped
            return in_unit_box(kind(random, Palette(random)))
        if random.random() < GROUP_SHARE:
            return in_unit_box(shapes.side_by_side([self._one(random) for _ in range(random.integers(2, 4))], random))
        parts = in_unit_box(self._one(random))
        return in_unit_box(_flat_below(parts, random)) if random.random() < FLAT_SHARE else parts

    def _one(self, random: Generator) -> list[Part]:
        palette = Palette(random)
        if self.meshes and random.random() < MESH_SHARE:
            return _varied(_unit_model(self.meshes[random.choice(len(self.meshes), p=self.shares)]), random, palette)
        shares = np.array(list(PROCEDURAL.values()))
        return list(PROCEDURAL)[random.choice(len(shares), p=shares / shares.sum())](random, palette)


def validation_objects(held_out: Sequence[Path], count: int, random: Generator) -> list[list[Part]]:
    """Up to three quarters are held-out meshes, and the rest are procedural."""
    models = [in_unit_box(load_model(path)) for path in held_out[: count * 3 // 4]]
    return models + [Objects().draw(random) for _ in range(count - len(models))]


def _flat_below(parts: list[Part], random: Generator) -> list[Part]:
    """The object pressed onto a floor: most real things have a flat underside to stand on."""
    low, high = bounds(parts)
    floor = np.array([-np.inf, low[1] + (high[1] - low[1]) * random.uniform(0.02, 0.15), -np.inf])
    return [replace(part, vertices=np.maximum(part.vertices, floor)) for part in parts]


def _varied(parts: list[Part], random: Generator, palette: Palette) -> list[Part]:
    """A mesh stretched, swollen at some heights, with drooping sides (which lowers outstretched arms), or repainted."""
    stretch = np.exp(random.normal(0, 0.15, 3))
    stretch[2] = stretch[0] if random.random() < 0.5 else stretch[2]
    swell, phase = random.uniform(0, 0.3) * (random.random() < 0.4), random.uniform(0, 7)
    droop = np.radians(random.uniform(0, 75)) * (random.random() < 0.5)
    points = np.concatenate([part.vertices for part in parts])
    outer = points[np.abs(points[:, 0]) > 0.3]
    outstretched = len(outer) > 0 and np.ptp(outer[:, 1]) < 0.2 and np.ptp(points[:, 1]) > 0.7

    def bend(part: Part) -> Part:
        x, y, z = part.vertices.T
        if outstretched:
            level, joint = outer[:, 1].mean(), 0.1
            arm, rise = np.abs(x) - joint, y - level
            angle = droop * np.clip(arm / 0.06, 0, 1) * np.clip(3 - np.abs(rise) / 0.06, 0, 1)
            x = np.sign(x) * (joint + arm * np.cos(angle) + rise * np.sin(angle))
            y = level + rise * np.cos(angle) - arm * np.sin(angle)
        girth = 1 + swell * np.sin(5 * y + phase)
        return replace(part, vertices=np.column_stack([x * girth, y, z * girth]) * stretch)

    parts = [bend(part) for part in parts]
    if random.random() < 0.3:
        parts = [palette.paint(replace(part, uv=None, colours=None)) for part in parts]
    return shapes.attached(parts, random, palette, random.integers(1, 4), 0.15) if random.random() < 0.15 else parts
