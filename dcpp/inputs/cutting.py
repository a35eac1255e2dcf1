"""From a picture file to its cut-out: by a mask file, else its own alpha, else a plain backdrop, else a model."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops

from dcpp.errors import InputError
from dcpp.inputs.backdrop import Backdrop, find_backdrop
from dcpp.inputs.cutout import SOLID, Box, Cutout, bounds_of, extent_of, grown, reduced
from dcpp.inputs.pictures import border_of, read_mask, read_picture, to_rgba
from dcpp.inputs.segmenter import shared_segmenter

OBJECT_SIDE = 2048  # the most pixels kept across an object
_PREVIEW_SIDE = 1024
_REAL_ALPHA = 0.002  # the share of clear pixels below which alpha is an accident, such as rounded corners


@dataclass(frozen=True)
class Source:
    """A picture file, and what the user said about where its object is."""

    path: Path
    mask: Path | None = None
    box: Box | None = None
    is_cut_out: bool = False  # its alpha holds even if it is opaque everywhere, as in a close-up


def object_side(view_count: int) -> int:
    """The pixels to keep across each object, so that many views take no more memory than eight."""
    return round(OBJECT_SIDE * min(1, math.sqrt(8 / view_count)))


class Cutter:
    """Cuts out one picture after another, to at most ``side`` pixels across the object.

    With ``whole_frame`` the cut-out covers all of the picture, at no more than twice that size.
    """

    def __init__(self, side: int, whole_frame: bool = False) -> None:
        self._side, self._whole_frame = side, whole_frame
        self._guessed: defaultdict[str, list[str]] = defaultdict(list)  # the pictures' names by method

    @property
    def notes(self) -> list[str]:
        """Which pictures had no mask of their own, and how they were cut out."""
        return [
            f"Cut out {', '.join(names) if len(names) <= 3 else f'{len(names)} pictures'} {method}. "
            "If that went wrong, give --masks or --box."
            for method, names in self._guessed.items()
        ]

    def cut_out(self, source: Source) -> Cutout:
        picture = read_picture(source.path)
        box = None if source.box is None else _box_within(source, picture.size)
        if source.mask is not None:
            mask = read_mask(source.mask, picture.size)
            picture.putalpha(ImageChops.darker(mask, picture.getchannel("A")) if picture.mode == "RGBA" else mask)
        elif not ((source.is_cut_out and picture.mode == "RGBA") or _has_real_alpha(picture)):
            return self._guess(source, picture.convert("RGB") if picture.mode == "RGBA" else picture, box)
        if box is not None:
            alpha = Image.new("L", picture.size)
            alpha.paste(picture.getchannel("A").crop(box), box)
            picture.putalpha(alpha)
        return self._from_alpha(source, picture)

    def _guess(self, source: Source, picture: Image.Image, box: Box | None) -> Cutout:
        if box is None:
            preview = np.asarray(reduced(picture, max(picture.size) / _PREVIEW_SIDE))
            if (backdrop := find_backdrop(preview)) is not None:
                self._guessed["from a plain backdrop"].append(source.path.name)
                return self._keyed(source, picture, preview, backdrop)
        mask, model = shared_segmenter().mask(picture, box)
        self._guessed[f"with {model}"].append(source.path.name)
        picture.putalpha(mask)
        return self._from_alpha(source, picture)

    def _from_alpha(self, source: Source, picture: Image.Image) -> Cutout:
        solid = np.asarray(picture.getchannel("A")) >= SOLID
        _refuse_empty(source, solid)
        part, box = self._part(picture, bounds_of(solid))
        return _cutout(source, part, box, picture.size)

    def _keyed(self, source: Source, picture: Image.Image, preview: np.ndarray, backdrop: Backdrop) -> Cutout:
        from dcpp.inputs.keying import largest_channel
        from dcpp.inputs.matting import matted

        behind = backdrop.colours((0, 0, 1, 1), preview.shape[1::-1])
        marked = largest_channel(np.abs(preview - behind)) > 3 + 2 * backdrop.noise
        _refuse_empty(source, marked)
        left, top, right, bottom = np.multiply(bounds_of(marked), picture.width / preview.shape[1]).tolist()
        part, box = self._part(picture, (left, top, right, bottom))
        part = matted(part, backdrop, tuple(np.divide(box, picture.size * 2)))
        return replace(_cutout(source, part, box, picture.size), backdrop=backdrop.colour)

    def _part(self, picture: Image.Image, bounds: Box) -> tuple[Image.Image, Box]:
        """What is kept of a picture whose object lies in ``bounds``, and where that is."""
        extent = extent_of(bounds)
        box = (0, 0, *picture.size) if self._whole_frame else grown(bounds, 0.04 * extent + 12, picture.size)
        return reduced(picture.crop(box), max(extent / self._side, extent_of(box) / (2 * self._side))), box


def _has_real_alpha(picture: Image.Image) -> bool:
    if picture.mode != "RGBA":
        return False
    clear = np.asarray(picture.getchannel("A")) < SOLID
    return bool(np.count_nonzero(clear) > _REAL_ALPHA * clear.size or border_of(clear).mean() > 0.5)


def _box_within(source: Source, size: tuple[int, int]) -> tuple[int, int, int, int]:
    assert source.box is not None
    left, top, right, bottom = grown(source.box, 0, size)
    if min(right - left, bottom - top) < 4:
        raise InputError(
            f"--box covers next to nothing of {source.path}, which is {size[0]} x {size[1]}. "
            "Give left,top,right,bottom in pixels from the top left."
        )
    return left, top, right, bottom


def _cutout(source: Source, part: Image.Image, box: Box, picture_size: tuple[int, int]) -> Cutout:
    cutout = Cutout(to_rgba(part), box, picture_size, source.path.name)
    _refuse_empty(source, cutout.solid)
    return cutout


def _refuse_empty(source: Source, solid: np.ndarray) -> None:
    if np.count_nonzero(solid) < 4:
        mend = (
            f"Make the object white in {source.mask}." if source.mask else "Check the file, or give --masks or --box."
        )
        raise InputError(f"The cut-out of {source.path} is empty: no object was found in it. {mend}")
