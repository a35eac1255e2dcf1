"""Which texels a triangle covers. Texel centres are at +0.5."""

import numpy as np


def rasterise(triangles: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The triangle, column and row (N,) of every centre within ``triangles`` (F, 3, 2).

    A centre on an edge that two triangles share goes to exactly one of them.
    """
    order = np.argsort(triangles[..., 1], axis=1)
    first, middle, last = np.take_along_axis(triangles - 0.5, order[..., None], axis=1).swapaxes(0, 1)
    face, row = spans(np.ceil(first[:, 1]), np.ceil(last[:, 1]))

    def crossing(start: np.ndarray, end: np.ndarray) -> np.ndarray:
        run, rise = (end - start).T
        slope = run / np.maximum(rise, 1e-12)
        return np.ceil(start[face, 0] + (row - start[face, 1]) * slope[face])

    long = crossing(first, last)
    short = np.where(row < middle[face, 1], crossing(first, middle), crossing(middle, last))
    line, column = spans(np.minimum(long, short), np.maximum(long, short))
    return face[line], column, row[line]


def spans(starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every whole number in each range [start, end), after the index of its range."""
    counts = (ends - starts).astype(np.int64)
    index = np.arange(len(counts)).repeat(counts)
    return index, np.arange(len(index)) + (ends - counts.cumsum()).astype(np.int64)[index]
