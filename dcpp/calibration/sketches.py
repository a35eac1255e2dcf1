"""What calibration keeps of each picture. Places are measured from the middle of the object's box, with y up, in
lengths of the box's longer side."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.spatial import ConvexHull

from dcpp.calibration.network import RIM, SIDE
from dcpp.geometry.outline import outline_distance

CELLS, PER_UNIT = 256, 216  # the side of the grid that holds an outline, and the object's share of it
DIRECTIONS = 40  # in which the outline's farthest point is always kept


@dataclass(frozen=True, eq=False)
class Sketch:
    middle: np.ndarray  # (2,) in the picture's pixels
    unit: float  # in the picture's pixels
    whole: bool  # the frame does not cut the object off
    distance: np.ndarray  # (CELLS, CELLS) to the outline, negative inside and beyond a frame that cuts the object off
    outline: np.ndarray  # (N, 2) points, row by row
    wrapped: np.ndarray  # as ``distance``, to the outline's convex hull
    colours: np.ndarray  # (CELLS, CELLS, 4) uint8, premultiplied
    square: np.ndarray  # (SIDE, SIDE, 4) uint8, premultiplied: the box, stretched
    aspect: float  # the box's width over its height

    @classmethod
    def of(cls, rgba: np.ndarray) -> "Sketch":
        """From a cut-out (H, W, 4) that touches its border only where the object goes on."""
        picture = Image.fromarray(rgba)
        box = np.reshape(picture.getchannel("A").point(lambda alpha: alpha > 127).getbbox() or (0, 0, 1, 1), (2, 2))
        size, cut = box[1] - box[0], box == [(0, 0), picture.size]
        shrink = max(1, int(size.max()) // (2 * PER_UNIT))
        side = shrink * round(size.max() * CELLS / PER_UNIT / shrink)
        corner = (box.sum(axis=0) - side) // 2
        small = picture.crop((*corner.tolist(), *(corner + side).tolist())).convert("RGBa").reduce(shrink)
        colours = np.asarray(small.resize((CELLS, CELLS), Image.Resampling.BILINEAR))
        ends = (box - corner) * (CELLS / side)
        square = Image.new("RGBa", (SIDE, SIDE))
        within = tuple(((box - corner) / shrink).ravel())
        square.paste(small.resize((SIDE - 2 * RIM,) * 2, Image.Resampling.BOX, within), (RIM, RIM))

        steps = np.arange(CELLS) + 0.5
        framed = [
            np.minimum(
                np.where(cut[0, axis], steps - ends[0, axis], 9), np.where(cut[1, axis], ends[1, axis] - steps, 9)
            )
            for axis in (0, 1)
        ]
        room = np.minimum(framed[0], framed[1][:, None])  # cells to the nearest frame that cuts, up to 9
        alpha = colours[..., 3] / np.float32(255)
        alpha /= ndimage.maximum_filter(alpha, 5).clip(min=0.3)  # so that a wire too thin to fill a cell is kept
        distance = outline_distance(np.where(room < 1.5, 1, alpha))
        outline, distance, whole = _outline(distance, room > 4), distance / PER_UNIT, not cut.any()
        placing = corner + side / 2, side * PER_UNIT / CELLS
        wrapped = _wrapped(outline) if whole and len(outline) > 2 else distance
        return cls(*placing, whole, distance, outline, wrapped, colours, np.asarray(square), float(size[0] / size[1]))

    @property
    def checksum(self) -> int:
        """Orders sketches in a way that the order of their files has no part in."""
        return zlib.crc32(self.square.tobytes())

    def place(self, pixels: np.ndarray) -> np.ndarray:
        """The places (..., 2) of positions in the picture."""
        return (pixels - self.middle) * (1, -1) / self.unit

    def pixels(self, places: np.ndarray) -> np.ndarray:
        return self.middle + places * (1, -1) * self.unit

    def farthest(self, count: int) -> np.ndarray:
        """(count, 2): the outline's farthest points, in directions all round."""
        turns = 2 * np.pi * (np.arange(count) + 0.5) / count
        return self.outline[(self.outline @ np.stack([np.cos(turns), np.sin(turns)])).argmax(axis=0)]

    def landmarks(self, count: int) -> np.ndarray:
        """(count, 2): the outline's farthest points, then others spread along it."""
        farthest = self.farthest(min(DIRECTIONS, count // 2))
        spread = np.arange(count - len(farthest)) * 0.618034 % 1 * len(self.outline)
        return np.concatenate([farthest, self.outline[spread.astype(int)]])


class Distances:
    """Reads the distance to the outline in many sketches at once. Off the grid it goes on growing."""

    def __init__(self, grids: Sequence[np.ndarray]) -> None:
        self._values = np.stack(grids).astype(np.float32).ravel()

    def rough(self, views: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """At the nearest cell."""
        columns, rows, beyond = _cells(x, y)
        found = self._values.take(
            (views * CELLS + (rows + 0.5).astype(np.int32)) * CELLS + (columns + 0.5).astype(np.int32)
        )
        return found + beyond * (found > 0)

    def __call__(self, views: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        columns, rows, beyond = _cells(x, y)
        left, top = columns.astype(np.int32), rows.astype(np.int32)
        index, across = (views * CELLS + top) * CELLS + left, columns - np.floor(columns)
        a, b, c, d = (self._values.take(index + step) for step in (0, 1, CELLS, CELLS + 1))
        upper, lower = a + (b - a) * across, c + (d - c) * across
        found = upper + (lower - upper) * (rows - np.floor(rows))
        return found + beyond * (found > 0)

    def slopes(self, views: np.ndarray, places: np.ndarray) -> np.ndarray:
        """(N, 2) at ``places`` (N, 2)."""
        x, y = np.moveaxis(places + np.array([[[1, 0]], [[0, 1]], [[-1, 0]], [[0, -1]]]) * (0.6 / PER_UNIT), -1, 0)
        around = self(views, x, y)
        return (around[:2] - around[2:]).T * (PER_UNIT / 1.2)


def cells_of(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The column and row of places, counted from the centre of the grid's first cell."""
    return (CELLS - 1) / 2 + x * PER_UNIT, (CELLS - 1) / 2 - y * PER_UNIT


def _cells(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The nearest column and row within the grid, and how far outside it the places lie."""
    columns, rows = cells_of(x, y)
    held = columns.clip(0, CELLS - 1.001), rows.clip(0, CELLS - 1.001)
    return *held, (np.abs(columns - held[0]) + np.abs(rows - held[1])) / PER_UNIT


def _outline(distance: np.ndarray, real: np.ndarray) -> np.ndarray:
    """(N, 2) where the distance changes sign between neighbouring cells that are ``real``."""
    found = []
    for down, across in ((0, 1), (1, 0)):
        here, there = distance[: CELLS - down, : CELLS - across], distance[down:, across:]
        rows, columns = np.nonzero(((here < 0) != (there < 0)) & real[down:, across:])
        share = here[rows, columns] / (here[rows, columns] - there[rows, columns])
        found.append(np.column_stack([columns + across * share, rows + down * share]))
    cells = np.concatenate(found)
    return (cells - (CELLS - 1) / 2) * (1, -1) / PER_UNIT if len(cells) else np.zeros((1, 2))


def _wrapped(outline: np.ndarray) -> np.ndarray:
    """(CELLS, CELLS) how far each cell lies beyond the farthest side of the outline's convex hull."""
    steps = (np.arange(CELLS, dtype=np.float32) - (CELLS - 1) / 2) / PER_UNIT
    beyond = np.full((CELLS, CELLS), -1, np.float32)
    for right, up, offset in ConvexHull(outline, qhull_options="QJ").equations.astype(np.float32):
        np.maximum(beyond, right * steps + (offset - up * steps)[:, None], out=beyond)
    return beyond
