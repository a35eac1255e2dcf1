"""Procedural characters that face +Z: bipeds and four-legged animals with big heads, limbs, ears and tails."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from dcpp.data.model import Part, plain
from dcpp.data.primitives import curve, lathe, loft, ring, superellipsoid, tube
from dcpp.data.shapes import attached, both_sides, rippled, solid, turn
from dcpp.data.textures import Palette


def head(random: Generator, palette: Palette) -> list[Part]:
    """A head of radius about 1 at the origin."""
    uniform, ball = random.uniform, superellipsoid()
    wide = uniform(0.8, 1.3)  # a head that is wider than it is tall is seldom as deep
    half = np.array([wide, uniform(0.85, 1.1), uniform(0.88, 1.12)])
    skull = replace(superellipsoid(*uniform(0.65, 1.2, 2).clip(max=1)).moved(half), texture=palette.face())
    parts = [skull]
    if random.random() < 0.65:  # a nose, a muzzle or a visor
        size = uniform(0.1, 0.6)
        nose = ball.moved(size * uniform(0.7, 1.3, 3), (0, uniform(-0.4, 0), half[2] - size * uniform(-0.1, 0.7)))
        parts.append(palette.paint(nose))
    if random.random() < 0.3:
        eye = ball.moved(uniform(0.1, 0.25), half * (0.38, uniform(0, 0.3), 0.8))
        parts += both_sides(replace(eye, texture=plain(palette.colour())))
    if random.random() < 0.7:  # ears or horns
        parts += ears(random, palette, half)
    if random.random() < 0.4:  # hair
        hair = ball.moved(half * uniform(0.95, 1.2, 3), (0, uniform(0, 0.25), uniform(-0.35, -0.15)))
        parts.append(palette.paint(rippled(hair, random, uniform(0, 0.025), 12)))
    if random.random() < 0.15:  # a hat
        brim = np.array([wide * uniform(0.8, 1.7), uniform(0.06, 0.4), 0])[[0, 1, 0]]
        parts.append(palette.paint(ball.moved(brim, (0, 0.6, random.choice([0, 0, 0.4])))))
        parts.append(palette.paint(solid(random).moved(np.array([0.85, uniform(0.3, 0.7), 0.85]), (0, 0.9, 0))))
    return parts


def ears(random: Generator, palette: Palette, skull: np.ndarray) -> list[Part]:
    """Round, long or pointed ears on a skull of those half sizes. Wide ones are flat, and often lined."""
    uniform = random.uniform
    width, angle = uniform(0.12, 0.48), uniform(10, 95)
    length = random.choice([width * uniform(0.9, 1.3), uniform(0.2, 0.45), uniform(0.45, 1)], p=[0.45, 0.3, 0.25])
    half = np.array([width, length, min(width, uniform(0.08, 0.2))])
    ear = superellipsoid(random.choice([1, 1, 1.5])).moved(half)
    layers = [palette.paint(ear)]
    if random.random() < 0.5:
        layers.append(replace(ear.moved(uniform(0.55, 0.8), (0, 0, half[2] * 0.45)), texture=plain(palette.colour())))
    root = np.hypot(skull[0] * np.sin(np.radians(angle)), skull[1] * np.cos(np.radians(angle)))
    place, pose = (0, 0.92 * root + length * uniform(0.1, 0.8), 0), turn("zx", [-angle, uniform(-15, 8)])
    return both_sides(*(layer.moved(1.0, place).moved(pose) for layer in layers))


def tail(random: Generator, palette: Palette, root: tuple[float, float, float], length: float) -> Part:
    steps = random.normal((0, -0.1, -0.33), (0.1, 0.3, 0.1), (3, 3)) * length
    radii = length * random.uniform(0.05, 0.18) * random.uniform(0.5, 1.5, 3)
    return palette.paint(tube(np.cumsum([root, *steps], axis=0), radii))


def pack(random: Generator, palette: Palette, width: float, depth: float) -> list[Part]:
    """A rucksack, a shell or a pair of tanks behind a torso of that half width and depth, often with pockets."""
    uniform = random.uniform
    half = np.array([width * uniform(0.6, 1.1), uniform(0.28, 0.6), width * uniform(0.35, 0.85)])
    middle = np.array([0, uniform(0.45, 0.8), -depth - half[2] * uniform(0.3, 0.75)])
    if random.random() < 0.15:
        return both_sides(palette.paint(superellipsoid(0.5).moved(half * (0.5, 1, 0.7), middle + half * (0.5, 0, 0))))
    parts = [palette.paint(superellipsoid(*uniform(0.2, 0.9, 2)).moved(half, middle))]
    if random.random() < 0.6:
        pocket = superellipsoid(0.4, 0.4).moved(half * uniform(0.3, 0.75, 3), middle - half * (0, uniform(0, 0.5), 0.8))
        parts.append(palette.paint(pocket))
    return attached(parts, random, palette, random.integers(0, 4), 0.14)


def biped(random: Generator, palette: Palette) -> list[Part]:
    """The torso runs from y = 0 to 1."""
    uniform, ball = random.uniform, superellipsoid()
    chubby = random.random()
    width = 0.27 + 0.3 * chubby * uniform(0.5, 1.2)
    depth, skull = width * uniform(0.7, 1.0 + 0.25 * chubby), 0.2 + 0.7 * chubby * uniform(0.3, 1.2)
    angles = np.linspace(-np.pi / 2, np.pi / 2, 17)
    profile = np.cos(angles).round(9) ** uniform(0.3, 0.9) * curve(uniform(0.8, 1.15, 4), 17)
    torso = lathe(profile, np.sin(angles), uniform(0.6, 1)).moved(np.array([width, 0.6, depth]), (0, 0.48, 0))
    parts = attached([palette.paint(torso)], random, palette, random.integers(0, 7), 0.16)
    if random.random() < 0.35:  # a belly, a chest or a breastplate
        bulge = np.array([width * uniform(0.65, 0.95), uniform(0.22, 0.45), depth * uniform(0.6, 0.9)])
        parts.append(palette.paint(ball.moved(bulge, (0, uniform(0.25, 0.7), depth * uniform(0.35, 0.55)))))
    neck = np.array([0, 1 + skull * uniform(0.6, 1.05), skull * uniform(-0.05, 0.35)])
    look = turn("yx", random.normal(0, [20, 8]) * (random.random() < 0.25))
    parts += [part.moved(look * skull, neck) for part in head(random, palette)]
    parts.append(palette.paint(tube([(0, 0.9, 0), neck], [min(width, skull) * 0.4] * 2, 3)))

    leg_length, arm_length = (1.6 - 1.2 * chubby) * uniform(0.7, 1.2), (1.15 - 0.5 * chubby) * uniform(0.8, 1.2)
    leg_radii = width * uniform(0.3, 0.52) * np.array([1.1, *uniform(0.75, 1.1, 2), *uniform(0.55, 0.95, 2)])
    arm_radii = leg_radii * uniform(0.55, 0.9) * uniform(0.85, 1.15, 5)
    posed, seed = random.random() < 0.3, random.integers(1 << 30)
    for side in (1, -1):
        pose = np.random.default_rng(seed + (side if posed else 0))  # equal seeds make a mirrored pose
        swing = 3 if posed else 1
        hip, splay = np.array([width * 0.5, 0.1, 0]), pose.uniform(0, 0.2)
        knee = hip + leg_length / 2 * np.array([splay, -1, pose.normal(0.04, 0.05 * swing)])
        ankle = knee + leg_length / 2 * np.array([splay / 2, -1, pose.normal(-0.06, 0.05 * swing)])
        boot = leg_radii[-1] * np.array([pose.uniform(1, 1.4), pose.uniform(0.6, 1), pose.uniform(1.5, 2.7)])
        foot = superellipsoid(pose.uniform(0.4, 1), 0.85).moved(boot, (0, -boot[1] / 2, boot[2] - boot[0]))
        shoulder, raised = np.array([width * 0.9, 0.85, 0]), pose.choice([15, 20, 25, 40, 55, 90]) + pose.normal(0, 6)
        down = np.array([0, -arm_length / 2, 0])
        elbow = shoulder + turn("zx", [raised, pose.normal(4, 6 * swing)]) @ down
        wrist = elbow + turn("zx", [raised + pose.normal(-5, 8 * swing), pose.normal(-10, 8 * swing)]) @ down
        limbs = [
            tube([hip, knee, ankle], leg_radii),
            foot.moved(turn("y", pose.uniform(0, 25)), ankle),
            tube([shoulder, elbow, wrist], arm_radii),
            ball.moved(arm_radii[-1] * pose.uniform(0.9, 1.6, 3), wrist + (wrist - elbow) * 0.2),
        ]
        if pose.random() < 0.4:  # cuffs
            limbs.append(ring(0.35).moved(leg_radii[3], (knee + ankle) / 2))
        palette.random = np.random.default_rng(seed)  # both sides wear the same clothes
        parts += [palette.paint(limb).moved(np.array([side, 1, 1])) for limb in limbs]
    palette.random = random

    if random.random() < 0.45:
        parts += pack(random, palette, width, depth)
    if random.random() < 0.3:  # a belt
        parts.append(palette.paint(ring(0.13).moved(np.array([width, 0.5, depth]) * profile[5], (0, 0.15, 0))))
    if random.random() < 0.2:  # a skirt
        flare = np.array([0, uniform(1.1, 2), uniform(1.1, 1.4), 0.8, 0])
        hem = -leg_length * uniform(0.2, 0.9)
        skirt = lathe(flare, np.array([hem, hem, hem / 3, 0.35, 0.35]))
        parts.append(palette.paint(skirt.moved(np.array([width, 1, (width + depth) / 2]))))
    if random.random() < 0.35:
        parts.append(tail(random, palette, (0, 0.15, -depth * 0.8), uniform(0.3, 1.0)))
    return [rippled(part, random, 0.005, 14) for part in parts] if random.random() < 0.4 else parts


def quadruped(random: Generator, palette: Palette) -> list[Part]:
    """The body runs from z = -1 to 1."""
    uniform = random.uniform
    width = uniform(0.25, 0.7)
    height, skull, legs = width * uniform(0.9, 1.4), uniform(0.28, 0.65), uniform(0.3, 1.2)
    widths, tops, bottoms = (list(size * uniform(0.8, 1.2, 4)) for size in (width, height, -height))
    parts = [palette.paint(loft(widths, tops, bottoms, uniform(0.75, 1)))]
    top = np.array([random.normal(0, 0.08), uniform(0.1, 0.9), uniform(0.95, 1.35)])
    parts.append(palette.paint(tube([(0, 0, 0.65), top], [width * 0.8, skull * uniform(0.5, 0.9)], 5)))
    parts += [part.moved(turn("y", random.normal(0, 12)) * skull, top) for part in head(random, palette)]
    radii, stride = width * uniform(0.25, 0.5) * np.array([1.4, 0.9, 0.65, 0.8]), random.choice([0, 0.2])
    for z in (-0.65, 0.6):
        knee = random.normal(0, 0.08)
        for x in (-0.6 * width, 0.6 * width):
            step = random.normal(0, stride)
            path = [(x, 0, z), (x, -height / 2 - legs / 2, z + knee + step / 2), (x, -height / 2 - legs, z + step)]
            parts.append(replace(tube(path, radii), texture=parts[0].texture))
    parts.append(tail(random, palette, (0, height * 0.4, -0.9), uniform(0.3, 1.2)))
    return [rippled(part, random, 0.004, 14) for part in parts]
