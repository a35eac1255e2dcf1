"""Between the user's cameras and a backbone's: an object about the origin, 1 long, and upright cameras aimed at it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import median

import numpy as np

from dcpp.backbones.optics import Optics
from dcpp.geometry.camera import Camera

USUAL_LENGTHS = (0.6, 1.3)  # of an object that is framed well enough already
USUAL_OFFSET = 0.15
KNOWN_DISTANCES = (1.1, 40.0)  # to a backbone that takes any lens


@dataclass(frozen=True, eq=False)
class Staging:
    """The backbone's origin and unit, in the user's frame."""

    centre: np.ndarray  # (3,)
    unit: float
    optics: Optics

    @classmethod
    def around(cls, low: np.ndarray, high: np.ndarray, inputs: Sequence[Camera], optics: Optics) -> Staging:
        """For an object in the box from ``low`` to ``high``. Pictures that are framed as usual stay as they are."""
        centre, length = (low + high) / 2, float((high - low).max())
        unit = median(each.distance * math.tan(math.radians(each.fov) / 2) for each in inputs) / optics.reach
        usual = USUAL_LENGTHS[0] * unit < length < USUAL_LENGTHS[1] * unit and abs(centre).max() < USUAL_OFFSET * unit
        if usual and all(each.aimed for each in inputs):
            return cls(np.zeros(3), unit, optics)
        return cls(centre, length, optics)

    def moved(self, scale: float, offset: np.ndarray) -> Staging:
        """Once every point x of the user's frame is at ``scale * x + offset``."""
        return replace(self, centre=scale * self.centre + offset, unit=scale * self.unit)

    def staged(self, camera: Camera) -> Camera:
        """The backbone's camera at the place of one of the user's."""
        x, y, z = place = (camera.position - self.centre) / self.unit
        distance = float(np.linalg.norm(place))
        azimuth = math.degrees(math.atan2(x, z)) if math.hypot(x, z) > 1e-6 * distance else camera.azimuth
        return self.optics.camera(azimuth, math.degrees(math.atan2(y, math.hypot(x, z))), distance)

    def in_world(self, staged: Camera) -> Camera:
        return staged.moved(np.eye(3), self.centre, self.unit)

    def told(self, staged: Camera) -> Camera:
        """The camera that the backbone is told of: one with a lens that it knows."""
        distance = float(np.clip(staged.distance, *KNOWN_DISTANCES)) if self.optics.any_lens else None
        return self.optics.camera(staged.azimuth, staged.elevation, distance)
