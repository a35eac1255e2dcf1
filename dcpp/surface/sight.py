"""A view as the fit and the painter use it: cropped to the object, at a chosen resolution, and knowing what it sees."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from dcpp.geometry.camera import Camera, project
from dcpp.geometry.grid import Grid
from dcpp.geometry.outline import outline_distance
from dcpp.geometry.placement import beside
from dcpp.geometry.sampling import sample_picture
from dcpp.geometry.view import View
from dcpp.surface.trace import Tracer

BORDER = 10  # pixels kept round the object


@dataclass(frozen=True, eq=False)
class Sight:
    planes: Tensor  # (4, H, W): colour times alpha, and alpha
    camera: Camera
    pixel: float  # the width of a pixel at the object
    trust: float

    @classmethod
    def of(cls, view: View, grid: Grid, pixel: float) -> Sight:
        """The view of the object in ``grid``, shrunk if its pixels are much finer than ``pixel``."""
        camera = view.camera
        centre = grid.middle
        own = camera.pixel_width(centre)
        shrink = pixel / own if pixel > 1.3 * own else 1.0
        picture = Image.fromarray(view.rgba)
        seen = np.array(picture.getchannel("A").getbbox() or (0, 0, *picture.size))
        grown = seen + math.ceil(BORDER * shrink) * np.array([-1, -1, 1, 1])
        left, top, right, bottom = (int(edge) for edge in grown.clip(0, picture.size * 2))
        size = max(1, round((right - left) / shrink)), max(1, round((bottom - top) / shrink))
        picture = picture.crop((left, top, right, bottom)).convert("RGBa").resize(size, Image.Resampling.HAMMING)
        planes = torch.from_numpy(np.array(picture)).to(grid.origin.device).permute(2, 0, 1) / 255
        return cls(planes, camera.cropped((left, top, right, bottom), *size), own * shrink, view.trust)

    @cached_property
    def outline(self) -> Tensor:
        """(H, W) the signed distance to the outline, in pixels."""
        return torch.from_numpy(outline_distance(self.planes[3].cpu().numpy())).to(self.planes.device)

    @cached_property
    def eye(self) -> Tensor:
        return beside(self.planes, self.camera.position)

    def project(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """Pixel positions (N, 2) and depths (N,) of ``points`` (N, 3)."""
        return project(beside(points, self.camera.world_to_pixel), points)

    def facing(self, points: Tensor, normals: Tensor) -> Tensor:
        """(N,) the cosine between each normal and the way to the camera."""
        towards, ones = self.eye - points, points.new_ones(3)
        return (towards * normals) @ ones * ((towards * towards) @ ones).rsqrt()


@dataclass(frozen=True, eq=False)
class DepthMap:
    """The surface as one sight sees it."""

    sight: Sight
    rows: Tensor  # (M,)
    columns: Tensor  # (M,)
    points: Tensor  # (M, 3)
    depths: Tensor  # (1, H, W); the background next to the object has its neighbours' depth, the rest 0

    @classmethod
    def of(cls, sight: Sight, distance: Grid) -> DepthMap:
        rows, columns, points = Tracer(distance, sight.camera).surface()
        depths = torch.zeros_like(sight.planes[:1])
        depths[0, rows, columns] = sight.project(points)[1]
        for _ in range(2):
            depths = torch.where(depths > 0, depths, functional.max_pool2d(depths, 3, 1, 1))
        return cls(sight, rows, columns, points, depths)

    def visibility(self, pixels: Tensor, depths: Tensor, facing: Tensor) -> Tensor:
        """(N,) from 0 for a hidden point to 1 for one in plain view."""
        slack = self.sight.pixel * (1 + 1 / facing.clamp_min(0.15))
        behind = (depths - sample_picture(self.depths, pixels)[0]) / slack
        framed = ((pixels >= 0) & (pixels <= beside(pixels, self.depths.shape[:0:-1]))).all(dim=1)
        return (2 - behind).clamp(0, 1) * (framed & (facing > 0))
