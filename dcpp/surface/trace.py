"""The distance-field renderer: where rays meet a surface, on any device."""

import math

import numpy as np
import torch
from torch import Tensor

from dcpp.geometry.camera import Camera, unproject
from dcpp.geometry.grid import Grid
from dcpp.geometry.placement import beside
from dcpp.geometry.rays import box_interval

OVERSHOOT = 0.6  # grid steps added to each stride, so that a ray crosses the surface instead of creeping up to it
BLOCK = 4  # pixels that share one scouting ray, each way
SAMPLES_AT_ONCE = {"cpu": 1 << 14, "cuda": 1 << 22}  # fewer are not worth a round, each of which waits for a GPU
AHEAD = 32  # samples on a ray in one round, at most


def camera_rays(camera: Camera, pixels: Tensor) -> tuple[Tensor, Tensor]:
    """The camera's position (3,) and its unit rays (N, 3) through ``pixels`` (N, 2)."""
    rays = unproject(beside(pixels, camera.pixel_to_world), pixels)
    return beside(pixels, camera.position), rays * (rays * rays).sum(dim=1, keepdim=True).rsqrt()


def grid_interval(grid: Grid, eye: Tensor, rays: Tensor) -> tuple[Tensor, Tensor]:
    """(N,) where the rays enter and leave the grid's box; they miss it where the first is the greater."""
    near, far = box_interval(grid.origin, grid.end, eye, rays)
    return near.clamp_min(0), far


def march(distance: Grid, eye: Tensor, rays: Tensor, start: Tensor | None = None, level: float = 0.0) -> Tensor:
    """(N,) how far each ray goes before the distance falls to ``level``; infinite if it never does."""
    near, far = grid_interval(distance, eye, rays)
    reached = torch.full_like(near, math.inf)
    along = near if start is None else torch.maximum(near, start)
    active = (along < far).nonzero()[:, 0]
    rays, along, far = (each.index_select(-1, active) for each in (rays.T.contiguous() / distance.step, along, far))
    origin, overshoot = distance.places(eye[None]), OVERSHOOT * distance.step
    last, before = along, torch.zeros_like(along)  # the sample before, and its gap
    for _ in range(math.ceil(sum(distance.shape) / OVERSHOOT)):  # enough to cross the box in the shortest strides
        if not len(active):
            break
        if (count := min(AHEAD, SAMPLES_AT_ONCE[rays.device.type] // len(active))) < 4:
            gap = distance.at(torch.addcmul(origin, along, rays)) - level
        else:  # few rays: each takes many of the shortest strides at once, up to its first that has crossed
            ahead = torch.minimum(along + overshoot * torch.arange(count, device=rays.device)[:, None], far)
            gaps = distance.at(torch.addcmul(origin[..., None], ahead, rays[:, None])) - level
            taken = (gaps > 0).cumprod(dim=0).sum(dim=0, keepdim=True).clamp(max=count - 1)
            earlier = torch.cat([last[None], ahead]), torch.cat([before[None], gaps])
            last, before, along, gap = (each.gather(0, taken)[0] for each in (*earlier, ahead, gaps))
        crossed, crossing = gap <= 0, along + (along - last) * gap / (before - gap + 1e-20)
        reached.scatter_(0, active, crossing.where(crossed, math.inf))
        onward = along + gap + overshoot
        going = (~crossed & (onward < far)).nonzero()[:, 0]
        active, rays, far, last, before, along = (
            each.index_select(-1, going) for each in (active, rays, far, along, gap, onward)
        )
    return reached


def closest_approach(distance: Grid, eye: Tensor, rays: Tensor) -> Tensor:
    """(N,) how far along each ray the distance is least."""
    near, far = grid_interval(distance, eye, rays)
    best, span = (near + far) / 2, (far - near).abs() / 2
    for count in (40, 9):
        along = best[:, None] + span[:, None] * torch.linspace(-1, 1, count, device=rays.device)
        gaps = distance(torch.addcmul(eye, along[..., None], rays[:, None]))
        best, span = along.gather(1, gaps.argmin(dim=1, keepdim=True))[:, 0], span * 2 / (count - 1)
    return best


class Tracer:
    """Traces one camera's pixels. A thick scouting ray per block of pixels skips the empty space for all of them."""

    def __init__(self, distance: Grid, camera: Camera) -> None:
        self.distance, self.camera = distance, camera
        rows, columns = -(-camera.height // BLOCK), -(-camera.width // BLOCK)
        centres = (BLOCK * (torch.arange(count, device=distance.origin.device) + 0.5) for count in (rows, columns))
        eye, rays = camera_rays(camera, torch.cartesian_prod(*centres).flip(1))
        farthest = float(np.linalg.norm(distance.middle - camera.position)) + distance.radius
        pixel = farthest / min(camera.fx, camera.fy)
        reach = 0.8 * BLOCK * pixel + OVERSHOOT * distance.step
        self._starts = march(distance, eye, rays, level=reach).view(rows, columns)

    def candidates(self) -> Tensor:
        """(N, 2) the rows and columns of the pixels that may show the surface."""
        near = self._starts.isfinite().repeat_interleave(BLOCK, 0).repeat_interleave(BLOCK, 1)
        return near[: self.camera.height, : self.camera.width].nonzero()

    def trace(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Which of the rays through ``pixels`` (N, 2) meet the surface, as indices (M,), and where (M, 3)."""
        eye, rays = camera_rays(self.camera, pixels)
        block = (pixels / BLOCK).long()
        along = march(self.distance, eye, rays, self._starts[block[:, 1], block[:, 0]])
        found = along.isfinite().nonzero()[:, 0]
        return found, torch.addcmul(eye, along[found, None], rays.index_select(0, found))

    def surface(self) -> tuple[Tensor, Tensor, Tensor]:
        """The row (M,), column (M,) and point (M, 3) of every pixel that shows the surface."""
        places = self.candidates()
        found, points = self.trace(places.flip(1) + 0.5)
        rows, columns = places.index_select(0, found).unbind(1)
        return rows, columns, points
