"""Pictures with their cameras, as ``transforms.json`` in nerfstudio's format."""

import io
import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Protocol

import imageio.v3 as imageio
import numpy as np

from dcpp.calibration.bends import Bend
from dcpp.geometry.camera import Camera
from dcpp.outputs.layout import TRANSFORMS, picture_name


class Picture(Protocol):
    """A view, a hint or a render."""

    @property
    def rgba(self) -> np.ndarray: ...

    @property
    def camera(self) -> Camera: ...


def write_transforms(
    folder: Path, views: Iterable[Picture], inputs: Sequence[Picture] = (), bends: Sequence[Bend | None] = ()
) -> None:
    """Writes ``views/000.png`` ..., ``inputs/000.png`` ... and the ``transforms.json`` that lists them.

    ``bends`` are those of the inputs, whose pictures are written unbent.
    """
    content: dict[str, Any] = {"camera_model": "OPENCV", "frames": _write_pictures(folder, "views", views)}
    if inputs:
        content["inputs"] = _write_pictures(folder, "inputs", inputs)
    for index, bend in enumerate(bends):
        if bend:
            content["inputs"][index]["bend"] = bend.to_json()
    (folder / TRANSFORMS).write_text(json.dumps(content, indent=2) + "\n")


def write_png(path: Path, pixels: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(imageio.imwrite("<bytes>", pixels, plugin="pillow", extension=".png", compress_level=2))


def write_npy(path: Path, values: np.ndarray) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    np.save(content := io.BytesIO(), values)  # NumPy's own writing hides that a disk is full
    path.write_bytes(content.getvalue())


def _write_pictures(folder: Path, kind: str, pictures: Iterable[Picture]) -> list[dict[str, Any]]:
    entries = []
    for index, picture in enumerate(pictures):
        name = picture_name(kind, index)
        write_png(folder / name, picture.rgba)
        at = picture.camera
        lens = {"fl_x": float(at.fx), "fl_y": float(at.fy), "cx": float(at.cx), "cy": float(at.cy)}
        size = {"w": int(at.width), "h": int(at.height)}
        entries.append({"file_path": name, "transform_matrix": at.camera_to_world.tolist()} | lens | size)
    return entries
