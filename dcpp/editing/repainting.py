"""Carries an edit's colours into the other pictures, so that none of them outvotes it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from dcpp.editing.canvas import differing, near, solid, stretched
from dcpp.editing.change import Change
from dcpp.editing.drawing import WHITE, flattened
from dcpp.editing.looking import at_pixel, inner_colours, looked_up, surface_seen
from dcpp.geometry.camera import Camera
from dcpp.geometry.outline import spread
from dcpp.geometry.placement import beside
from dcpp.geometry.reshoot import reshot
from dcpp.geometry.view import View
from dcpp.surface.field import Surface
from dcpp.surface.fill import spacing
from dcpp.surface.hints import render_hint
from dcpp.surface.paint import Painter
from dcpp.targets import Orbit

FINEST = 0.2  # grid steps: the least width of a pixel of paint
UNCOVERED = 8  # grid steps that a pixel's point must recede by, for it to show something else than before
GROSS = 50  # of 255: by this much a new drawing must depart from an input to overrule it
SQUARER = (0.6, 0.9)  # how squarely it must see the place for that, against the input


@dataclass(frozen=True, eq=False)
class Brush:
    change: Change
    before: Painter  # the earlier object
    own: Painter  # the new surface, in the colours of the edit alone
    painted: np.ndarray  # (h, w)
    added: np.ndarray  # (h, w) the new parts, whose every side takes the edit's colours
    colours: np.ndarray  # (H, W, 3) those

    @classmethod
    def of(cls, change: Change, before: Painter, surface: Surface, added: np.ndarray, inputs: Sequence[View]) -> Brush:
        """``surface`` is the new one, and ``inputs`` are the earlier ones with their new outlines."""
        painted = _contradicted(change, Painter(surface, inputs)) if change.fresh and inputs else change.painted
        own = Painter(replace(surface, invented=(), reflected=()), [change.view])
        return cls(change, before, own, painted, near(added, 2), inner_colours(change.view))

    def applied(self, view: View) -> View:
        surface, at = self.own.surface, self.change.view.camera
        distance = surface.distance
        pixel = max(FINEST * distance.step, at.pixel_width(distance.middle))
        camera = at_pixel(view.camera, distance, pixel)
        seen, points = surface_seen(distance, camera)
        normals = surface.normals(points)
        colours, sure = self.own.paint(points, normals, camera.position, camera.pixel_width(distance.middle))
        share = looked_up(self.painted, at, points) * (2 * sure).clamp(max=1)
        if self.change.fresh:
            ratio = _facing(points, normals, at) / _facing(points, normals, camera).clamp_min(1e-3)
            share *= ((ratio - SQUARER[0]) / (SQUARER[1] - SQUARER[0])).clamp(0, 1)
        elif self.change.removed.any():
            bared = self._bared(camera, seen, points) * (1 - share)
            earlier = self.before.paint(points, normals)[0]
            colours = earlier.lerp(colours, (share / (share + bared).clamp_min(1e-6))[:, None])
            share = share + bared
        if self.added.any():
            new = looked_up(self.added, at, points) * (self.before.surface.distance(points) / distance.step).clamp(0, 1)
            through = looked_up(self.colours, at, points).lerp(colours, sure[:, None])
            colours, share = colours.lerp(through, (new / (share + new).clamp(1e-6, 1))[:, None]), share.maximum(new)
        if not share.any():
            return view
        layer = np.zeros((*seen.shape, 4), np.float32)
        layer[seen] = torch.column_stack([255 * colours * share[:, None], share]).cpu().numpy()
        layer = np.dstack([stretched(plane, view.camera) for plane in spread(layer, seen).transpose(2, 0, 1)])
        rgb = (view.rgba[..., :3] * (1 - layer[..., 3:]) + layer[..., :3]) * (view.rgba[..., 3:] > 0)
        return replace(view, rgba=np.dstack([rgb.round().clip(0, 255).astype(np.uint8), view.rgba[..., 3]]))

    def _bared(self, camera: Camera, seen: np.ndarray, points: Tensor) -> Tensor:
        """(M,) 1 for the pixels that showed something which is gone, and now show what lay behind it."""
        distance = self.before.surface.distance
        was_seen, were = surface_seen(distance, camera)
        earlier = points.new_zeros(*seen.shape, 3)
        earlier[torch.from_numpy(was_seen)] = were
        earlier = earlier[torch.from_numpy(seen)]
        receded = (points - earlier).norm(dim=1) > UNCOVERED * distance.step
        bared = np.zeros_like(seen)
        bared[seen] = (receded & (looked_up(near(self.change.removed, 3), self.change.camera, earlier) > 0)).cpu()
        reach = distance.step / camera.pixel_width(distance.middle)
        return beside(points, near(bared & was_seen, 1 + 1.5 * reach)[seen])


def with_fill_held(painter: Painter) -> Surface:
    """The surface with views of what no input saw. That is coloured after the rest, and would follow an edit."""
    surface = painter.surface
    if surface.settled:
        return surface
    distance = surface.distance
    centre, across = distance.middle, 2 * distance.radius
    orbit = Orbit(centre.astype(float), 5 * across, 11.5)
    size = round(across / spacing(distance, [view.camera.pixel_width(centre) for view in surface.invented]))
    angles = [(45.0 + 90 * i, e) for i in range(4) for e in (-35, 35)] + [(90.0 * i, 0) for i in range(4)]
    cameras = [orbit.camera(each, size) for each in [*angles, (0, 90), (0, -90)]]
    held = (View(render_hint(painter, camera, False).rgba, camera, "generated") for camera in cameras)
    return replace(surface, invented=tuple(held))


def _contradicted(change: Change, earlier: Painter) -> np.ndarray:
    """(h, w) where a new drawing has quite other colours than the earlier pictures give the new surface."""
    distance = earlier.surface.distance
    camera = at_pixel(change.view.camera, distance, distance.step)
    before, after = render_hint(earlier, camera).rgba, reshot(change.view, camera)
    both = solid(before) & solid(after)
    before, after = (flattened(spread(each, both), WHITE) for each in (before, after))
    return near(differing(before, after, 2.0, GROSS), 2)


def _facing(points: Tensor, normals: Tensor, camera: Camera) -> Tensor:
    return torch.cosine_similarity(beside(points, camera.position) - points, normals)
