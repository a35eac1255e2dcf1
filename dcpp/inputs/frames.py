"""The entries of a ``transforms.json``, as nerfstudio, Instant NGP and the NeRF data sets write it."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dcpp.calibration.bends import Bend
from dcpp.errors import InputError
from dcpp.geometry.camera import Camera
from dcpp.inputs.pictures import SUFFIXES, same_shape

_PINHOLES = ("OPENCV", "PINHOLE", "SIMPLE_PINHOLE", "SIMPLE_RADIAL", "RADIAL", "PERSPECTIVE")
_DISTORTION = ("k1", "k2", "k3", "k4", "p1", "p2")
_POSITIVE = ("w", "h", "fl_x", "fl_y", "camera_angle_x", "camera_angle_y")


@dataclass(frozen=True, eq=False)
class Frame:
    """One picture's entry, with the values that the file gives for all filled in."""

    label: str  # names the entry in messages
    path: Path
    mask: Path | None
    pose: np.ndarray  # (4, 4) camera to world, rigid
    lens: dict[str, float]
    bend: Bend | None = None  # that dcpp gave the picture before it fitted and painted the surface

    @property
    def distortion(self) -> tuple[float, ...]:
        """k1, k2, k3, k4, p1, p2."""
        return tuple(self.lens.get(key, 0.0) for key in _DISTORTION)

    def camera(self, size: tuple[int, int]) -> Camera:
        """For a picture of ``size``, which may have been scaled since the file was written."""
        lens = self.lens
        width, height = lens.get("w", size[0]), lens.get("h", size[1])
        if not same_shape((width, height), size):
            raise InputError(
                f"{self.label} is for {width:g} x {height:g} pixels, but the picture has {size[0]} x {size[1]}. "
                "Use the picture as it was, neither cropped nor turned."
            )
        fx, fy = (
            lens.get(f"fl_{axis}") or (side / 2 / math.tan(angle / 2) if angle else 0.0)
            for axis, side, angle in (
                ("x", width, lens.get("camera_angle_x")),
                ("y", height, lens.get("camera_angle_y")),
            )
        )
        cx, cy = lens.get("cx", width / 2), lens.get("cy", height / 2)
        return Camera(self.pose, fx or fy, fy or fx, cx, cy, *size).cropped((0, 0, width, height), *size)


def read_frames(path: Path) -> tuple[list[Frame], list[Frame]]:
    """The file's ``inputs``, which only dcpp writes, and its ``frames``."""
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the name and the folder.") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}. Mend it or export it again.") from error
    lists = [content.get(key) or [] for key in ("inputs", "frames")] if isinstance(content, dict) else []
    if not any(lists) or not all(isinstance(entries, list) for entries in lists):
        raise InputError(f'{path} has no list of "frames". It must be in the format of nerfstudio\'s transforms.json.')
    inputs, frames = (
        [_frame(f"{path}: {key}[{index}]", entry, content, path.parent) for index, entry in enumerate(entries)]
        for key, entries in zip(("inputs", "frames"), lists, strict=True)
    )
    return inputs, frames


def _frame(label: str, entry: Any, shared: dict[str, Any], folder: Path) -> Frame:
    if not isinstance(entry, dict) or not isinstance(entry.get("file_path"), str):
        raise InputError(f'{label} has no "file_path". Name its picture there.')
    own = {key: value for key, value in entry.items() if value is not None}
    overridden = ("fl_x", "fl_y") if "camera_angle_x" in own else ("fl_y", "camera_angle_y") if "fl_x" in own else ()
    values = {key: value for key, value in shared.items() if value is not None and key not in overridden} | own
    model = "OPENCV_FISHEYE" if values.get("is_fisheye") else str(values.get("camera_model", "OPENCV"))
    if model.strip().upper() not in _PINHOLES:
        raise InputError(f"{label} has the camera model {model}. Undistort the pictures to a pinhole camera first.")
    if isinstance(listed := values.get("distortion_params"), list):
        values |= dict(zip(_DISTORTION, listed, strict=False))
    lens = {key: _number(label, key, values[key]) for key in (*_POSITIVE, "cx", "cy", *_DISTORTION) if key in values}
    if not lens.keys() & _POSITIVE[2:]:
        raise InputError(f'{label} has no focal length. Give "fl_x" in pixels or "camera_angle_x" in radians.')
    mask = _file(folder, str(own["mask_path"])) if own.get("mask_path") else None
    pose, bend = _pose(label, own.get("transform_matrix")), _bend(label, own["bend"]) if "bend" in own else None
    return Frame(label, _file(folder, own["file_path"]), mask, pose, lens, bend)


def _bend(label: str, value: Any) -> Bend:
    try:
        return Bend.from_json(value)
    except (TypeError, ValueError, KeyError) as error:
        raise InputError(f'{label} has a damaged "bend". Remove that key, and the picture is used as it is.') from error


def _number(label: str, key: str, value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number) or isinstance(value, bool) or (key in _POSITIVE and number <= 0):
        raise InputError(f'{label} has "{key}": {value!r}. Give a number{" above 0" if key in _POSITIVE else ""}.')
    if key.startswith("camera_angle") and number >= math.pi:
        raise InputError(f'{label} has "{key}": {value!r}. Give it in radians.')
    return number


def _pose(label: str, value: Any) -> np.ndarray:
    try:
        matrix = np.array(value, dtype=float).reshape(-1, 4)
    except (TypeError, ValueError, OverflowError):
        matrix = np.zeros((0, 4))
    if len(matrix) not in (3, 4) or not np.isfinite(matrix).all():
        raise InputError(f'{label} has no "transform_matrix" of 4 x 4 numbers. Give the camera-to-world matrix there.')
    left, scales, right = np.linalg.svd(matrix[:3, :3])
    affine = np.allclose(matrix[3:], (0, 0, 0, 1), atol=1e-4)
    if not affine or np.linalg.det(matrix[:3, :3]) <= 0 or scales[0] > 1.02 * scales[2]:
        raise InputError(
            f'{label} has a "transform_matrix" that is transposed, mirrored or skewed. '
            "Give a rotation and a position, row by row."
        )
    pose = np.eye(4)
    pose[:3] = matrix[:3]
    if not np.allclose(scales, 1, rtol=0, atol=1e-9):  # rounded, or from a scaled camera object
        pose[:3, :3] = left @ right
    return pose


def _file(folder: Path, text: str) -> Path:
    """NeRF's files leave the extension out, and those from Windows have backslashes."""
    path = folder / text.strip().replace("\\", "/")
    if path.suffix.lower() in SUFFIXES:
        return path
    candidates = (Path(f"{path}{case}") for suffix in SUFFIXES for case in (suffix, suffix.upper()))
    return next((candidate for candidate in candidates if candidate.is_file()), path)
