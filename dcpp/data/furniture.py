"""Procedural furniture. A piece stands on y = 0 and faces +Z; it comes as groups of parts that share a paint."""

from itertools import pairwise

import numpy as np
import trimesh
from numpy.random import Generator

from dcpp.data.model import Part
from dcpp.data.primitives import curve, lathe, superellipsoid, tube
from dcpp.data.shapes import both_sides
from dcpp.data.textures import Palette

Span = tuple[float, float]

_CUBE = trimesh.creation.box((2, 2, 2))


def random_furniture(random: Generator) -> list[Part]:
    kinds = (table, chair, sofa, sofa, cabinet, cabinet, shelves, bed, lamp, plant)
    palette = Palette(random)
    groups = kinds[random.integers(len(kinds))](random)
    return [palette.paint(_joined(group)) for group in groups]


def table(random: Generator) -> list[list[Part]]:
    width, depth, height = random.uniform((0.25, 0.22, 0.35), (0.7, 0.45, 0.8))
    under = height - random.uniform(0.03, 0.12)
    if random.random() < 0.35:
        foot = _turned([random.uniform(0.3, 0.6) * depth, *random.uniform(0.03, 0.07, 3)], (0, under))
        return [[_turned([depth * 1.2] * 2, (under, height))], [foot]]
    return [[_block(width, (under, height), (-depth, depth))], _legs(width, depth, under, random)]


def chair(random: Generator) -> list[list[Part]]:
    width, depth, seat, top, thick = random.uniform((0.2, 0.2, 0.35, 0.8, 0.03), (0.28, 0.26, 0.5, 1.05, 0.07))
    rear = (-depth, thick - depth)
    posts = both_sides(_block((width - thick, width), (seat, top), rear))
    back = [*posts, _block(width, (random.uniform(seat, top - 0.1), top), rear)] * (random.random() < 0.8)
    return [[_block(width, (seat, seat + thick), (-depth, depth))], back + _legs(width, depth, seat, random)]


def sofa(random: Generator) -> list[list[Part]]:
    width, depth, seat, top, thick = random.uniform((0.35, 0.3, 0.3, 0.6, 0.1), (1, 0.45, 0.45, 0.9, 0.22))
    lift, soft, seats = random.uniform(0, 0.14), random.uniform(0.1, 0.4), max(1, round(width / 0.33))
    arm = _block((width - thick, width), (lift, random.uniform(seat, top)), (-depth, depth), soft)
    frame = [
        _block(width, (lift, top), (-depth, thick - depth), soft),
        _block(width, (lift, seat - 0.1), (-depth, depth)),
    ]
    edges = np.linspace(thick - width, width - thick, seats + 1)
    cushions = [_block((a, b), (seat - 0.12, seat), (-depth / 2, depth), 0.4) for a, b in pairwise(edges)]
    return [frame + both_sides(arm), cushions, _legs(width, depth, lift + 0.02, random)]


def cabinet(random: Generator) -> list[list[Part]]:
    width, depth, height = random.uniform((0.2, 0.17, 0.45), (0.65, 0.3, 1.3))
    lift = random.choice([0.01, random.uniform(0.05, 0.25)])
    levels = np.linspace(lift, height, random.integers(2, 6))
    rows = list(pairwise(levels))
    drawers = [_block(width - 0.02, (a + 0.015, b - 0.015), (depth, depth + 0.015)) for a, b in rows]
    handles = [_block(0.05, ((a + b) / 2, (a + b) / 2 + 0.02), (depth, depth + 0.04)) for a, b in rows]
    return [[_block(width, (lift, height), (-depth, depth))], drawers, handles + _legs(width, depth, lift, random)]


def shelves(random: Generator) -> list[list[Part]]:
    width, depth, height, thick = random.uniform((0.25, 0.12, 0.6, 0.02), (0.55, 0.22, 1.4, 0.05))
    levels = np.linspace(0, height - thick, random.integers(3, 7))
    boards = [_block(width, (level, level + thick), (-depth, depth)) for level in levels]
    boards += both_sides(_block((width - thick, width), (0, height), (-depth, depth)))
    boards += [_block(width, (0, height), (-depth, thick - depth))] * (random.random() < 0.7)
    rows = [(level, *np.sort(random.uniform(-width, width, 2))) for level in levels[:-1]]
    return [boards, [_block((a, b), (level, level + 0.7 * levels[1]), (-depth, depth / 2)) for level, a, b in rows]]


def bed(random: Generator) -> list[list[Part]]:
    width, length, lift, top, head = random.uniform((0.35, 0.7, 0.02, 0.3, 0.5), (0.7, 0.85, 0.15, 0.45, 0.9))
    frame = [_block(width, (lift, top - 0.1), (-length, length)), _block(width, (0, head), (-length, 0.06 - length))]
    pillow = _block(0.7 * width, (top - 0.03, top + 0.1), (0.1 - length, 0.4 - length), 0.6)
    mattress = _block(width, (top - 0.14, top), (-length, length), 0.2)
    return [frame + _legs(width, length, lift, random), [mattress], [pillow]]


def lamp(random: Generator) -> list[list[Part]]:
    height, shade, foot, pole = random.uniform((0.5, 0.12, 0.08, 0.012), (1.1, 0.24, 0.17, 0.04))
    stand = [_turned([foot, foot], (0, 0.04)), _turned([pole, pole], (0, height))]
    return [stand, [_turned([shade, shade * random.uniform(0.4, 1)], (height, height + 1.4 * shade))]]


def plant(random: Generator) -> list[list[Part]]:
    radius, height = random.uniform((0.12, 0.2), (0.22, 0.4))
    tips = random.normal((0, height + 0.4, 0), (0.16, 0.1, 0.16), (random.integers(4, 9), 3))
    leaves = [tube([(0, height - 0.05, 0), tip * (0.4, 0.85, 0.4), tip], [0.01, 0.06, 0.015], 6) for tip in tips]
    return [[_turned(list(radius * random.uniform(0.65, 1, 3)), (0, height))], leaves]


def _joined(group: list[Part]) -> Part:
    starts = np.cumsum([0, *(len(part.vertices) for part in group)])
    faces = np.concatenate([part.faces + start for part, start in zip(group, starts, strict=False)])
    return Part(np.concatenate([part.vertices for part in group]), faces)


def _block(across: float | Span, up: Span, along: Span, roundness: float = 0.0) -> Part:
    """A box. One number ``across`` is its half width."""
    low, high = np.array([across if isinstance(across, tuple) else (-across, across), up, along]).T
    unit = superellipsoid(roundness, roundness) if roundness else Part(np.array(_CUBE.vertices), np.array(_CUBE.faces))
    return unit.moved((high - low) / 2, (high + low) / 2)


def _turned(radii: list[float], up: Span) -> Part:
    count = 2 * len(radii)
    return lathe(np.pad(curve(radii, count), 1), np.pad(np.linspace(*up, count), 1, "edge"))


def _legs(width: float, depth: float, height: float, random: Generator) -> list[Part]:
    thick, inset = random.uniform((0.03, 0), (0.08, 0.05))
    leg = _block((width - inset - thick, width - inset), (0, height), (depth - inset - thick, depth - inset))
    return both_sides(leg, leg.moved(np.array([1, 1, -1])))
