"""The surface after a change of outline: lifted again, and taken over only about the change."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import torch
from scipy import ndimage
from torch.nn import functional

from dcpp.diffusion.loading import depth_weights
from dcpp.editing.change import Change
from dcpp.editing.looking import looked_up
from dcpp.geometry.grid import Grid
from dcpp.geometry.view import View
from dcpp.lifting.reconstruct import reconstruct
from dcpp.options import ModelOptions
from dcpp.surface.field import Surface

LEAST_REACH = 5  # grid steps about a change in which the shape is new; it fades to the old over as many more
SAFE_STEPS = 3  # distances below this decide the surface, and those above only how far a ray may leap


def reshaped(
    surface: Surface, change: Change, inputs: Sequence[View], model: ModelOptions, stage: Callable[[str], None]
) -> Surface:
    """``inputs`` agree with the change, and include its view."""
    weights = depth_weights(model)
    lifted = reconstruct(
        inputs, checkpoint=weights, device=model.device, seed=model.seed, detail=model.detail, stage=stage
    )
    old = _enlarged(surface.distance, *lifted.bounds())
    points = old.points()
    new = lifted.distance(points).view(old.shape)
    share = looked_up(_zone(change, old), change.camera, points).view(old.shape)
    leap = torch.minimum(old.values, new).clamp_min(SAFE_STEPS * old.step)
    return replace(surface, distance=old.holding(torch.minimum(old.values.lerp(new, share), leap)))


def _zone(change: Change, distance: Grid) -> np.ndarray:
    """(h, w) 1 about the changed outline, the further the thicker the change, and fading to 0."""
    changed = change.added | change.removed
    steps = distance.step / change.camera.pixel_width(distance.middle)
    reach = max(LEAST_REACH * steps, float(ndimage.distance_transform_edt(changed).max()))
    ramp = (2 - ndimage.distance_transform_edt(~changed) / reach).clip(0, 1)
    return (ramp * ramp * (3 - 2 * ramp)).astype(np.float32)


def _enlarged(grid: Grid, low: np.ndarray, high: np.ndarray) -> Grid:
    """The grid with the nodes that it needs to hold a box. They come in fives, so that coarser grids stay in place."""
    beyond = torch.stack([grid.origin - grid.origin.new_tensor(low), grid.origin.new_tensor(high) - grid.end], dim=1)
    more = 5 * ((beyond / grid.step + 2 * SAFE_STEPS) / 5).ceil().clamp_min(0).long()
    values = functional.pad(grid.values[None], more.flip(0).flatten().tolist(), mode="replicate")[0]
    return Grid(values, grid.origin - grid.step * more[:, 0], grid.step)
