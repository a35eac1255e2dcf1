"""The pictures that a backbone takes and makes. Imports no torch."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from dcpp.geometry.camera import OBJAVERSE_FOV, Camera


@dataclass(frozen=True)
class Optics:
    """The camera that a backbone was trained with, for an object at the origin with a longest side of 1."""

    size: int = 256
    fov: float = OBJAVERSE_FOV
    distance: float = 1.5
    any_lens: bool = False  # it is told the true lens; otherwise every picture is passed off as taken with its own
    ring: int = 0  # it makes this many views together, in equal steps round the object; with 0, any views one by one
    ring_start: int = 0  # the steps by which the ring's first view is past the main view
    ring_elevation: float | None = None  # by default the main view's

    @property
    def reach(self) -> float:
        """Half the width of the picture, at the origin."""
        return self.distance * math.tan(math.radians(self.fov) / 2)

    def camera(self, azimuth: float, elevation: float, distance: float | None = None) -> Camera:
        """Its own camera or, from another ``distance``, the one that shows the object as large."""
        distance = distance or self.distance
        return Camera.orbit(azimuth, elevation, distance, 2 * math.degrees(math.atan(self.reach / distance)), self.size)

    def targets(self, main: Camera, wanted: Sequence[Camera]) -> list[Camera]:
        """The cameras of the views that it makes when asked for ``wanted``."""
        if not self.ring:
            return list(wanted)
        elevation = main.elevation if self.ring_elevation is None else self.ring_elevation
        steps = range(self.ring_start, self.ring_start + self.ring)
        return [self.camera(main.azimuth + 360 * step / self.ring, elevation, main.distance) for step in steps]
