"""The record of an object cut out of a picture, before it has a camera."""

import math
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from dcpp.geometry.camera import Camera
from dcpp.geometry.view import View
from dcpp.inputs.pictures import to_rgba

Box = tuple[float, float, float, float]  # left, top, right, bottom, in pixels
LEFT, TOP, RIGHT, BOTTOM = range(4)
SOLID = 128  # the alpha from which a pixel belongs to the outline
_CELLS = 64  # along a cut-out, so that a ruled line is too thin to fill one


@dataclass(frozen=True, eq=False)
class Cutout:
    """A part of a picture, at the picture's resolution or below, in which only the object is opaque."""

    rgba: np.ndarray  # (H, W, 4) uint8, sRGB, straight alpha, black where transparent
    box: Box  # where it lies in the picture; it may reach outside
    picture_size: tuple[int, int]
    name: str
    backdrop: np.ndarray | None = None  # (3,) the colour that was keyed out, if one was

    @property
    def size(self) -> tuple[int, int]:
        return self.rgba.shape[1], self.rgba.shape[0]

    @property
    def solid(self) -> np.ndarray:
        return self.rgba[..., 3] >= SOLID

    def in_picture(self, pixels: np.ndarray) -> np.ndarray:
        """Positions (..., 2) in the cut-out, as positions in the picture."""
        corner, far = np.reshape(self.box, (2, 2))
        return corner + pixels * (far - corner) / self.size

    def cropped(self, box: tuple[int, int, int, int]) -> "Cutout":
        """The part ``box``, in the cut-out's own pixels. What lies outside is transparent."""
        left, top, right, bottom = self.in_picture(np.reshape(box, (2, 2))).ravel().tolist()
        return replace(self, rgba=np.array(Image.fromarray(self.rgba).crop(box)), box=(left, top, right, bottom))

    def reduced(self, factor: float) -> "Cutout":
        """Smaller by ``factor``, if that is above 1."""
        return self if factor <= 1 else replace(self, rgba=to_rgba(reduced(Image.fromarray(self.rgba), factor)))

    def seen_by(self, camera: Camera) -> View:
        """``camera`` is the whole picture's."""
        return View(self.rgba, camera.cropped(self.box, *self.size), self.name)


def reduced(picture: Image.Image, factor: float) -> Image.Image:
    """Smaller by ``factor``, if that is above 1. Pillow weights the colours by their alpha."""
    if factor <= 1:
        return picture
    size = math.ceil(picture.width / factor), math.ceil(picture.height / factor)
    return picture.resize(size, Image.Resampling.HAMMING, reducing_gap=2.0)


def is_one_piece(cutout: Cutout) -> bool:
    """A quick look: True only if one thick piece holds nearly all of the cut-out. False settles nothing."""
    cells = Image.fromarray(cutout.solid * np.uint8(255)).reduce(math.ceil(max(cutout.size) / _CELLS))
    full = cells.point(lambda share: share == 255)
    places = np.argwhere(np.asarray(full))
    if not len(places):
        return False
    ImageDraw.floodfill(full, tuple(places[len(places) // 2, ::-1].tolist()), 2)
    piece, shares = np.asarray(full.filter(ImageFilter.MaxFilter(3))) == 2, np.asarray(cells)
    return bool(shares[piece].sum() > 0.97 * shares.sum())


def bounds_of(mask: np.ndarray) -> tuple[int, int, int, int]:
    """The box round what is true in ``mask`` (H, W), which must not be empty."""
    columns, rows = np.flatnonzero(mask.any(axis=0)), np.flatnonzero(mask.any(axis=1))
    return int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1


def extent_of(box: Box) -> float:
    """The longer side."""
    return max(box[2] - box[0], box[3] - box[1])


def grown(box: Box, margin: float, size: tuple[int, int]) -> tuple[int, int, int, int]:
    """``box`` with a margin, in whole pixels, kept within a picture of ``size``."""
    left, top = (max(0, math.floor(edge - margin)) for edge in box[:2])
    right, bottom = (min(limit, math.ceil(edge + margin)) for edge, limit in zip(box[2:], size, strict=True))
    return left, top, right, bottom
