"""Whether views agree in colour, found without a shape."""

import itertools
from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from dcpp.calibration.rig import Rig
from dcpp.calibration.sketches import CELLS, Sketch, cells_of

PALETTE, SAME_COLOUR = 200, 0.13  # colours taken of a view, and how near two must be
LINES, SAMPLES = 96, 10  # epipolar lines, and colours along the half of each that faces the other view


def mismatch(sketches: Sequence[Sketch], rig: Rig, azimuths: np.ndarray) -> float:
    """How far neighbouring views are from having the same colours along each epipolar line, in the halves that face
    each other and so show the same surface. The stated ``azimuths`` pick the neighbours, so that rigs compare.

    It is 0 only where there is nothing to compare.
    """
    found = []
    for i, j in itertools.combinations(range(len(sketches)), 2):
        one, other = rig.backs[[i, j]]
        if not -0.35 < np.cos(np.radians(azimuths[i] - azimuths[j])) < 0.9 or abs(one @ other) > 0.99:
            continue
        up, across = (way / np.linalg.norm(way) for way in (np.cross(one, other), other - one))
        points = np.linspace(-0.7, 0.7, LINES)[:, None, None] * up + np.linspace(-1.1, 1.1, 256)[:, None] * across
        (mine, shown), (theirs, shown_too) = (_along(sketches[k], rig.matrices[k], points) for k in (i, j))
        if (both := shown & shown_too).sum() > 3:
            apart = np.abs(mine[both, SAMPLES:, None] - theirs[both, None, :SAMPLES]).mean(axis=-1)
            found += [np.sqrt(apart.min(axis=axis) + 0.003).mean() for axis in (1, 2)]
    return float(np.mean(found or [0]))


def flatness(sketch: Sketch) -> float:
    """The share of the object over which the colour does not change at all, as in art without shading."""
    here, there = sketch.colours[4:, 4:], sketch.colours[:-4, :-4]
    inner = np.minimum(here[..., 3], there[..., 3]) == 255
    return float(((here == there).all(axis=-1) & inner).sum() / max(1, inner.sum()))


def strangeness(sketches: Sequence[Sketch]) -> np.ndarray:
    """(V,) the share of each view's colours that the other views lack. Brightness counts less, as light varies."""
    palettes = []
    for sketch in sketches:
        pixels = sketch.square.reshape(-1, 4)
        pixels = pixels[pixels[:, 3] >= 0.9 * pixels[:, 3].max()]
        rgb = pixels[np.linspace(0, len(pixels) - 1, PALETTE).astype(int), :3] / 255 + 0.1
        palettes.append(np.column_stack([rgb / rgb.mean(axis=1, keepdims=True), 0.25 * np.log(rgb.mean(axis=1))]))
    shares = []
    for index, own in enumerate(palettes):
        others = np.concatenate(palettes[:index] + palettes[index + 1 :])
        shares.append(np.mean((cdist(own, others) < SAME_COLOUR).mean(axis=1) < 0.01))
    return np.array(shares)


def _along(sketch: Sketch, matrix: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Colours (L, 2 * SAMPLES, 3) spread evenly over the object on each line of ``points``, and (L,) if it is there."""
    x, y, _, w = np.moveaxis(points @ matrix[:, :3].T + matrix[:, 3], -1, 0)
    columns, rows = (
        each.round().clip(0, CELLS - 1).astype(int) for each in cells_of(x / w.clip(0.05), y / w.clip(0.05))
    )
    colours = sketch.colours[rows, columns]
    counts = (colours[..., 3] > 240).cumsum(axis=1)
    wanted = counts[:, -1:] * (np.arange(2 * SAMPLES) + 0.5) / (2 * SAMPLES)
    chosen = (counts[:, None] > wanted[..., None]).argmax(axis=-1)
    return np.take_along_axis(colours[..., :3], chosen[..., None], axis=1) / np.float32(255), counts[:, -1] > 2
