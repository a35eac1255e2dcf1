"""Cameras that look at the origin, as tensors, and the relations between them that DreamComposer++ uses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from dcpp.geometry.camera import Camera


@dataclass(frozen=True, eq=False)
class Poses:
    """Upright cameras with square pictures. Angles are in radians, and pixel positions run from 0 to 1."""

    azimuth: Tensor  # (N,)
    elevation: Tensor  # (N,)
    camera_to_world: Tensor  # (N, 4, 4)
    world_to_pixel: Tensor  # (N, 3, 4)
    pixel_to_world: Tensor  # (N, 3, 3)

    @classmethod
    def of(cls, cameras: Sequence[Camera], device: torch.device | str = "cpu") -> Poses:
        units = [camera.resized(1, 1) for camera in cameras]
        angles = np.radians([(camera.azimuth, camera.elevation) for camera in cameras]).T
        names = "camera_to_world", "world_to_pixel", "pixel_to_world"
        matrices = [np.stack([getattr(camera, name) for camera in units]) for name in names]
        return cls(*(torch.tensor(each, dtype=torch.float32, device=device) for each in (*angles, *matrices)))

    def __len__(self) -> int:
        return len(self.azimuth)

    def __getitem__(self, index: Any) -> Poses:
        return Poses(*(tensor[index] for tensor in vars(self).values()))

    def __add__(self, other: Poses) -> Poses:
        return Poses(*map(torch.cat, zip(vars(self).values(), vars(other).values(), strict=True)))

    def to(self, device: torch.device | str) -> Poses:
        return Poses(*(tensor.to(device) for tensor in vars(self).values()))

    @property
    def position(self) -> Tensor:
        return self.camera_to_world[..., :3, 3]

    @property
    def distance(self) -> Tensor:
        return self.position.norm(dim=-1)


def relative_pose(sources: Poses, targets: Poses) -> Tensor:
    """(..., 4): the change of polar angle, the sine and cosine of that of azimuth, and the change of distance."""
    turn = targets.azimuth - sources.azimuth
    parts = sources.elevation - targets.elevation, turn.sin(), turn.cos(), targets.distance - sources.distance
    return torch.stack(parts, dim=-1)


def pose_with_lens(sources: Poses, targets: Poses) -> Tensor:
    """(..., 6): the relative pose, then the source's elevation and the strength of its perspective.

    The change of distance is that of its inverse, which stays small for a long lens.
    """
    nearness = 1.5 / sources.distance
    rest = torch.broadcast_tensors(nearness - 1.5 / targets.distance, sources.elevation, nearness)
    return torch.cat([relative_pose(sources, targets)[..., :3], torch.stack(rest, dim=-1)], dim=-1)


def angle_weights(sources: Poses, targets: Poses) -> Tensor:
    """(T, N): (1 + cos Δφ) / 2 of every source for every target. A row sums to 1, unless all of it is opposite."""
    weights = (1 + (targets.azimuth[:, None] - sources.azimuth).cos()) / 2
    return weights / (weights.sum(dim=1, keepdim=True) + 1e-8)


def nearness(sources: Poses, targets: Poses) -> Tensor:
    """(T, N) the cosine of the angle between lines of sight. Of equals, an earlier source is slightly nearer."""
    cosines = (targets.camera_to_world[:, None, :3, 2] * sources.camera_to_world[:, :3, 2]).sum(dim=-1)
    return cosines - 1e-5 * torch.arange(len(sources), device=cosines.device)
