"""From a picture file to its cut-out: by a mask file, else by its own alpha."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops

from dcpp.errors import InputError
from dcpp.inputs.cutout import SOLID, Box, Cutout, bounds_of, extent_of, grown, reduced
from dcpp.inputs.pictures import read_mask, read_picture, to_rgba

OBJECT_SIDE = 2048  # the most pixels kept across an object


@dataclass(frozen=True)
class Source:
    """A picture file, and what the user said about where its object is."""

    path: Path
    mask: Path | None = None
    box: Box | None = None


def object_side(view_count: int) -> int:
    """The pixels to keep across each object, so that many views take no more memory than eight."""
    return round(OBJECT_SIDE * min(1, math.sqrt(8 / view_count)))


def cut_out(source: Source, side: int, whole_frame: bool = False) -> tuple[Cutout, str | None]:
    """The cut-out, at most about ``side`` pixels across its object, and a note if it had to be guessed."""
    picture = read_picture(source.path)
    if source.mask is not None:
        mask = read_mask(source.mask, picture.size)
        picture.putalpha(ImageChops.darker(mask, picture.getchannel("A")) if picture.mode == "RGBA" else mask)
    elif picture.mode != "RGBA":
        raise InputError(f"{source.path} has no transparency. Give a mask file with --masks.")
    solid = np.asarray(picture.getchannel("A")) >= SOLID
    if not solid.any():
        raise InputError(f"{source.mask or source.path} is empty: nothing in it is opaque. Check the file.")
    bounds = bounds_of(solid)
    extent = extent_of(bounds)
    box = (0, 0, *picture.size) if whole_frame else grown(bounds, 0.02 * extent + 2, picture.size)
    part: Image.Image = reduced(picture.crop(box), max(extent / side, extent_of(box) / (2 * side)))
    return Cutout(to_rgba(part), box, picture.size, source.path.name), None
