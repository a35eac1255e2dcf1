"""The figures in a cut-out: several on a turnaround sheet, else one, without captions, ruled lines or specks."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image
from scipy import ndimage

from dcpp.inputs.cutout import SOLID, Cutout, bounds_of, grown
from dcpp.inputs.guides import guide_lines

_SIDE = 600  # pieces are found at about this size
_FIGURE_HEIGHT, _FIGURE_AREA = 0.5, 0.06  # the least of a view, against the tallest and the largest piece
_TOUCHING, _NEAR = 0.015, 0.25  # gaps, against the figure's longer side
_STROKE, _SPECK = 0.013, 0.012  # half the thickness of lettering, and the length of a speck, against the same


@dataclass(frozen=True, eq=False)
class _Piece:
    """One or more connected regions."""

    labels: tuple[int, ...]
    box: np.ndarray  # (2, 2): the top left and the bottom right corner
    area: int

    @property
    def size(self) -> np.ndarray:
        return self.box[1] - self.box[0]

    def gaps(self, other: "_Piece") -> np.ndarray:
        """(2,) between the boxes along x and y; negative where they overlap."""
        return np.maximum(self.box[0], other.box[0]) - np.minimum(self.box[1], other.box[1])

    def joined(self, other: "_Piece") -> "_Piece":
        box = np.stack([np.minimum(self.box[0], other.box[0]), np.maximum(self.box[1], other.box[1])])
        return _Piece(self.labels + other.labels, box, self.area + other.area)


def figures(cutout: Cutout, split: bool) -> list[Cutout]:
    """With ``split``, every view in reading order, each as a picture of its own. Otherwise the one figure."""
    step = math.ceil(math.sqrt(cutout.rgba[..., 3].size) / _SIDE)
    solid = cutout.solid
    solid &= ~guide_lines(solid)
    labels, _ = ndimage.label(np.asarray(Image.fromarray(solid * np.uint8(255)).reduce(step)) > 0, np.ones((3, 3)))
    areas = np.bincount(labels.ravel())
    pieces = [
        _Piece((label,), np.array([[columns.start, rows.start], [columns.stop, rows.stop]]), int(areas[label]))
        for label, (rows, columns) in enumerate(ndimage.find_objects(labels), 1)
    ]
    cores = _cores(pieces, split)
    groups = [list(core.labels) for core in cores]
    for piece in pieces:
        nearest = int(np.argmin([np.linalg.norm(piece.gaps(core).clip(0)) for core in cores]))
        if piece.labels[0] not in groups[nearest] and _belongs(piece, cores[nearest], labels, len(cores) > 1):
            groups[nearest].append(piece.labels[0])
    if len(cores) == 1:
        return [_only(cutout, solid, np.isin(labels, groups[0]), step)]
    panels = [_only(cutout, solid, np.isin(labels, groups[index]), step) for index in _reading_order(cores)]
    return [
        replace(panel, box=(0, 0, *panel.size), picture_size=panel.size, name=f"{cutout.name} #{number}")
        for number, panel in enumerate((each.cropped(bounds_of(each.rgba[..., 3] > 0)) for each in panels), 1)
    ]


def _cores(pieces: list[_Piece], split: bool) -> list[_Piece]:
    """The large pieces, joined where they interlock or stand on each other."""
    largest = max(piece.area for piece in pieces)
    bulky = [piece for piece in pieces if piece.area >= _FIGURE_AREA * largest]
    tallest = max(piece.size[1] for piece in bulky)
    cores = [piece for piece in bulky if piece.size[1] >= _FIGURE_HEIGHT * tallest or piece.area == largest]

    def together(one: _Piece, other: _Piece) -> bool:
        across, down = one.gaps(other)
        return not split or (across < -0.5 * min(one.size[0], other.size[0]) and down < 0.03 * tallest)

    while pair := next((pair for pair in itertools.combinations(cores, 2) if together(*pair)), None):
        cores = [core for core in cores if core not in pair] + [pair[0].joined(pair[1])]
    return cores


def _belongs(piece: _Piece, core: _Piece, labels: np.ndarray, on_sheet: bool) -> bool:
    """Whether a loose piece is part of the figure, like a hat, or not, like a caption, a shadow below it or a speck."""
    scale, gaps = core.size.max(), piece.gaps(core)
    (left, top), (right, bottom) = piece.box
    reach = max(2, round(_TOUCHING * scale))
    below, flat = top >= core.box[1, 1], piece.size[0] > 4 * piece.size[1]
    if (below and flat) or (on_sheet and gaps.max() > _NEAR * scale):
        return False
    around = labels[max(0, top - reach) : bottom + reach, max(0, left - reach) : right + reach]
    if piece.size.max() < _SPECK * scale:
        return not below and bool(np.isin(around, core.labels).any())
    if gaps.max() < 0 or (not below and np.isin(around, core.labels).any()):
        return True
    span = 2 * (bottom - top)
    in_a_word = len({*np.unique(labels[top:bottom, max(0, left - span) : right + span])} - {0, *core.labels}) >= 3
    stroke = ndimage.distance_transform_edt(np.pad(labels[top:bottom, left:right] == piece.labels[0], 1)).max()
    return bool((stroke - 1 > _STROKE * scale and not in_a_word) or piece.size[1] > 0.15 * scale)


def _reading_order(cores: list[_Piece]) -> list[int]:
    rows: list[list[int]] = []
    for index in sorted(range(len(cores)), key=lambda index: cores[index].box[:, 1].mean()):
        if not rows or cores[index].box[:, 1].mean() > max(cores[other].box[1, 1] for other in rows[-1]):
            rows.append([])
        rows[-1].append(index)
    return [index for row in rows for index in sorted(row, key=lambda index: cores[index].box[:, 0].mean())]


def _only(cutout: Cutout, solid: np.ndarray, chosen: np.ndarray, step: int) -> Cutout:
    """The cut-out round the ``chosen`` cells, each ``step`` pixels wide, with only them and their soft edge."""
    cells = grown(bounds_of(chosen), 3, chosen.shape[::-1])
    left, top, right, bottom = grown(np.multiply(step, cells).tolist(), 0, cutout.size)
    part = cutout.cropped((left, top, right, bottom))
    inside = chosen[cells[1] : cells[3], cells[0] : cells[2]].repeat(step, 0).repeat(step, 1)
    inside = inside[: bottom - top, : right - left] & solid[top:bottom, left:right]
    softness = 2 * max(2, round(0.004 * max(part.size))) + 1
    kept = inside | (ndimage.maximum_filter(inside, softness) & (part.rgba[..., 3] < SOLID))
    return replace(part, rgba=part.rgba * kept[..., None])
