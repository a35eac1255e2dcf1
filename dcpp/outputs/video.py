"""The turntable video: H.264 in yuv420p, which every browser plays."""

import errno
import itertools
import os
import subprocess
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import imageio_ffmpeg
import numpy as np
from PIL import Image

from dcpp.errors import DcppError

FPS = 24
# The colour matrix is BT.601, which is also what players that ignore the tag assume for a small video
ENCODING = (
    "-vf scale=out_color_matrix=bt601:flags=accurate_rnd -pix_fmt yuv420p -c:v libx264 -preset veryfast -crf 18 "
    "-color_range tv -colorspace smpte170m -color_primaries bt709 -color_trc iec61966-2-1 -movflags +faststart -f mp4"
)


def write_video(path: Path, frames: Iterable[np.ndarray], fps: float = FPS) -> None:
    """Encodes RGBA ``frames`` (H, W, 4) on white, one at a time. An odd side grows by a white line, as H.264 needs."""
    pictures = map(_on_white, frames)
    first = next(pictures)
    source = f"-v error -xerror -y -f rawvideo -pix_fmt rgb24 -s {first.width}x{first.height} -r {fps} -i -"
    command = [imageio_ffmpeg.get_ffmpeg_exe(), *source.split(), *ENCODING.split(), f"file:{path}"]
    # imageio's own writer ignores the exit status, and so leaves a broken file without a word
    with tempfile.TemporaryFile() as log:
        with suppress(BrokenPipeError), subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log) as encoder:
            assert encoder.stdin is not None
            for picture in itertools.chain([first], pictures):
                encoder.stdin.write(picture.tobytes())
        log.seek(0)
        complaint = log.read().decode(errors="replace").strip()
    if os.strerror(errno.ENOSPC) in complaint:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))
    if encoder.wait() or complaint:
        reason = complaint.splitlines()[0] if complaint else f"status {encoder.returncode}"
        raise DcppError(f"ffmpeg could not write {path.name} ({reason}).")


def _on_white(rgba: np.ndarray) -> Image.Image:
    picture = Image.fromarray(rgba)
    canvas = Image.new("RGB", (picture.width + picture.width % 2, picture.height + picture.height % 2), "white")
    canvas.paste(picture, mask=picture)
    return canvas
