"""The distance-field renderer: where rays meet a surface, on any device."""

import math

import torch
from torch import Tensor

from dcpp.geometry.camera import Camera, unproject
from dcpp.geometry.grid import Grid
from dcpp.geometry.rays import box_interval

OVERSHOOT = 0.6  # grid steps added to each stride, so that a ray crosses the surface instead of creeping up to it
BLOCK = 4  # pixels that share one scouting ray, each way


def camera_rays(camera: Camera, pixels: Tensor) -> tuple[Tensor, Tensor]:
    """The camera's position (3,) and its unit rays (N, 3) through ``pixels`` (N, 2)."""
    rays = unproject(pixels.new_tensor(camera.pixel_to_world), pixels)
    return pixels.new_tensor(camera.position), rays * (rays * rays).sum(dim=1, keepdim=True).rsqrt()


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
    rays, along, far = rays.index_select(0, active), along[active], far[active]
    before, stride = torch.zeros_like(along), torch.zeros_like(along)
    for _ in range(math.ceil(sum(distance.shape) / OVERSHOOT)):  # enough to cross the box in the shortest strides
        if not len(active):
            break
        gap = distance(torch.addcmul(eye, along[:, None], rays)) - level
        crossed = gap <= 0
        reached[active] = torch.where(crossed, along + stride * gap / (before - gap + 1e-20), math.inf)
        stride = gap + OVERSHOOT * distance.step
        along = along + stride
        going = (~crossed & (along < far)).nonzero()[:, 0]
        active, rays, along, far, before, stride = (
            each.index_select(0, going) for each in (active, rays, along, far, gap, stride)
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
        centres = torch.ones(rows, columns, device=distance.origin.device).nonzero().flip(1) * BLOCK + BLOCK / 2
        eye, rays = camera_rays(camera, centres)
        farthest = (distance.centre - eye).norm() + (distance.end - distance.centre).norm()
        pixel = float(farthest) / min(camera.fx, camera.fy)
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
