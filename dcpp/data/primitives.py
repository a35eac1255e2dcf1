"""Simple solids as meshes. Each is a sheet of vertices wrapped round an axis, with its texture's middle at +Z."""

import numpy as np
from scipy.interpolate import PchipInterpolator

from dcpp.data.model import Part

AROUND = 33  # vertices on a ring; the last repeats the first


def sheet(points: np.ndarray) -> Part:
    """Triangles over a lattice of points (rows, columns, 3)."""
    rows, columns = points.shape[:2]
    corner = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    faces = (corner + np.array([0, 1, columns + 1, 0, columns + 1, columns])).reshape(-1, 3)
    uv = np.stack(np.meshgrid(np.linspace(0, 1, columns), np.linspace(0, 1, rows)), axis=-1)
    return Part(points.reshape(-1, 3), faces, uv.reshape(-1, 2))


def signed_power(values: np.ndarray, exponent: float) -> np.ndarray:
    return np.sign(values) * np.abs(values) ** exponent


def curve(knots: np.ndarray | list, count: int) -> np.ndarray:
    """``count`` points on a smooth curve through ``knots`` that never overshoots them."""
    return PchipInterpolator(np.linspace(0, 1, len(knots)), np.asarray(knots, float))(np.linspace(0, 1, count))


def lathe(radii: np.ndarray, heights: np.ndarray, roundness: float = 1.0) -> Part:
    """A profile turned about Y. The section is a circle at ``roundness`` 1 and tends to a square towards 0."""
    angles = np.linspace(-np.pi, np.pi, AROUND)
    x, z = (np.outer(radii, signed_power(wave(angles).round(9), roundness)) for wave in (np.sin, np.cos))
    return sheet(np.stack([x, np.broadcast_to(heights[:, None], x.shape), z], axis=-1))


def superellipsoid(upright: float = 1.0, around: float = 1.0) -> Part:
    """Fills [-1, 1]³. With roundness (1, 1) it is a ball, (0.1, 1) a cylinder, (0.1, 0.1) a box."""
    angles = np.linspace(-np.pi / 2, np.pi / 2, 17)
    return lathe(signed_power(np.cos(angles).round(9), upright), signed_power(np.sin(angles), upright), around)


def tube(path: np.ndarray | list, radii: np.ndarray | list, count: int = 14) -> Part:
    """A round limb through the points of ``path``, with ``radii`` spread along it and domed ends."""
    centres, widths = curve(path, count), curve(radii, count)
    along = np.gradient(centres, axis=0)
    along /= np.linalg.norm(along, axis=1, keepdims=True) + 1e-12
    dome = np.array([np.pi / 2, 1.0, 0.5])
    ends = [centres[end] + way * widths[end] * np.outer(np.sin(dome), along[end]) for end, way in ((0, -1), (-1, 1))]
    centres = np.concatenate([ends[0], centres, ends[1][::-1]])
    widths = np.concatenate([widths[0] * np.cos(dome), widths, widths[-1] * np.cos(dome[::-1])])
    along = np.pad(along, ((3, 3), (0, 0)), mode="edge")
    least_travelled = np.linalg.eigh(along.T @ along)[1][:, 0]
    side = np.cross(along, least_travelled)
    side /= np.linalg.norm(side, axis=1, keepdims=True) + 1e-12
    angles = np.linspace(0, 2 * np.pi, AROUND // 2)[:, None]
    rings = np.cos(angles) * side[:, None] + np.sin(angles) * np.cross(along, side)[:, None]
    return sheet(centres[:, None] + widths[:, None, None] * rings)


def ring(thickness: float) -> Part:
    """A torus of radius 1 about Y."""
    angles = np.linspace(0, 2 * np.pi, 13)
    return lathe(1 + thickness * np.cos(angles), thickness * np.sin(angles))


def loft(widths: list, tops: list, bottoms: list, roundness: float) -> Part:
    """A body along Z from -1 to 1, mirrored in X, whose half width, top and bottom follow the given knots."""
    count = 25
    angles = np.linspace(-np.pi / 2, np.pi / 2, count)
    z, closing = np.sin(angles), signed_power(np.cos(angles).round(9), roundness * 0.7)
    width, top, bottom = (np.interp(z, np.linspace(-1, 1, 64), curve(knots, 64)) for knots in (widths, tops, bottoms))
    x, _, y = lathe(closing, z, roundness).vertices.reshape(count, AROUND, 3).transpose(2, 0, 1)
    y = ((top + bottom)[:, None] + (top - bottom)[:, None] * y) / 2
    return sheet(np.stack([x * width[:, None], y, np.broadcast_to(z[:, None], x.shape)], axis=-1))
