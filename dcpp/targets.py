"""The cameras of the new views and of the video."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from dcpp.geometry.camera import Camera
from dcpp.options import ViewOptions

FILL = 0.9  # of the picture's side, that the object reaches at most
VIDEO_FRAMES = range(48, 61)
VIDEO_SIZE = 512  # at most
SEEN = math.cos(math.radians(25))  # a direction this near to an input's needs no generated view

Angles = tuple[float, float]  # azimuth and elevation


@dataclass(frozen=True, eq=False)
class Orbit:
    """Cameras with one lens, at one distance from the point that they look at."""

    centre: np.ndarray  # (3,)
    distance: float
    fov: float

    def camera(self, angles: Angles, size: int) -> Camera:
        return Camera.orbit(*angles, self.distance, self.fov, size).moved(np.eye(3), self.centre)


def view_angles(options: ViewOptions, inputs: Sequence[Camera] = ()) -> list[Angles]:
    elevations = options.target_elevations or [median([camera.elevation for camera in inputs] or [0.0])]
    each = np.broadcast_to(elevations, len(options.azimuths))
    return [_rounded(azimuth, elevation) for azimuth, elevation in zip(options.azimuths, each, strict=True)]


def video_angles(views: Sequence[Angles]) -> list[Angles]:
    """A full turn at the views' median elevation, in the number of steps that leaves the fewest frames to render."""
    elevation = median(elevation for _, elevation in views)
    turns = ([_rounded(360 * index / count, elevation) for index in range(count)] for count in VIDEO_FRAMES)
    return min(turns, key=lambda turn: len(set(turn) - set(views)))


def unseen_cameras(inputs: Sequence[Camera], centre: np.ndarray) -> list[Camera]:
    """Cameras round ``centre``, above and below it, wherever no input stands."""
    level = float(np.clip(median(camera.elevation for camera in inputs), -10, 30))
    angles = [(45.0 * step, level) for step in range(8)] + [(0, 65), (180, 65), (90, -35), (270, -35)]
    orbit = Orbit(centre, median(float(np.linalg.norm(camera.position - centre)) for camera in inputs), inputs[0].fov)
    cameras = [orbit.camera(each, 1) for each in angles]
    return [camera for camera in cameras if all(camera.forward @ other.forward < SEEN for other in inputs)]


def exact_orbit(inputs: Sequence[Camera], vertices: np.ndarray) -> Orbit:
    """The inputs' lens and distance: about the origin if they look at it, and otherwise about the object."""
    aimed = all(camera.aimed for camera in inputs)
    centre = np.zeros(3) if aimed else (vertices.min(axis=0) + vertices.max(axis=0)) / 2
    distance = median(float(np.linalg.norm(camera.position - centre)) for camera in inputs)
    return Orbit(centre, distance, median(camera.fov for camera in inputs))


def fitted_orbit(inputs: Sequence[Camera], vertices: np.ndarray, angles: Iterable[Angles]) -> Orbit:
    """The inputs' perspective, with the lens that just shows all ``vertices`` (V, 3) from all ``angles``."""
    distance = max(median(camera.distance for camera in inputs), 2 * float(np.linalg.norm(vertices, axis=1).max()))
    slope = max((across / (distance - nearer)).max() for across, nearer in _seen_from(angles, vertices))
    return Orbit(np.zeros(3), distance, 2 * math.degrees(math.atan(slope / FILL)))


def fitted_distance(fov: float, vertices: np.ndarray, angles: Iterable[Angles]) -> float:
    """The distance at which a lens just shows all ``vertices`` (V, 3) from all ``angles``."""
    slope = FILL * math.tan(math.radians(fov) / 2)
    return float(max((nearer + across / slope).max() for across, nearer in _seen_from(angles, vertices)))


def _seen_from(angles: Iterable[Angles], vertices: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """How far each vertex lies off the axis, across or up, and how much nearer than the origin: both (V,)."""
    for azimuth, elevation in angles:
        x, y, z = Camera.orbit(azimuth, elevation, 1, 90, 1).camera_to_world[:3, :3].T @ vertices.T
        yield np.maximum(np.abs(x), np.abs(y)), z


def _rounded(azimuth: float, elevation: float) -> Angles:
    """So that two ways to the same angles compare equal."""
    return round(float(azimuth) % 360, 9), round(float(elevation), 9)
