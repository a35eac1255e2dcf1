"""Views of a painted surface."""

import numpy as np
import torch
from torch import Tensor

from dcpp.geometry.camera import Camera
from dcpp.geometry.edges import SUBPIXELS, beside_edges
from dcpp.geometry.placement import add_at, beside
from dcpp.geometry.view import Hint
from dcpp.surface.paint import Painter
from dcpp.surface.trace import Tracer

AT_ONCE = 1 << 17  # points painted at a time
JUMP = 6  # pixel widths of depth between neighbours that make an edge


def render_hint(painter: Painter, camera: Camera, view_dependent: bool = True) -> Hint:
    """One ray per pixel, and four more on edges. Unless ``view_dependent``, the colours are those of the texture."""
    distance = painter.surface.distance
    tracer, eye = Tracer(distance, camera), beside(distance.origin, camera.position)
    pixel = camera.pixel_width(distance.middle)

    def shade(points: Tensor) -> Tensor:
        """(M, 5): colour, alpha, confidence."""
        colour, confidence = painter.paint(
            points, painter.surface.normals(points), camera.position if view_dependent else None, pixel
        )
        return torch.column_stack([colour, torch.ones_like(confidence), confidence])

    rows, columns, points = tracer.surface()
    picture, depth = eye.new_zeros(camera.height, camera.width, 5), eye.new_zeros(camera.height, camera.width)
    depth[rows, columns] = (points - eye) @ beside(eye, camera.forward)
    edges = beside_edges(depth, JUMP * pixel).nonzero()
    found, extra = tracer.trace((edges.flip(1)[:, None] + 0.5 + beside(eye, SUBPIXELS)).flatten(0, 1))
    shaded = torch.cat([shade(some) for some in torch.cat([points, extra]).split(AT_ONCE)])
    picture[rows, columns] = shaded[: len(points)]
    sums = add_at(picture[edges.unbind(1)], 0, found // len(SUBPIXELS), shaded[len(points) :])
    averaged = sums / sums[:, 3:4].clamp_min(1)
    averaged[:, 3] = sums[:, 3] / (len(SUBPIXELS) + 1)
    picture[edges.unbind(1)] = averaged
    rgba = picture[..., :4].mul(255).add_(0.5).byte().cpu().numpy()
    return Hint(rgba, depth.cpu().numpy(), np.ascontiguousarray(picture[..., 4].cpu().numpy()), camera)
