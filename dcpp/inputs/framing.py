"""Cameras for cut-outs whose angles are known, but not their scale or place in the frame.

Seen from afar, any two views share the direction at right angles to both lines of sight, and the object's two ends
along it must agree. For level views that direction is the vertical, so they are matched in height; a front and a back
from above are matched in width. One linear least-squares problem gives every view's scale and offset from those ends,
and takes what they leave open from the outlines' centres.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image

from dcpp.geometry.camera import Camera
from dcpp.geometry.view import View
from dcpp.inputs.cutout import BOTTOM, LEFT, RIGHT, SOLID, TOP, Cutout, bounds_of, extent_of

FAR = 30.0  # the distance of a camera whose lens is unknown: an object 1 across spans 2 degrees
NEAREST, FARTHEST = 1.0, 500.0  # of such a camera. Further off, nothing changes but that single precision runs out
_IN_LINE = math.sin(math.radians(4))  # lines of sight nearer than this show one outline
_CENTRE_WEIGHT, _HEIGHT_WEIGHT = 0.02, 0.05  # against 1 for an end
_GRID = 256  # cells to the unit where outlines are laid over each other


@dataclass(frozen=True)
class Angles:
    """What is known of one picture's camera, in degrees."""

    azimuth: float
    elevation: float = 0.0
    fov: float | None = None  # across the picture's longer side


@dataclass(frozen=True, eq=False)
class _Outline:
    """A cut-out's outline, measured from the middle of its box in units of the box's longer side, with y up."""

    cutout: Cutout
    axes: np.ndarray  # (3, 3): the camera's right, up and back, as rows
    middle: np.ndarray  # (2,) in the picture's pixels
    unit: float  # in the picture's pixels
    points: np.ndarray  # (N, 2): the corners of both ends of every row
    on_cut: np.ndarray  # (N,) whether the frame, not the object, ends there
    centroid: np.ndarray  # (2,)

    def end(self, direction: np.ndarray) -> float | None:
        """How far the outline reaches along ``direction`` (2,), or None if the frame hides that."""
        reach = self.points @ direction
        return None if self.on_cut[reach >= reach.max() - 1e-6].any() else float(reach.max())


def frame(cutouts: Sequence[Cutout], angles: Sequence[Angles], distance: float = FAR) -> list[View]:
    """Views of one object about the origin, 1 across at its widest. ``distance`` serves where the lens is unknown."""
    outlines = [_outline(cutout, at) for cutout, at in zip(cutouts, angles, strict=True)]
    placings = _centred(outlines, _solved(outlines))
    placings = _centred(outlines, _overlapped(outlines, placings))
    return [_view(*each, distance) for each in zip(outlines, placings, angles, strict=True)]


def squared(view: View) -> View:
    """The view padded to a square, but never on a side where the object runs out of the picture.

    If it runs out on both of the sides that would be padded, the picture is stretched instead.
    """
    picture, side = Image.fromarray(view.rgba), max(view.rgba.shape[:2])
    spare, wide = side - min(picture.size), picture.width > picture.height
    if spare == 0:
        return view
    lines = view.rgba[..., 3] if wide else view.rgba[..., 3].T
    first, last = lines[0].max() >= SOLID, lines[-1].max() >= SOLID
    if first and last:
        rgba = np.array(picture.resize((side, side), Image.Resampling.BILINEAR))
        return replace(view, rgba=rgba, camera=view.camera.resized(side, side))
    before = 0 if first else spare if last else spare // 2
    box = (0, -before, side, side - before) if wide else (-before, 0, side - before, side)
    return replace(view, rgba=np.array(picture.crop(box)), camera=view.camera.cropped(box, side, side))


def _outline(cutout: Cutout, angles: Angles) -> _Outline:
    solid = cutout.solid
    bounds = bounds_of(solid)
    rows = np.flatnonzero(solid.any(axis=1))
    starts, stops = solid.argmax(axis=1)[rows], solid.shape[1] - solid[:, ::-1].argmax(axis=1)[rows]
    corners = np.concatenate([np.stack([x, y], axis=1) for x in (starts, stops) for y in (rows, rows + 1)])
    on_cut = np.zeros(len(corners), bool)
    for side in cutout.cut_sides:
        on_cut |= corners[:, side % 2] == bounds[side]
    centroid = [np.average(np.arange(solid.shape[1 - axis]) + 0.5, weights=solid.sum(axis=axis)) for axis in (0, 1)]
    box = cutout.in_picture(np.reshape(bounds, (2, 2)))
    middle, unit = box.mean(axis=0), extent_of(tuple(box.ravel()))
    points = (cutout.in_picture(np.vstack([corners, centroid])) - middle) * (1, -1) / unit
    axes = Camera.orbit(angles.azimuth, angles.elevation, 1, 90, 1).camera_to_world[:3, :3].T
    return _Outline(cutout, axes, middle, unit, points[:-1], on_cut, points[-1])


def _in_line(one: _Outline, other: _Outline) -> bool:
    return bool(np.linalg.norm(np.cross(one.axes[2], other.axes[2])) < _IN_LINE)


def _shared_ends(one: _Outline, other: _Outline) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each end that both views show, the factors (3,) of either's placing that give where it lies."""
    if not _in_line(one, other):
        shared = [np.cross(one.axes[2], other.axes[2])]
    elif (one.cutout.cut_sides | other.cutout.cut_sides) & {TOP, BOTTOM}:
        shared = [one.axes[1], one.axes[0]]
    else:
        shared = [one.axes[1]]  # heights agree better than widths in art
    for direction, sign in itertools.product(shared, (1, -1)):
        mine, theirs = (sign * each.axes[:2] @ direction / np.linalg.norm(direction) for each in (one, other))
        ends = one.end(mine), other.end(theirs)
        if None not in ends:
            yield np.array([ends[0], *mine]), np.array([ends[1], *theirs])


def _solved(outlines: Sequence[_Outline]) -> np.ndarray:
    """Placings (N, 3): a scale, then an offset (2,), that take each outline to the plane through the origin."""
    count = len(outlines)
    rows = []

    def vanishes(weight: float, factors: dict[int, Sequence[float] | np.ndarray]) -> None:
        rows.append(np.zeros((count, 3)))
        rows[-1][list(factors)] = weight * np.array(list(factors.values()))

    for index, outline in enumerate(outlines):
        cut = outline.cutout.cut_sides
        vanishes(_CENTRE_WEIGHT / (30 if cut & {LEFT, RIGHT} else 1), {index: [outline.centroid[0], 1, 0]})
        vanishes(_CENTRE_WEIGHT / (30 if cut & {TOP, BOTTOM} else 1), {index: [outline.centroid[1], 0, 1]})
    share = 1 / math.sqrt(count)  # pairs outnumber views
    for (i, one), (j, other) in itertools.combinations(enumerate(outlines), 2):
        for mine, theirs in _shared_ends(one, other):
            vanishes(share, {i: mine, j: -theirs})
        if (one.cutout.cut_sides | other.cutout.cut_sides) & {TOP, BOTTOM}:
            sizes = [each.cutout.picture_size[1] / each.unit for each in (one, other)]
        else:
            sizes = [float(np.ptp(each.points[:, 1])) for each in (one, other)]
        vanishes(share * _HEIGHT_WEIGHT, {i: [sizes[0], 0, 0], j: [-sizes[1], 0, 0]})
    system = np.reshape(rows, (len(rows), -1))
    mean_scale = np.tile([1 / count, 0, 0], count)  # held at 1
    return np.linalg.solve(system.T @ system + np.outer(mean_scale, mean_scale), mean_scale).reshape(count, 3)


def _centred(outlines: Sequence[_Outline], placings: np.ndarray) -> np.ndarray:
    """The placings once the world is moved and scaled, so that the outlines' boxes lie about the origin, 1 across."""
    axes = np.stack([outline.axes[:2] for outline in outlines])
    middle = np.linalg.lstsq(axes.reshape(-1, 3), placings[:, 1:].ravel(), rcond=0.05)[0]
    return np.column_stack([placings[:, 0], placings[:, 1:] - axes @ middle]) / placings[:, 0].max()


def _overlapped(outlines: Sequence[_Outline], placings: np.ndarray) -> np.ndarray:
    """The placings with opposite views shifted sideways, half each, until their mirrored outlines overlap best."""
    shifts: list[list[float]] = [[] for _ in outlines]
    for i, j in itertools.combinations(range(len(outlines)), 2):
        if _in_line(outlines[i], outlines[j]) and outlines[i].axes[0] @ outlines[j].axes[0] < -0.99:
            mine, theirs = _drawn(outlines[i], placings[i]), _drawn(outlines[j], placings[j])[:, ::-1]
            spectrum = (np.fft.rfft(mine) * np.fft.rfft(theirs).conj()).sum(axis=0)
            overlaps = np.fft.fftshift(np.fft.irfft(spectrum))
            best = np.flatnonzero(overlaps >= overlaps.max() * 0.995)  # the middle of the peak, finer than a cell
            lag = np.average(best, weights=overlaps[best] - overlaps.max() * 0.995 + 1e-9) - _GRID
            shifts[i].append(-lag / _GRID / 2)
            shifts[j].append(-lag / _GRID / 2)
    return placings + np.array([[0, np.mean(each or [0]), 0] for each in shifts])


def _drawn(outline: _Outline, placing: np.ndarray) -> np.ndarray:
    """(2 * _GRID, 2 * _GRID): the alpha as placed, from -1 to 1 on both axes."""
    cutout = outline.cutout
    corners = _in_picture(outline, placing, np.array([[-1, 1], [1, -1]]))
    origin, far = np.reshape(cutout.box, (2, 2))
    box = ((corners - origin) * cutout.size / (far - origin)).ravel().tolist()
    alpha = Image.fromarray(cutout.rgba[..., 3])
    return np.asarray(alpha.transform((2 * _GRID,) * 2, Image.Transform.EXTENT, box, Image.Resampling.BILINEAR)) / 255


def _in_picture(outline: _Outline, placing: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The pixels (..., 2) that show points (..., 2) of the plane through the origin."""
    return outline.middle + (points - placing[1:]) / placing[0] * outline.unit * (1, -1)


def _view(outline: _Outline, placing: np.ndarray, angles: Angles, distance: float) -> View:
    """With no lens, one is chosen and its axis shifted onto the origin. With a lens, the camera is moved instead."""
    pixels_per_unit, origin = outline.unit / placing[0], _in_picture(outline, placing, np.zeros(2))
    camera = Camera.orbit(angles.azimuth, angles.elevation, distance, angles.fov or 90, *outline.cutout.picture_size)
    if angles.fov is None:
        focal = float(distance * pixels_per_unit)
        return outline.cutout.seen_by(replace(camera, fx=focal, fy=focal, cx=float(origin[0]), cy=float(origin[1])))
    position = np.array([camera.cx - origin[0], origin[1] - camera.cy, camera.fx]) @ outline.axes / pixels_per_unit
    return outline.cutout.seen_by(camera.moved(np.eye(3), position - camera.position))
