"""The records that carry pictures between the stages."""

from dataclasses import dataclass

import numpy as np

from dcpp.geometry.camera import Camera


@dataclass(frozen=True, eq=False)
class View:
    """A cut-out and its camera, of any size and shape.

    Where the object touches the picture's border it is taken to go on outside. A picture that is merely cropped
    tightly therefore needs a transparent margin.
    """

    rgba: np.ndarray  # (H, W, 4) uint8, sRGB, straight alpha
    camera: Camera
    name: str = ""
    trust: float = 1.0  # 1 for a real picture, less for a generated one


@dataclass(frozen=True, eq=False)
class Hint:
    """What the lifter knows about one target view."""

    rgba: np.ndarray  # (H, W, 4) uint8, sRGB, straight alpha
    depth: np.ndarray  # (H, W) float32, along the camera's axis; 0 on the background
    confidence: np.ndarray  # (H, W) float32, from 0 (no input saw it) to 1
    camera: Camera
