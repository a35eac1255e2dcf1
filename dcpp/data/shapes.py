"""Procedural things: assemblies, vessels, vehicles, hollow bodies, frames, carved blocks and lumps."""

from dataclasses import replace

import manifold3d
import mcubes
import numpy as np
from numpy.random import Generator
from scipy import ndimage
from scipy.spatial.transform import Rotation

from dcpp.data.model import Part, bounds
from dcpp.data.primitives import curve, lathe, loft, ring, superellipsoid, tube
from dcpp.data.textures import Palette

Y_TO_X = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]])
Y_TO_Z = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])


def turn(axes: str, degrees: float | np.ndarray | list) -> np.ndarray:
    """The matrix of turns about fixed axes, such as ``turn("y", 90)``."""
    return Rotation.from_euler(axes, degrees, degrees=True).as_matrix()


def both_sides(*parts: Part) -> list[Part]:
    """The parts and their mirror images in X."""
    return [*parts, *(part.moved(np.array([-1, 1, 1])) for part in parts)]


def rippled(part: Part, random: Generator, depth: float, waves: float) -> Part:
    """The part bent by a smooth random field with about ``waves`` radians across it."""
    size = np.ptp(part.vertices, axis=0).max()
    phases = part.vertices @ random.normal(0, waves / size, (3, 6)) + random.uniform(0, 7, 6)
    return replace(part, vertices=part.vertices + np.sin(phases) @ random.normal(0, depth * size / 2, (6, 3)))


def solid(random: Generator) -> Part:
    """A ball, cylinder, box, turned piece or ring that fills about [-1, 1]³."""
    kind, hard = random.integers(8), random.uniform(0.03, 0.4)
    if kind == 0:
        return ring(random.uniform(0.06, 0.4))
    if kind == 1:
        radii = curve(random.uniform(0.2, 1, random.integers(2, 6)), 16)
        return lathe(np.pad(radii, 1), np.pad(np.linspace(-1, 1, 16), 1, "edge"), random.choice([1, 1, hard]))
    return superellipsoid(*[(1, 1), (0.7, 0.7), (hard, 1), (hard, 1), (hard, hard), (hard, hard)][kind - 2])


def attached(
    parts: list[Part], random: Generator, palette: Palette, count: int | np.integer, size: float
) -> list[Part]:
    """``parts`` with solids and wires stuck on, mostly square to the axes and often in mirrored pairs."""
    parts, mirrored, square = list(parts), random.random() < 0.65, random.random() < 0.7
    for _ in range(count):
        host = parts[int(len(parts) * random.random() ** 2)].vertices
        at = (host[random.integers(len(host))] * 9 + host.mean(axis=0)) / 10
        if random.random() < 0.2:
            path = np.cumsum([at, *random.normal(0, size, (random.integers(1, 4), 3))], axis=0)
            part = tube(path, size * random.uniform(0.06, 0.3) * random.uniform(0.7, 1.3, 2))
        else:
            pose = [np.eye(3), Y_TO_X, Y_TO_Z][random.integers(3)] if square else turn("xyz", random.uniform(0, 360, 3))
            half = size * np.exp(random.uniform(-1.6, 0.2, 3))
            half[2] = half[0] if random.random() < 0.6 else half[2]
            part = solid(random).moved(pose * half, at)
        part = palette.paint(part)
        parts += both_sides(part) if mirrored else [part]
    return parts


def assembly(random: Generator, palette: Palette) -> list[Part]:
    core = palette.paint(solid(random).moved(random.uniform(0.2, 1, 3)))
    return attached([core], random, palette, random.integers(0, 9), random.uniform(0.3, 0.8))


def stack(random: Generator, palette: Palette) -> list[Part]:
    """Round pieces on one axis: a bottle, a lamp, a chess piece."""
    parts, level, radius, section = [], 0.0, random.uniform(0.3, 1), random.choice([1, 1, 1, 0.2])
    for _ in range(random.integers(2, 7)):
        half = random.uniform(0.06, 0.5)
        piece = solid(random) if random.random() < 0.5 else superellipsoid(random.uniform(0.1, 1), section)
        parts.append(palette.paint(piece.moved(np.array([radius, half, radius]), (0, level + half * 0.8, 0))))
        level += half * random.uniform(1, 1.6)
        radius = np.clip(radius * random.choice([0.3, 0.6, 0.8, 0.9, 1.4]), 0.07, 1)
    return parts


def vessel(random: Generator, palette: Palette) -> list[Part]:
    """A cup, bowl, pot or hat, open or lidded, with handles and a spout at times."""
    height, wall = np.exp(random.uniform(-0.9, 1.1)), random.uniform(0.03, 0.12)
    radii = curve(random.uniform(0.45, 1, random.integers(2, 6)), 14)
    radii[:4] *= 1 - random.uniform(0, 0.5) * np.linspace(1, 0, 4) ** 2
    levels = np.linspace(0, height, 14)
    if lidded := random.random() < 0.45:
        lid = np.linspace(0, np.pi / 2, 7)[1:]
        rest = radii[-1] * np.cos(lid), height + random.uniform(0.05, 0.6) * np.sin(lid)
    else:
        rest = np.append(radii[::-1] - wall, 0), np.maximum(np.append(levels[::-1], 0), wall)
    body = lathe(np.r_[0, radii, rest[0]], np.r_[0, levels, rest[1]], random.choice([1, 1, 1, 0.2, 0.5]))
    parts = [body.moved(np.array([1, 1, random.choice([1, 1, 1, 0.65])]))]
    if lidded:
        parts.append(solid(random).moved(random.uniform(0.08, 0.3), (0, rest[1][-1] + 0.05, 0)))
    if random.random() < 0.55:
        arc, out = np.linspace(0, np.pi, 7), random.uniform(0.3, 0.7)
        x = np.linspace(radii[11], radii[3], 7) + out * np.sin(arc) ** 0.7 * (arc < 3)
        path = np.column_stack([x, levels[7] + (levels[11] - levels[7]) * np.cos(arc), 0 * x])
        handle = tube(path, [random.uniform(0.04, 0.11)] * 2)
        parts += both_sides(handle) if random.random() < 0.2 else [handle]
    if random.random() < 0.25:
        reach = random.uniform(0.3, 0.8)
        spout = [(-radii[5], levels[5], 0), (-1 - reach / 2, levels[8], 0), (-1 - reach, height, 0)]
        parts.append(tube(spout, [random.uniform(0.1, 0.25), 0.07]))
    upright = np.array([1, random.choice([1, 1, 1, 1, -1]), 1])
    return [palette.paint(part.moved(upright)) for part in parts]


def vehicle(random: Generator, palette: Palette) -> list[Part]:
    width, height, hard = random.uniform(0.25, 0.7), random.uniform(0.25, 0.9), random.uniform(0.05, 0.5)
    if random.random() < 0.4:
        parts = [loft([width] * 2, list(height * random.uniform(0.5, 1.3, 5)), [0, 0], hard)]
    else:
        box, cabin = superellipsoid(hard, hard), random.uniform(0.3, 0.85)
        middle = (0, height * 0.7, random.uniform(-1, 1) * (1 - cabin))
        parts = [
            box.moved(np.array([width, height * 0.3, 1]), (0, height * 0.3, 0)),
            box.moved(np.array([width * random.uniform(0.8, 1), height * random.uniform(0.25, 0.7), cabin]), middle),
        ]
    parts = attached([palette.paint(part) for part in parts], random, palette, random.integers(0, 6), 0.25)
    radius, tread = random.uniform(0.12, 0.35), random.uniform(0.04, 0.12)
    tyre = palette.paint(superellipsoid(0.4, 1).moved(Y_TO_X * np.array([radius, tread, radius])))
    hub = palette.paint(superellipsoid(0.6, 1).moved(Y_TO_X * np.array([radius / 2, tread * 1.2, radius / 2])))
    track, level = width + tread * random.uniform(-0.8, 1), radius * random.uniform(-0.2, 0.5)
    for z in np.linspace(-1, 1, random.choice([2, 2, 2, 3])) * random.uniform(0.5, 0.75):
        parts += both_sides(tyre.moved(1.0, (track, level, z)), hub.moved(1.0, (track, level, z)))
    return parts


def hull(random: Generator, palette: Palette) -> list[Part]:
    """A long body with a flat underside and often a hollow in its top: a boat, a shoe, a bag."""
    width, height = random.uniform(0.25, 0.55), random.uniform(0.3, 1.1)
    widths, tops = list(width * random.uniform(0.7, 1.1, 4)), height * random.uniform(0.3, 1.1, 5)
    tops = np.sort(tops)[::-1] if random.random() < 0.6 else tops
    body = loft(widths, list(tops), [-0.3 * height] * 2, random.uniform(0.5, 1))
    x, y, z = body.vertices.T
    y = np.maximum(y, 0)
    if random.random() < 0.7:
        length = random.uniform(0.3, 0.8)
        away = np.hypot(x / (0.7 * min(widths)), (z + 0.88 - length) / length)
        y = y * (1 - random.uniform(0.5, 0.9) * np.clip((1 - away) * 5, 0, 1))
    parts = [replace(body, vertices=np.column_stack([x, y, z]))]
    if random.random() < 0.6:
        parts.append(loft(widths, [random.uniform(0.03, 0.15)] * 2, [-0.04] * 2, 0.55).moved(1.03))
    return attached([palette.paint(part) for part in parts], random, palette, random.integers(0, 4), 0.15)


def frame(random: Generator, palette: Palette) -> list[Part]:
    """A slab on legs, with a back and arms at times: a table, a chair, a bench."""
    width, depth, legs = random.uniform(0.4, 1), random.uniform(0.3, 0.6), random.uniform(0.05, 0.5)
    hard, slab, post = random.uniform(0.03, 0.6), random.uniform(0.025, 0.2), random.uniform(0.02, 0.08)
    box, leg = superellipsoid(hard, hard), superellipsoid(0.1, random.choice([0.1, 1]))
    parts = [palette.paint(box.moved(np.array([width, slab, depth])))]
    leg = palette.paint(leg.moved(np.array([post, legs, post])))
    for z in (-1, 1):
        parts += both_sides(leg.moved(1.0, (width - 1.5 * post, -legs, z * (depth - 1.5 * post))))
    if random.random() < 0.7:
        tall, thick = random.uniform(0.15, 0.5), random.uniform(0.02, 0.13)
        back = box.moved(turn("x", random.uniform(-15, 0)) * np.array([width, tall, thick]), (0, tall, thick - depth))
        parts.append(palette.paint(back))
        if random.random() < 0.6:
            parts += both_sides(palette.paint(box.moved(np.array([thick, tall / 2, depth]), (width, tall / 2, 0))))
    return attached(parts, random, palette, random.integers(0, 3), 0.2)


def carved(random: Generator, palette: Palette) -> list[Part]:
    """A block with pockets and holes cut into it."""

    def block(half: np.ndarray) -> manifold3d.Manifold:
        if random.random() < 0.6:
            return manifold3d.Manifold.cube(tuple(2 * half), True)
        quarter_turns = 90.0 * random.integers(0, 2, 3)
        return manifold3d.Manifold.cylinder(2, 1, 1, 32, True).rotate(tuple(quarter_turns)).scale(tuple(half))

    half = random.uniform(0.25, 1, 3)
    body = block(half)
    for _ in range(random.integers(0, 5)):
        at = half * random.choice([-1, -0.5, 0, 0, 0.5, 1], 3)
        body -= block(half * random.uniform(0.15, 0.85, 3)).translate(tuple(at))
    mesh = (block(half) if body.is_empty() else body).to_mesh()
    part = Part(np.array(mesh.vert_properties, float)[:, :3], np.array(mesh.tri_verts, int))
    return attached([palette.paint(part)], random, palette, random.integers(0, 3), 0.3)


def lump(random: Generator, palette: Palette) -> list[Part]:
    """Balls along random walks, melted together."""
    size = 40
    field = np.zeros((size,) * 3, np.float32)
    for _ in range(random.integers(3, 9)):
        path = curve(np.cumsum(random.normal(0, 5, (3, 3)), axis=0) * [[0.3], [1], [1]], 30) + size / 2
        field[tuple(path.clip(6, size - 7).astype(int).T)] = np.exp(random.uniform(0, 2))
    field = field + field[::-1] if random.random() < 0.6 else field
    field = ndimage.gaussian_filter(field, random.uniform(1.5, 3), mode="constant")
    vertices, faces = mcubes.marching_cubes(np.pad(field, 1), field.max() * random.uniform(0.08, 0.25))
    part = Part((vertices - (size + 1) / 2) / (size / 3), faces.astype(int))
    return [palette.paint(rippled(part, random, 0.004, 25))]


def side_by_side(models: list[list[Part]], random: Generator) -> list[Part]:
    """The models on one floor round the origin, numbered as instances."""
    parts, start = [], random.uniform(0, 2 * np.pi)
    for index, model in enumerate(models):
        low, high = bounds(model)
        scale, angle = random.uniform(0.6, 1) / (high - low).max(), start + 2 * np.pi * index / len(models)
        foot = np.array([(low[0] + high[0]) / 2, low[1], (low[2] + high[2]) / 2])
        offset = random.uniform(0.35, 0.6) * np.array([np.cos(angle), 0, np.sin(angle)]) - scale * foot
        parts += [replace(part.moved(scale, offset), instance=index + 1) for part in model]
    return parts
