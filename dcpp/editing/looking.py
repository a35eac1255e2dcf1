"""Between the masks of an edit and points in space."""

import numpy as np
import torch
from torch import Tensor

from dcpp.editing.canvas import near, scaled, solid
from dcpp.geometry.camera import Camera, project
from dcpp.geometry.grid import Grid
from dcpp.geometry.outline import spread
from dcpp.geometry.placement import beside
from dcpp.geometry.sampling import sample_picture
from dcpp.geometry.view import View
from dcpp.surface.trace import Tracer

RIM = 0.008  # of a picture's side: line work and fringes, which must not run over a new part's far side


def looked_up(plane: np.ndarray, camera: Camera, points: Tensor) -> Tensor:
    """(N,) or (N, C): what a picture or mask (h, w) or (h, w, C) in the camera's frame shows at ``points`` (N, 3)."""
    pixels = project(beside(points, camera.resized(*plane.shape[1::-1]).world_to_pixel), points)[0]
    values = sample_picture(beside(points, np.atleast_3d(plane)).permute(2, 0, 1), pixels).T
    return values[:, 0] if plane.ndim == 2 else values


def inner_colours(view: View) -> np.ndarray:
    """(H, W, 3) from 0 to 1: the view's colours, run on over its rim and its background."""
    inside = solid(view.rgba)
    core = ~near(~inside, RIM * view.camera.width)
    core |= inside & ~near(core, 2.5 * RIM * view.camera.width)  # a thin part is all rim
    return spread(view.rgba[..., :3], core) / np.float32(255)


def surface_seen(distance: Grid, camera: Camera) -> tuple[np.ndarray, Tensor]:
    """The mask (H, W) of the pixels that show the surface, and their points (M, 3), row by row."""
    rows, columns, points = Tracer(distance, camera).surface()
    mask = torch.zeros(camera.height, camera.width, dtype=torch.bool, device=points.device)
    mask[rows, columns] = True
    return mask.cpu().numpy(), points


def at_pixel(camera: Camera, distance: Grid, pixel: float) -> Camera:
    """The camera with pixels ``pixel`` wide at the object, unless its own are wider."""
    return scaled(camera, min(1, camera.pixel_width(distance.middle) / pixel))
