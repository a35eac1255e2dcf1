"""Views of a painted surface."""

import numpy as np
import torch
from torch import Tensor

from dcpp.geometry.camera import Camera
from dcpp.geometry.view import Hint
from dcpp.surface.paint import Painter
from dcpp.surface.trace import Tracer

SUBPIXELS = ((-0.125, -0.375), (0.375, -0.125), (0.125, 0.375), (-0.375, 0.125))  # the rotated grid
JUMP = 6  # pixel widths of depth between neighbours that make an edge


def render_hint(painter: Painter, camera: Camera, view_dependent: bool = True) -> Hint:
    """One ray per pixel, and four more on edges. Unless ``view_dependent``, the colours are those of the texture."""
    distance = painter.surface.distance
    tracer, eye = Tracer(distance, camera), distance.origin.new_tensor(camera.position)
    pixel = float((distance.centre - eye).norm()) / camera.fx

    def shade(points: Tensor) -> Tensor:
        """(M, 5): colour, alpha, confidence."""
        colour, confidence = painter.paint(
            points, painter.surface.normals(points), eye if view_dependent else None, pixel
        )
        return torch.column_stack([colour, torch.ones_like(confidence), confidence])

    rows, columns, points = tracer.surface()
    picture, depth = eye.new_zeros(camera.height, camera.width, 5), eye.new_zeros(camera.height, camera.width)
    depth[rows, columns] = (points - eye) @ eye.new_tensor(camera.forward)
    edges = _edges(depth, JUMP * pixel).nonzero()
    found, extra = tracer.trace((edges.flip(1)[:, None] + 0.5 + eye.new_tensor(SUBPIXELS)).flatten(0, 1))
    shaded = shade(torch.cat([points, extra]))
    picture[rows, columns] = shaded[: len(points)]
    sums = picture[edges.unbind(1)].index_add_(0, found // len(SUBPIXELS), shaded[len(points) :])
    averaged = sums / sums[:, 3:4].clamp_min(1)
    averaged[:, 3] = sums[:, 3] / (len(SUBPIXELS) + 1)
    picture[edges.unbind(1)] = averaged
    rgba = picture[..., :4].mul(255).add_(0.5).byte().cpu().numpy()
    return Hint(rgba, depth.cpu().numpy(), np.ascontiguousarray(picture[..., 4].cpu().numpy()), camera)


def _edges(depth: Tensor, jump: float) -> Tensor:
    """(H, W) the pixels on either side of an outline or an occluding edge."""
    down, across = depth.diff(dim=0).abs() > jump, depth.diff(dim=1).abs() > jump
    edges = torch.zeros_like(depth, dtype=torch.bool)
    edges[1:] |= down
    edges[:-1] |= down
    edges[:, 1:] |= across
    edges[:, :-1] |= across
    return edges
