"""The picture that the user made, before it has a camera."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from dcpp.inputs.cutting import OBJECT_SIDE, Cutter, Source
from dcpp.inputs.pictures import read_picture, to_rgba

WHITE = (255, 255, 255)


@dataclass(frozen=True, eq=False)
class Drawing:
    rgba: np.ndarray  # (H, W, 4) the cut-out, in the picture's whole frame
    shown: np.ndarray  # (H, W, 4) opaque: the picture on its backdrop, with no error of cutting
    backdrop: tuple[int, ...] | None  # the colour that it was flattened on, if it was
    name: str

    @classmethod
    def read(cls, path: Path) -> Drawing:
        cutout = Cutter(OBJECT_SIDE, whole_frame=True).cut_out(Source(path))
        if cutout.backdrop is None:
            return cls(cutout.rgba, flattened(cutout.rgba, WHITE), None, path.name)
        shown = read_picture(path).convert("RGB").resize(cutout.size, Image.Resampling.HAMMING)
        return cls(cutout.rgba, to_rgba(shown), tuple(round(value) for value in cutout.backdrop), path.name)

    @property
    def size(self) -> tuple[int, int]:
        return self.rgba.shape[1], self.rgba.shape[0]


def flattened(rgba: np.ndarray, backdrop: tuple[int, ...]) -> np.ndarray:
    """(H, W, 4) opaque."""
    picture = Image.fromarray(rgba)
    return np.array(Image.alpha_composite(Image.new("RGBA", picture.size, backdrop), picture))
