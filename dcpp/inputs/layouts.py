"""Azimuths from the pictures themselves, where they are level views in a usual layout.

Opposite views have mirrored outlines. Of two views a quarter turn apart, the right half of the first shows the same
surface as the left half of the second, so their colours agree height by height; that tells left from right.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image

from dcpp.inputs.cutout import Cutout, bounds_of, reduced

_ROWS, _COLUMNS = 48, 12  # of the colour samples
_MIRRORED = 0.8  # the least overlap of opposite outlines
_STANDS_OUT = 0.04  # in overlap
_COLOUR_WEIGHT = 3.0  # of a colour distance in [0, 1], against the outlines' shortfall in overlap
_CLEAR_LEAD = 0.004  # in cost, of the best layout over the next


@dataclass(frozen=True, eq=False)
class _Sketch:
    """What is compared of a view."""

    outline: np.ndarray  # (2 * _ROWS, W) alpha in [0, 1]
    colours: np.ndarray  # (_ROWS, _COLUMNS, 3) in [0, 1], spread evenly over what each row shows
    detail: float  # how busy its upper half is


class Layouts:
    """Compares the ways in which some views may stand round their object."""

    def __init__(self, cutouts: Sequence[Cutout]) -> None:
        sketches = self._sketches = [_sketch(cutout) for cutout in cutouts]
        self._overlap = cache(lambda i, j: _overlap(sketches[i].outline, sketches[j].outline[:, ::-1]))
        self._mismatch = cache(lambda i, j: _mismatch(sketches[i].colours, sketches[j].colours))

    def usual(self) -> list[float] | None:
        """The azimuths of the usual layout that fits best, or None if none fits or two fit alike."""
        count = len(self._sketches)
        if count == 1:
            return [0.0]
        if count == 2:  # a side view cannot be told from a three-quarter view, so only a back is recognised
            return [0.0, 180.0] if self._opposite(0, 1) else None
        if count <= 4:
            options = [[0.0, *rest] for rest in itertools.permutations((90.0, 180.0, 270.0), count - 1)]
        else:
            options = [[sign * 360 * index / count % 360 for index in range(count)] for sign in (1, -1)]
        best = self.best([option for option in options if self._fits(option)])
        if best is None:
            return None
        front = self._front(best) if count <= 4 else 0
        return [(azimuth - best[front]) % 360 for azimuth in best]

    def best(self, options: Sequence[list[float]]) -> list[float] | None:
        """The list of azimuths that fits clearly better than the others, if one does."""
        ranked = sorted((self._cost(option), option) for option in options)
        return ranked[0][1] if len(ranked) == 1 or (ranked and ranked[1][0] - ranked[0][0] >= _CLEAR_LEAD) else None

    def _fits(self, azimuths: Sequence[float]) -> bool:
        pairs = [(i, j) for i, j in _pairs(azimuths, 180, 1) if i < j]
        if len(azimuths) == 3:  # one pair is all the evidence, so it must stand out
            *_, second, best = sorted(self._overlap(*pair) for pair in itertools.combinations(range(3), 2))
            if best < second + _STANDS_OUT:
                return False
        return bool(pairs) and all(self._opposite(*pair) for pair in pairs)

    def _opposite(self, i: int, j: int) -> bool:
        """Neighbouring views also have like outlines, but unmirrored."""
        unmirrored = _overlap(self._sketches[i].outline, self._sketches[j].outline)
        return self._overlap(i, j) >= max(_MIRRORED, unmirrored - 0.03) and not self._turned_by_colour(i, j)

    def _cost(self, azimuths: Sequence[float]) -> float:
        outlines = [1 - self._overlap(i, j) for i, j in _pairs(azimuths, 180, 1) if i < j]
        colours = [self._mismatch(i, j) for i, j in _pairs(azimuths, 90, 31)]
        return float(np.mean(outlines or [0]) + _COLOUR_WEIGHT * np.mean(colours or [0]))

    def _turned_by_colour(self, i: int, j: int) -> bool:
        """Whether two views with mirrored outlines share a half, as two three-quarter views of a face do."""
        one_way, other_way = sorted((self._mismatch(i, j), self._mismatch(j, i)))
        beyond_doubt = self._overlap(i, j) > max(0.93, self._overlap(i, i) + 0.05)
        return not beyond_doubt and other_way > max(2 * one_way, one_way + 0.02)

    def _front(self, azimuths: Sequence[float]) -> int:
        """The first view, unless those across from it are wider and more symmetric: then the busier of those."""
        across = [index for index, azimuth in enumerate(azimuths) if azimuth % 180]
        along = [index for index, azimuth in enumerate(azimuths) if not azimuth % 180]
        symmetry = [np.mean([self._overlap(index, index) for index in axis]) for axis in (along, across)]
        busiest = max(across, key=lambda index: self._sketches[index].detail)
        wider = self._sketches[busiest].outline.sum() > 1.1 * self._sketches[0].outline.sum()
        return busiest if wider and symmetry[1] > symmetry[0] + 0.03 else 0


def _pairs(azimuths: Sequence[float], turn: float, tolerance: float) -> list[tuple[int, int]]:
    """The pairs of views of which the second lies about ``turn`` degrees on from the first."""
    pairs = itertools.permutations(range(len(azimuths)), 2)
    return [(i, j) for i, j in pairs if abs((azimuths[j] - azimuths[i]) % 360 - turn) < tolerance]


def _sketch(cutout: Cutout) -> _Sketch:
    picture = Image.fromarray(cutout.rgba).crop(bounds_of(cutout.solid))
    width = int(np.clip(round(2 * _ROWS * picture.width / picture.height), 4, 16 * _ROWS))
    rgba = (
        np.asarray(reduced(picture, picture.height / (4 * _ROWS)).resize((width, 2 * _ROWS), Image.Resampling.BOX))
        / 255
    )
    colours = np.zeros((_ROWS, _COLUMNS, 3))
    for index, row in enumerate(rgba[1::2]):
        shown = row[row[:, 3] >= 0.9 * row[:, 3].max(), :3]
        colours[index] = shown[((np.arange(_COLUMNS) + 0.5) / _COLUMNS * len(shown)).astype(int)]
    upper = rgba[:_ROWS]
    inner = np.minimum(upper[:, 1:, 3], upper[:, :-1, 3]) > 0.9
    changes = np.abs(np.diff(upper[..., :3], axis=1)).sum(axis=-1)
    return _Sketch(rgba[..., 3], colours, float((changes * inner).sum() / max(1, inner.sum())))


def _overlap(one: np.ndarray, other: np.ndarray) -> float:
    """The intersection over union of two outlines of one height, at the best sideways shift."""
    one, other = one >= 0.5, other >= 0.5
    length = one.shape[1] + other.shape[1]
    shared = np.fft.irfft((np.fft.rfft(one, length) * np.fft.rfft(other, length).conj()).sum(axis=0), length).max()
    return float(shared / max(1, one.sum() + other.sum() - shared))


def _mismatch(first: np.ndarray, second: np.ndarray) -> float:
    """How far the colours in the right half of ``first`` are from those in the left half of ``second``."""
    half = _COLUMNS // 2

    def missing(wanted: np.ndarray, offered: np.ndarray) -> float:
        padded = np.pad(offered, ((1, 1), (0, 0), (0, 0)), mode="edge")
        nearby = np.concatenate([padded[:-2], padded[1:-1], padded[2:]], axis=1)
        return float(np.abs(wanted[:, :, None] - nearby[:, None]).mean(axis=-1).min(axis=-1).mean())

    return (missing(first[:, half:], second[:, :half]) + missing(second[:, :half], first[:, half:])) / 2
