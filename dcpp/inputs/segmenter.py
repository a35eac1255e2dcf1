"""Cutting an object out of a photo with a model: rembg's U²-Net, or SAM for a box and where U²-Net cannot be had."""

import os
import sys
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from PIL import Image

from dcpp.inputs.cutout import Box, reduced

if TYPE_CHECKING:
    from dcpp.inputs.sam import Sam

REMBG_MODEL = "u2net"  # Apache-2.0 and local. rembg's default is not free for commercial use, and others upload.
_SIDE = 1024  # neither model sees more


class Segmenter:
    """Loads each model when it is first needed, and keeps it for as long as it lives itself."""

    def mask(self, picture: Image.Image, box: Box | None = None) -> tuple[Image.Image, str]:
        """A grey picture of the same size, white on the object, and the name of the model that made it."""
        small = reduced(picture, max(picture.size) / _SIDE).convert("RGB")
        if box is None and self._rembg is not None:
            mask, model = self._rembg.predict(small)[0], f"rembg's {REMBG_MODEL}"
        else:
            scale = small.width / picture.width
            scaled = None if box is None else (box[0] * scale, box[1] * scale, box[2] * scale, box[3] * scale)
            mask, model = self._sam.mask(small, scaled), "SAM"
        return mask.resize(picture.size, Image.Resampling.BILINEAR), model

    @cached_property
    def _rembg(self) -> Any | None:
        rembg = _import_rembg()
        try:
            return rembg.new_session(REMBG_MODEL)
        except (OSError, ValueError):  # the download failed, or its checksum did
            return None

    @cached_property
    def _sam(self) -> "Sam":
        from dcpp.inputs.sam import Sam

        return Sam()


@cache
def shared_segmenter() -> Segmenter:
    """The process's one segmenter, so that a batch loads each model once."""
    return Segmenter()


def _import_rembg() -> Any:
    """Its first import would spend a minute in numba, compiling matting code that is not used here."""
    skip_compiling = "numba" not in sys.modules and "NUMBA_DISABLE_JIT" not in os.environ
    if skip_compiling:
        os.environ["NUMBA_DISABLE_JIT"] = "1"
    try:
        import rembg
    finally:
        if skip_compiling:
            del os.environ["NUMBA_DISABLE_JIT"]
    if skip_compiling:
        import numba

        numba.config.reload_config()
    return rembg
