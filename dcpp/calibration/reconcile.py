"""Bends views that do not quite agree until their outlines are coherent.

What only one drawing covers would be carved away or come out as a fin. So wherever a ray through one outline misses
another, both give way by half, smoothly, as in Thirion's demons.
"""

from collections.abc import Sequence

import numpy as np
from scipy import ndimage

from dcpp.calibration.bends import NODES, Bend
from dcpp.calibration.coherence import Outlines
from dcpp.calibration.rig import Rig
from dcpp.calibration.sketches import CELLS, PER_UNIT, Sketch, cells_of
from dcpp.geometry.camera import Camera

MOST_VIEWS = 8  # more are photos, which agree
LEAST_MISFIT = 0.0015
LEAST_MOVE, LONGEST_MOVE = 0.003, 0.045
SMOOTHNESS = (5, 5, 3.5, 3.5, 2.5, 2.5, 1.8, 1.8, 1.3, 1.3, 1, 1, 1)  # of each round's move, in nodes
RAYS = 600  # of each outline, for up to four views
HOLD = 0.08  # with which each point of an outline stays in place, against 1 for a miss

_SIDE = CELLS / PER_UNIT
_PER_CELL = (NODES - 1) / CELLS


def reconciling_moves(sketches: Sequence[Sketch], rig: Rig, reach: float) -> np.ndarray:
    """(V, 2, NODES, NODES): each place should show what lay so far from it. A view that is cut off stays as it is.

    Even a long lens would excuse a front that is larger than its back, by a fin that sticks far out towards the camera.
    """
    rig = rig.flattened()
    rays = min(RAYS, 4 * RAYS // len(sketches))
    moves, marks = np.zeros((len(sketches), 2, NODES, NODES)), [sketch.landmarks(rays) for sketch in sketches]
    free = np.array([sketch.whole for sketch in sketches])
    for sigma in SMOOTHNESS:
        points = [own - _read(move, own - _read(move, own)) for own, move in zip(marks, moves, strict=True)]
        grids = [_moved(sketch.distance, move) for sketch, move in zip(sketches, moves, strict=True)]
        misses = Outlines.of(points, grids, rig, reach).misses(rig)
        views = np.concatenate([misses.others, misses.owners])
        places = np.concatenate([misses.places - misses.slopes * misses.gaps[:, None] / 2, misses.points[:, :2]])
        x, y = np.concatenate([-misses.slopes, misses.pulls(rig)[2][:, :2]]).T
        gaps = np.tile(misses.gaps, 2)
        weights = 1 / (1 + (gaps / (1.5 * LONGEST_MOVE)) ** 4)  # further off, it is something else
        terms = weights * np.stack([x * x, x * y, y * y, x * gaps / 2, y * gaps / 2])
        for view in np.flatnonzero(free):
            xx, xy, yy, wanted_x, wanted_y = _spread(places[views == view], terms[:, views == view], sigma)
            hold = HOLD * _spread(points[view], np.ones((1, rays)), sigma)[0] + 0.06 / sigma
            xx, yy = xx + hold, yy + hold
            step = np.stack([yy * wanted_x - xy * wanted_y, xx * wanted_y - xy * wanted_x]) / (xx * yy - xy * xy)
            moves[view] += step.clip(-sigma / NODES / 3, sigma / NODES / 3)  # a longer step could fold the picture
            moves[view] *= LONGEST_MOVE / np.maximum(np.hypot(*moves[view]), LONGEST_MOVE)
    return moves


def bend_of(move: np.ndarray, sketch: Sketch, camera: Camera) -> Bend:
    """``camera`` is that of the sketch's picture."""
    corners = sketch.pixels(np.array([[-0.5, 0.5], [0.5, -0.5]]) * _SIDE)
    box = (corners - (camera.cx, camera.cy)) / (camera.fx, camera.fy)
    return Bend(box, (np.moveaxis(move, 0, -1) * (1, -1) / _SIDE).astype(np.float16))


def _nodes(places: np.ndarray) -> np.ndarray:
    """(2, N) rows and columns."""
    return (np.stack(cells_of(*places.T)[::-1]) + 0.5) * _PER_CELL


def _read(move: np.ndarray, places: np.ndarray) -> np.ndarray:
    return np.column_stack([ndimage.map_coordinates(each, _nodes(places), order=1, mode="nearest") for each in move])


def _moved(distance: np.ndarray, move: np.ndarray) -> np.ndarray:
    shares = (1 - np.abs((np.arange(CELLS)[:, None] + 0.5) * _PER_CELL - np.arange(NODES))).clip(min=0)
    right, up = shares @ move @ shares.T * PER_UNIT
    return np.asarray(
        ndimage.map_coordinates(distance, np.indices(distance.shape) + np.stack([-up, right]), order=1, mode="nearest")
    )


def _spread(places: np.ndarray, values: np.ndarray, sigma: float) -> np.ndarray:
    """(C, NODES, NODES): ``values`` (C, N) at ``places`` (N, 2), blurred."""
    rows, columns = _nodes(places).round().clip(0, NODES - 1).astype(int)
    sums = np.stack([np.bincount(rows * NODES + columns, each, NODES**2) for each in values]).astype(float)
    return np.asarray(ndimage.gaussian_filter(sums.reshape(-1, NODES, NODES), (0, sigma, sigma), mode="constant"))
