"""The cameras of all views, as the seven numbers each that calibration solves for.

A camera stands 1 / nearness from the origin, so that a nearness of 0 is a drawing without perspective. The origin
shows at some place in the sketch, and the sketch's unit has some span in the world, at the origin's depth.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dcpp.calibration import FAR, FARTHEST, NEAREST
from dcpp.calibration.sketches import Sketch
from dcpp.geometry.camera import Camera

ELEVATION, NEARNESS, ORIGIN_X, ORIGIN_Y, LOG_SPAN, AZIMUTH, ROLL = range(7)  # angles are in degrees
ORIGIN = slice(ORIGIN_X, ORIGIN_Y + 1)
NUMBERS = 7
_STEP = 1e-5


@dataclass(frozen=True, eq=False)
class Rig:
    """With no known lens a camera's axis goes through the origin. A known lens keeps its axis and sets the nearness."""

    numbers: np.ndarray  # (V, 7)
    lenses: np.ndarray  # (V, 3): the place of the axis and the focal length, in the sketch; NaN where unknown

    def __getitem__(self, chosen: np.ndarray) -> "Rig":
        return Rig(self.numbers[chosen], self.lenses[chosen])

    def holding(self, numbers: np.ndarray) -> "Rig":
        return replace(self, numbers=numbers)

    def flattened(self) -> "Rig":
        """If the cameras are far, without what perspective they have left. Otherwise the same."""
        if self.nearness.max() > 1.5 / FAR:
            return self
        return Rig(np.where(np.arange(NUMBERS) == NEARNESS, 0, self.numbers), np.full_like(self.lenses, np.nan))

    @cached_property
    def matrices(self) -> np.ndarray:
        """(V, 4, 4) from the world to (x, y, z, 1) times 1 - nearness * t, with (x, y) the place in the sketch.

        t is how much nearer than the origin the point is, and z = t / (1 - nearness * t).
        """
        return self._matrices(self.numbers)

    @cached_property
    def inverses(self) -> np.ndarray:
        return np.linalg.inv(self.matrices)

    @property
    def rates(self) -> np.ndarray:
        """(V, 7, 4, 4): how (x, y, z, 1) of a fixed point changes with each number."""
        changed = self._matrices(self.numbers + _STEP * np.eye(NUMBERS)[:, None])
        return ((changed - self.matrices) / _STEP @ self.inverses).swapaxes(0, 1)

    @property
    def backs(self) -> np.ndarray:
        """(V, 3) unit vectors against the lines of sight."""
        return self.matrices[:, 2, :3]

    @property
    def nearness(self) -> np.ndarray:
        return self._optics(self.numbers)[1]

    def camera(self, index: int, sketch: Sketch, size: tuple[int, int]) -> Camera:
        """The pinhole of the picture, of that ``size``, from which the sketch was made."""
        axes, nearness = (each[index] for each in self._optics(self.numbers))
        numbers, pose = self.numbers[index], np.eye(4)
        span = np.exp(numbers[LOG_SPAN])
        pose[:3, :3] = _rotations(numbers).T
        pose[:3, 3] = pose[:3, :3] @ [*(axes - numbers[ORIGIN]) * span, 1 / nearness]
        focal, (cx, cy) = float(sketch.unit / span / nearness), sketch.pixels(axes).tolist()
        return Camera(pose, focal, focal, cx, cy, *size)

    def _optics(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The places of the axes (..., V, 2) and the nearness (..., V)."""
        known = np.isfinite(self.lenses[:, 2])
        own = np.exp(-numbers[..., LOG_SPAN]) / self.lenses[:, 2]
        free = numbers[..., NEARNESS].clip(1 / FARTHEST, 1 / NEAREST)
        return np.where(known[:, None], self.lenses[:, :2], numbers[..., ORIGIN]), np.where(known, own, free)

    def _matrices(self, numbers: np.ndarray) -> np.ndarray:
        axes, nearness = self._optics(numbers)
        matrices = np.zeros((*numbers.shape[:-1], 4, 4))
        matrices[..., :3, :3] = _rotations(numbers)
        matrices[..., 3, :3] = -nearness[..., None] * matrices[..., 2, :3]
        matrices[..., :2, :3] *= np.exp(-numbers[..., LOG_SPAN, None, None])
        matrices[..., :2, :3] += axes[..., None] * matrices[..., 3:, :3]
        matrices[..., :2, 3], matrices[..., 3, 3] = numbers[..., ORIGIN], 1
        return matrices


def _rotations(numbers: np.ndarray) -> np.ndarray:
    """(..., 3, 3) with the cameras' right, up and back as rows: those of ``Camera.orbit``, then rolled."""
    turn, tilt, roll = (np.radians(numbers[..., index, None]) for index in (AZIMUTH, ELEVATION, ROLL))
    right, ahead = (
        np.cos(turn) * (1, 0, 0) - np.sin(turn) * (0, 0, 1),
        np.sin(turn) * (1, 0, 0) + np.cos(turn) * (0, 0, 1),
    )
    up, back = np.cos(tilt) * (0, 1, 0) - np.sin(tilt) * ahead, np.sin(tilt) * (0, 1, 0) + np.cos(tilt) * ahead
    return np.stack([np.cos(roll) * right + np.sin(roll) * up, np.cos(roll) * up - np.sin(roll) * right, back], axis=-2)
