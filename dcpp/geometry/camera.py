"""The pinhole camera, in the conventions of docs/conventions.md. Imports no torch: checks of input need it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, TypeVar

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

Array = TypeVar("Array", np.ndarray, "Tensor")
Angle = TypeVar("Angle", float, np.ndarray)
OBJAVERSE_FOV = 49.134  # degrees: the lens of Zero-1-to-3's renders, which the papers' data and tests share


@dataclass(frozen=True, eq=False)
class Camera:
    """A pinhole with OpenGL axes: x right, y up, looking along -z. Pixel centres are at +0.5, rows run downwards."""

    camera_to_world: np.ndarray  # (4, 4), rigid
    fx: float
    fy: float
    cx: float
    cy: float
    width: int
    height: int

    @classmethod
    def orbit(
        cls, azimuth: float, elevation: float, distance: float, fov: float, width: int, height: int | None = None
    ) -> Camera:
        """A camera that looks at the origin. Angles are in degrees, and ``fov`` spans the longer side."""
        height = width if height is None else height
        turn, tilt = math.radians(azimuth), math.radians(elevation)
        back = np.array([math.sin(turn) * math.cos(tilt), math.sin(tilt), math.cos(turn) * math.cos(tilt)])
        right = np.array([math.cos(turn), 0.0, -math.sin(turn)])
        pose = np.eye(4)
        pose[:3] = np.stack([right, np.cross(back, right), back, distance * back], axis=1)
        focal = max(width, height) / 2 / math.tan(math.radians(fov) / 2)
        return cls(pose, focal, focal, width / 2, height / 2, width, height)

    @property
    def position(self) -> np.ndarray:
        return self.camera_to_world[:3, 3]

    @property
    def forward(self) -> np.ndarray:
        return -self.camera_to_world[:3, 2]

    @property
    def distance(self) -> float:
        """From the origin."""
        return float(np.linalg.norm(self.position))

    @property
    def aimed(self) -> bool:
        """Whether it looks at the origin, to within a degree."""
        return bool(-self.position @ self.forward > math.cos(math.radians(1)) * self.distance)

    @property
    def azimuth(self) -> float:
        """Degrees in [0, 360), from the camera's x axis, which also serves straight above and below."""
        right = self.camera_to_world[:3, 0]
        return round(math.degrees(math.atan2(-right[2], right[0])), 9) % 360

    @property
    def elevation(self) -> float:
        """Degrees by which the camera looks down."""
        return math.degrees(math.asin(np.clip(-self.forward[1], -1, 1)))

    @property
    def fov(self) -> float:
        """Degrees across the longer side."""
        return math.degrees(2 * math.atan(max(self.width / self.fx, self.height / self.fy) / 2))

    @property
    def pixel_to_world(self) -> np.ndarray:
        """(3, 3): takes (column, row, 1) to the ray's direction, scaled to advance 1 along the camera's axis."""
        to_camera = [[1 / self.fx, 0, -self.cx / self.fx], [0, -1 / self.fy, self.cy / self.fy], [0, 0, -1]]
        return self.camera_to_world[:3, :3] @ np.array(to_camera)

    @property
    def world_to_pixel(self) -> np.ndarray:
        """(3, 4): takes (x, y, z, 1) to (column * depth, row * depth, depth)."""
        inverse = np.linalg.inv(self.pixel_to_world)
        return np.column_stack([inverse, -inverse @ self.position])

    def pixel_width(self, centre: np.ndarray) -> float:
        """At an object about ``centre``."""
        return float(np.linalg.norm(self.position - centre)) / self.fx

    def pixels(self) -> np.ndarray:
        """(H, W, 2): the column and row of every pixel's centre."""
        columns, rows = (np.arange(count, dtype=np.float32) + 0.5 for count in (self.width, self.height))
        return np.stack(np.meshgrid(columns, rows), axis=-1)

    def rays(self, pixels: np.ndarray | None = None) -> np.ndarray:
        """(..., 3) directions through ``pixels`` (..., 2), by default all: ``position + depth * ray`` is the point."""
        return unproject(self.pixel_to_world.astype(np.float32), self.pixels() if pixels is None else pixels)

    def project(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Pixel positions (N, 2) and depths along the axis (N,) of ``points`` (N, 3)."""
        return project(self.world_to_pixel, points)

    def resized(self, width: int, height: int) -> Camera:
        """The camera of the same picture scaled to another size."""
        return self.cropped((0, 0, self.width, self.height), width, height)

    def cropped(self, box: tuple[float, float, float, float], width: int, height: int) -> Camera:
        """The camera of the part ``box`` (left, top, right, bottom; it may reach outside), scaled to a size."""
        left, top, right, bottom = box
        sx, sy = width / (right - left), height / (bottom - top)
        cx, cy = (self.cx - left) * sx, (self.cy - top) * sy
        return Camera(self.camera_to_world, self.fx * sx, self.fy * sy, cx, cy, width, height)

    def moved(self, rotation: np.ndarray, offset: np.ndarray | float = 0.0, scale: float = 1.0) -> Camera:
        """The camera that takes the same picture once every point x has become ``scale * rotation @ x + offset``."""
        pose = np.eye(4)
        pose[:3, :3] = rotation @ self.camera_to_world[:3, :3]
        pose[:3, 3] = scale * rotation @ self.position + offset
        return replace(self, camera_to_world=pose)

    def mirrored(self, normal: np.ndarray, point: np.ndarray) -> Camera:
        """The camera of the picture flipped from left to right, once the world is mirrored in a plane."""
        moved = self.moved(np.eye(3) - 2 * np.outer(normal, normal), 2 * (point @ normal) * normal)
        return replace(self, camera_to_world=moved.camera_to_world * [-1, 1, 1, 1], cx=self.width - self.cx)


def signed_turn(degrees: Angle) -> Angle:
    """The same turn, from -180 to 180."""
    return (degrees + 180) % 360 - 180


def project(world_to_pixel: Array, points: Array) -> tuple[Array, Array]:
    """Pixel positions (..., N, 2) and depths (..., N) of points (..., N, 3) under matrices (..., 3, 4)."""
    scaled = points @ world_to_pixel[..., :3].mT + world_to_pixel[..., None, :, 3]
    return scaled[..., :2] / scaled[..., 2:].clip(min=1e-6), scaled[..., 2]


def unproject(pixel_to_world: Array, pixels: Array) -> Array:
    """Ray directions (..., N, 3) through pixel positions (..., N, 2) under matrices (..., 3, 3)."""
    return pixels @ pixel_to_world[..., :2].mT + pixel_to_world[..., None, :, 2]


def spread_out(places: Sequence[np.ndarray], count: int, first: int = 0) -> list[int]:
    """The indices, ascending, of at most ``count`` of cameras' positions or directions, as far apart as possible.

    The ``first`` so many are all taken before any other.
    """
    points = np.stack(places)
    points = points / (np.ptp(points, axis=0).max() or 1)
    gaps = np.full(len(points), np.inf)
    chosen: list[int] = []
    for _ in range(min(count, len(points))):
        among = gaps[:first] if len(chosen) < first else gaps
        chosen.append(int(among.round(6).argmax()))  # of equals, the first
        gaps = np.minimum(gaps, np.linalg.norm(points - points[chosen[-1]], axis=1))
        gaps[chosen[-1]] = -1
    return sorted(chosen)
