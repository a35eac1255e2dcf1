"""Carries a change of one outline into the other pictures, so that together they show a shape that can exist."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from dcpp.editing.canvas import near, solid, stretched, widened
from dcpp.editing.change import Change
from dcpp.editing.looking import at_pixel, inner_colours, looked_up, surface_seen
from dcpp.geometry.camera import Camera
from dcpp.geometry.grid import Grid
from dcpp.geometry.outline import inflation, outline_distance, spread
from dcpp.geometry.placement import beside
from dcpp.geometry.view import View
from dcpp.surface.trace import camera_rays, grid_interval

ART_SLACK = 3.0  # grid steps by which two drawings may differ and yet mean the same
HIDDEN = 0.9  # the share of a new part that must lie within an outline for that outline to stand
DEPTHS = 64  # tried along a ray


@dataclass(frozen=True, eq=False)
class Part:
    """What was added, each piece blown up round and set at the depth of the surface that it joins."""

    distance: Grid
    pieces: np.ndarray  # (h, w) their numbers, from 1, run on over the whole frame
    middles: Tensor  # (M, 3) the middle of the part behind each of its pixels
    owners: np.ndarray  # (M,) the pieces of those


@dataclass(frozen=True, eq=False)
class Draft:
    """A rough shape, good only for its outlines: a body with something cut away, and new parts."""

    change: Change
    added: np.ndarray  # (h, w) what the body cannot account for
    body: Grid
    carved: Grid | None
    part: Part | None

    @classmethod
    def of(cls, change: Change, distance: Grid, inputs: Sequence[View]) -> Draft:
        """A retouch cuts and adds to the earlier shape. A new drawing overrules only what the inputs contradict."""
        camera = at_pixel(change.camera, distance, distance.step / 2)
        inside = stretched(change.view.rgba[..., 3], camera) >= 128
        steps = distance.step / camera.pixel_width(distance.middle)  # pixels in a step
        if change.fresh:
            body, cut = _hull(distance, inputs), ~near(inside, ART_SLACK * steps)
            lacking = inside & ~surface_seen(body, camera)[0]
            added = near(inside & ~near(~lacking & inside, ART_SLACK * steps), (ART_SLACK + 1) * steps) & lacking
        else:
            body, cut = distance, near(stretched(change.removed, camera) > 0.5, 3 * steps) & ~inside
            added = stretched(change.added, camera) > 0.25
        carved = None
        if cut.any():
            carved = body.holding(torch.maximum(body.values, -_cone(cut, camera, body.points()).view(body.shape)))
        return cls(change, added, body, carved, _part(added, inside, camera, distance) if added.any() else None)

    def applied(self, view: View, may_widen: bool = True) -> View:
        """The view without what was cut from its outline, and with the new parts that stand out from it."""
        step = self.body.step / (2 if self.change.fresh else 1)
        if self.part is not None:
            view = self._with_part(view, self.part, step, may_widen)
        if self.carved is None:
            return view
        camera = at_pixel(view.camera, self.body, step / 2)
        shown = [surface_seen(each, camera)[0] for each in (self.body, self.carved)]
        if self.part is not None:
            shown = [each | surface_seen(self.part.distance, camera)[0] for each in shown]
        before, after = (outline_distance(each.astype(np.float32)).clip(0) for each in shown)
        slack = 1.5 * step / camera.pixel_width(self.body.middle)
        lost = near(after - before > slack, slack + 1) & (after > before)
        alpha = view.rgba[..., 3] * (1 - stretched(lost, view.camera))
        if not (alpha >= 128).any():  # it showed nothing else: the lifter's check will name the cause
            return view
        return replace(view, rgba=np.dstack([view.rgba[..., :3], alpha.round().astype(np.uint8)]))

    def _with_part(self, view: View, part: Part, step: float, may_widen: bool) -> View:
        outside = (_cone(solid(view.rgba), view.camera, part.middles) > step).cpu().numpy()
        standing_out = np.bincount(part.owners, outside) > (1 - HIDDEN) * np.bincount(part.owners)
        if not standing_out.any():
            return view
        if may_widen:
            nodes = part.distance.points(part.distance.values < 0).cpu().numpy()
            view = widened(view, view.camera.project(nodes)[0])
        camera = at_pixel(view.camera, part.distance, step / 2)
        seen, points = surface_seen(part.distance, camera)
        colours, gained = np.zeros((*seen.shape, 3), np.float32), np.zeros_like(seen)
        colours[seen] = looked_up(inner_colours(self.change.view), self.change.camera, points).cpu().numpy()
        gained[seen] = (looked_up(standing_out[part.pieces], self.change.camera, points) > 0.5).cpu().numpy()
        colours = np.dstack([stretched(plane, view.camera) for plane in spread(colours, seen).transpose(2, 0, 1)])
        own, cover = view.rgba[..., 3:] / np.float32(255), stretched(gained, view.camera)[..., None]
        alpha = own + cover * (1 - own)
        rgb = (own * view.rgba[..., :3] + (alpha - own) * 255 * colours) / alpha.clip(1e-6)
        return replace(view, rgba=np.dstack([rgb, 255 * alpha]).round().astype(np.uint8))


def _cone(mask: np.ndarray, camera: Camera, points: Tensor) -> Tensor:
    """(N,) roughly the signed distance to all that ``mask`` covers in the camera's frame."""
    camera = camera.resized(*mask.shape[::-1])
    depths = (points - beside(points, camera.position)) @ beside(points, camera.forward)
    return looked_up(outline_distance(mask.astype(np.float32)), camera, points) * depths.abs() / camera.fx


def _hull(distance: Grid, inputs: Sequence[View]) -> Grid:
    """All that lies within the inputs' outlines, in a cube about the earlier shape."""
    half = 0.6 * (distance.end - distance.origin).max()
    grid = Grid.covering(distance.centre - half, distance.centre + half, 2 * distance.step)
    points = grid.points()
    values = (points - grid.centre).abs().amax(dim=1) - half + grid.step
    for view in inputs:
        mask = stretched(view.rgba[..., 3], at_pixel(view.camera, distance, distance.step)) >= 128
        values = torch.maximum(values, _cone(ndimage.binary_dilation(mask), view.camera, points))
    return grid.holding(values.view(grid.shape))


def _part(added: np.ndarray, inside: np.ndarray, camera: Camera, distance: Grid) -> Part:
    pixel = camera.pixel_width(distance.middle)
    root = float(ndimage.distance_transform_edt(added).max()) + 2 * distance.step / pixel
    mask = added | near(added, root) & inside  # it reaches into the body, so that no gap shows from the side
    eye, rays = camera_rays(camera, beside(distance.origin, camera.pixels()[mask]))
    along = np.zeros(mask.shape, np.float32)
    along[mask] = _nearest_pass(distance, eye, rays).cpu().numpy()
    joint = mask & ~added & near(added, 3)  # the body's rim decides, and what floats free goes by its own pixels
    pieces, _ = ndimage.label(mask)
    along = spread(along, joint | mask & ~np.isin(pieces, pieces[joint]))
    along, half = ndimage.gaussian_filter(along, root), inflation(mask) * pixel

    middles = eye + beside(eye, along[mask])[:, None] * rays
    margin = float(half.max()) + 3 * distance.step
    grid = Grid.covering(middles.amin(dim=0) - margin, middles.amax(dim=0) + margin, distance.step)
    points = grid.points()
    middle, thickness = looked_up(np.dstack([along, half.clip(distance.step)]), camera, points).T
    values = torch.maximum(_cone(mask, camera, points), 0.5 * (((points - eye).norm(dim=1) - middle).abs() - thickness))
    own = added[mask]
    return Part(
        grid.holding(values.view(grid.shape)), spread(pieces, mask), middles[torch.from_numpy(own)], pieces[added]
    )


def _nearest_pass(distance: Grid, eye: Tensor, rays: Tensor) -> Tensor:
    """(N,) how far along each ray the surface is nearest or deepest; beside a flat side, at its middle."""
    ends = torch.stack(grid_interval(distance, eye, rays))
    centre, half = (distance.centre - eye).norm(), distance.radius
    along = centre + half * torch.linspace(-1, 1, DEPTHS, device=rays.device)
    gaps = distance(eye + along[:, None] * rays[:, None])
    gaps += (along - along.clamp(ends.amin(dim=0)[:, None], ends.amax(dim=0)[:, None])).abs()
    spans = (along[:, None] - along).div(0.1 * half).square().neg().softmax(dim=0)
    return along[(gaps @ spans).argmin(dim=1)]
