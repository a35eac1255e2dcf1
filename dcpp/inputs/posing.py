"""The user's options for cameras and cut-outs, and their checks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dcpp.errors import InputError

NARROWEST_FOV = 0.1  # degrees. Narrower, single precision cannot place the object along the rays


@dataclass(frozen=True)
class Posing:
    """What the user knows about the pictures. None or an empty list means not given. Angles are in degrees."""

    azimuths: Sequence[float] | None = None  # one for each view
    elevations: Sequence[float] | None = None  # one for each view, or one for all
    fov: float | None = None  # across each picture's longer side
    distance: float | None = None
    cameras: Path | None = None  # a transforms.json, in place of the four above
    masks: Sequence[Path] | None = None  # one for each picture, or folders of them
    boxes: Sequence[Sequence[float]] | None = None  # left, top, right, bottom; one for each picture, or one for all

    def __post_init__(self) -> None:
        for name in ("azimuths", "elevations", "masks", "boxes"):
            if (values := getattr(self, name)) is not None:
                object.__setattr__(self, name, tuple(values) or None)
        self._check_cameras()
        for box in self.boxes or ():
            if len(box) != 4 or not all(map(math.isfinite, box)) or box[0] >= box[2] or box[1] >= box[3]:
                shown = ",".join(f"{edge:g}" for edge in box)
                raise InputError(f"--box {shown} is no box. Give left,top,right,bottom in pixels from the top left.")

    @property
    def exact(self) -> bool:
        """Whether the cameras are given in full, so that nothing about them is estimated."""
        return self.cameras is not None or None not in (self.elevations, self.fov, self.distance)

    def _check_cameras(self) -> None:
        for azimuth in self.azimuths or ():
            if not math.isfinite(azimuth):
                raise InputError(f"--azimuths has {azimuth:g}. Give each angle in degrees, such as 0 or 180.")
        for elevation in self.elevations or ():
            if not -90 <= elevation <= 90:
                raise InputError(f"--elevations has {elevation:g}. Give angles from -90 to 90, positive from above.")
        if self.fov is not None and not NARROWEST_FOV <= self.fov < 180:
            raise InputError(
                f"--fov is {self.fov:g}. Give the degrees across the longer side, from {NARROWEST_FOV} to below 180."
            )
        if self.distance is not None and not 0 < self.distance < math.inf:
            raise InputError(f"--distance is {self.distance:g}. Give the cameras' distance from the origin, above 0.")
        given = [name for name in ("azimuths", "elevations", "fov", "distance") if getattr(self, name) is not None]
        if self.cameras is not None and given:
            raise InputError(f"--cameras already gives the cameras. Leave out --{given[0]}, or --cameras.")
