"""What one depth map says of each whole object.

Furniture stands on the floor, fills an upright box and is mostly symmetric. So an object is taken to be its box, less
the space that the camera saw through, less the mirror images of that space.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import mcubes
import numpy as np
from scipy import ndimage

from dcpp.data.render import Render

SAMPLE = 500  # of an object's points, that place its box
YAWS = np.radians(np.arange(0, 90, 1.5))
LEAST_DEPTH = 0.65  # of its width: the depth to expect of an object that shows only its front
CLASH = 0.2  # a mirror is rejected if it puts more than this share of the points into empty space
ROUND = 1.15  # an object is round if it keeps this near to the ellipse in its box, and so out of the corners
PAINT_CELLS = 14
# What counts for or against a mirror, beside the share of points that it puts into empty space
MATCH, GROWTH, THINNESS = 0.25, 0.15, 0.45


@dataclass(frozen=True, eq=False)
class Solid:
    vertices: np.ndarray  # (V, 3)
    faces: np.ndarray  # (F, 3)
    paint: np.ndarray  # (V, 4) the colour from 0 to 1, and how near the vertex is to what was seen or its mirror image
    instance: int
    step: float  # of the grid that it was carved from


class Sight:
    """Where points lie against the surface that a camera saw."""

    def __init__(self, scene: Render) -> None:
        self.matrix = scene.camera.world_to_pixel.astype(np.float32)
        depth = np.where(scene.instances > 0, scene.depth, 1e3 * scene.depth.max()).astype(np.float32)
        # Outside the picture nothing is known to be empty.
        self.depth, self.instances = np.pad(depth, 1), np.pad(scene.instances, 1)
        self.nearest = np.pad(ndimage.minimum_filter(depth, 2 * max(1, len(depth) // 200) + 1), 1)

    def find(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For points (..., 3): their depths, and the flat indices of their pixels in this object's maps."""
        x, y, depth = self.matrix[:, :3] @ points.reshape(-1, 3).T.astype(np.float32) + self.matrix[:, 3:]
        (height, width), ahead = self.depth.shape, np.maximum(depth, 1e-9)
        column, row = (x / ahead + 1).clip(0, width - 1), (y / ahead + 1).clip(0, height - 1)
        return depth.reshape(points.shape[:-1]), (row.astype(int) * width + column.astype(int)).reshape(
            points.shape[:-1]
        )


def seen_points(scene: Render) -> np.ndarray:
    """(N, 3) of the foreground's pixels, row by row."""
    inside, camera = scene.instances > 0, scene.camera
    return (camera.position + scene.depth[inside, None] * camera.rays(camera.pixels()[inside])).astype(np.float32)


def complete(scene: Render, cells: int) -> list[Solid]:
    """A solid for each object that is large enough, on a grid with ``cells`` along its longest side."""
    sight, points, inside = Sight(scene), seen_points(scene), scene.instances > 0
    owners, colours = scene.instances[inside], scene.rgba[inside, :3] / np.float32(255)
    floor = float(np.quantile(points[:, 1], 0.001)) if len(points) else 0.0
    solids = []
    for instance in np.flatnonzero(np.bincount(owners) >= 12):
        own = owners == instance
        solids.append(_solid(points[own], colours[own], int(instance), floor, sight, cells))
    return [solid for solid in solids if len(solid.faces)]


def _solid(points: np.ndarray, colours: np.ndarray, instance: int, floor: float, sight: Sight, cells: int) -> Solid:
    chosen = np.random.default_rng(0).permutation(len(points))[:SAMPLE]
    axes = _upright_axes(points[chosen])
    local = points @ axes.T
    low, high = np.quantile(local, [0.002, 0.998], axis=0)
    low[1] = min(low[1], floor)
    mirrored = []
    for axis, least in ((0, LEAST_DEPTH * (high - low)[2]), (2, LEAST_DEPTH * (high - low)[0])):
        least = min(least, high[1] - low[1])
        low[axis], high[axis], holds = _mirror(
            local[chosen], axes, axis, (low[axis], high[axis]), least, instance, sight
        )
        mirrored.append((1, -1) if holds else (1,))
    step = float((high - low).max()) / cells + 1e-9
    flips = [np.s_[::x, :, ::z] for x, z in product(*mirrored)]

    # The grid's nodes are the centres of cells that fill the box, with one more layer outside.
    counts = np.maximum(np.rint((high - low) / step).astype(int), 2)
    steps = (high - low) / counts
    nodes = [(low[i] + steps[i] * (np.arange(counts[i]) + 0.5))[:, None] * axes[i] for i in range(3)]
    x, y, z = (each.astype(np.float32) for each in nodes)
    depth, pixel = sight.find(x[:, None, None] + y[:, None] + z)
    field = ((depth - sight.depth.take(pixel)) / step).clip(-1, 1)
    lenient = ((depth - sight.nearest.take(pixel)) / step + 1).clip(-1, 1)
    for flip in flips[1:]:
        field = np.minimum(field, lenient[flip])
    if np.mean(np.linalg.norm(((2 * local - low - high) / (high - low + 1e-9))[:, ::2], axis=1) > ROUND) < 0.01:
        across, along = ((2 * np.arange(count) + 1) / count - 1 for count in counts[::2])
        field = np.minimum(field, ((1.05 - np.hypot(across[:, None], along)) * min(counts[::2]) / 2)[:, None])
    field = np.pad(ndimage.gaussian_filter(field, cells / 32), 1, constant_values=-1)
    vertices, faces = mcubes.marching_cubes(field, 0)
    shares = (vertices - 0.5) / counts
    paint = _paint((local - low) / (high - low + 1e-9), colours, flips, shares)
    return Solid((low + shares * (high - low)) @ axes, faces.astype(np.int32), paint, instance, step)


def _upright_axes(points: np.ndarray) -> np.ndarray:
    """(3, 3), a row per axis: the turn about Y under which most points line up in upright planes."""
    flat = points[:, ::2] - points[:, ::2].mean(axis=0)
    angles = np.r_[YAWS, YAWS + np.pi / 2]
    along = np.stack([np.cos(angles), np.sin(angles)], axis=1) @ flat.T
    bins = (along / (np.abs(along).max() + 1e-9) * 39.9 + 40).astype(int) + 80 * np.arange(len(angles))[:, None]
    counts = np.bincount(bins.ravel(), minlength=80 * len(angles)).reshape(-1, 80)
    crowding = np.square(counts[:, 1:] + counts[:, :-1]).sum(axis=1).reshape(2, -1).sum(axis=0)
    area = np.ptp(along, axis=1).reshape(2, -1).sum(axis=0) + 1e-9
    yaw = YAWS[np.argmax(crowding / area**2)]
    return np.array([[np.cos(yaw), 0, np.sin(yaw)], [0, 1, 0], [-np.sin(yaw), 0, np.cos(yaw)]])


def _mirror(
    local: np.ndarray, axes: np.ndarray, axis: int, span: tuple[float, float], least: float, instance: int, sight: Sight
) -> tuple[float, float, bool]:
    """The object's whole span along an axis, from the best mirror across it, and whether that mirror holds.

    The seen points' images should land on the object or behind something, and the span be little more than was seen,
    but ``least`` if it can.
    """
    low, high = span
    size = max(float(np.ptp(local, axis=0).max()), 1e-9)
    growths = np.linspace(-1, 1, 33) * np.abs(np.linspace(-1, 1, 33)) * max(high - low, least)
    shifts = low + high + growths[:, None] - 2 * local[:, axis]
    depth, pixel = sight.find(local @ axes + shifts[..., None] * axes[axis])
    tolerance = 0.04 * size
    clashes = (depth < sight.nearest.take(pixel) - tolerance).mean(axis=1)
    landed = (np.abs(depth - sight.depth.take(pixel)) < tolerance) & (sight.instances.take(pixel) == instance)
    matches = (landed & (np.abs(shifts) > 3 * tolerance)).mean(axis=1)
    lacking = np.maximum(least - (high - low) - np.abs(growths), 0)
    best = np.argmin(clashes - MATCH * matches + (GROWTH * np.abs(growths) + THINNESS * lacking) / size)
    return low + min(growths[best], 0), high + max(growths[best], 0), bool(clashes[best] < CLASH)


def _paint(seen: np.ndarray, colours: np.ndarray, flips: Sequence[tuple[slice, ...]], wanted: np.ndarray) -> np.ndarray:
    """(V, 4) ``Solid.paint`` at ``wanted`` (V, 3), spread from ``seen`` (N, 3). Places run from 0 to 1 in the box."""
    shape = (PAINT_CELLS,) * 3
    cell = np.ravel_multi_index(tuple((seen * PAINT_CELLS).astype(int).T), shape, mode="clip")
    sums = np.stack([np.bincount(cell, each, PAINT_CELLS**3) for each in (*colours.T, np.ones(len(cell)))])
    sums = (sums / np.maximum(sums[3], 1)).reshape(4, *shape).astype(np.float32)
    sums = np.sum([sums[:, *flip] for flip in flips], axis=0)
    near, far = (ndimage.gaussian_filter(sums, (0, *spread), truncate=3) for spread in ((0.7,) * 3, (4, 1.2, 4)))
    total = near + 0.02 * far + 1e-5 * sums.mean(axis=(1, 2, 3), keepdims=True)
    grid = np.concatenate([total[:3] / total[3], (2.5 * near[3:]).clip(max=1)])
    where = wanted.T * PAINT_CELLS - 0.5
    return np.stack([ndimage.map_coordinates(each, where, order=1, mode="nearest") for each in grid], axis=1)
