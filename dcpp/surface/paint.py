"""The colour of surface points: the inputs' own pixels where they saw the point, and a fill elsewhere."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dcpp.geometry.placement import covering
from dcpp.geometry.sampling import blur_picture, sample_picture
from dcpp.geometry.topology import unit
from dcpp.geometry.view import View
from dcpp.surface.field import Surface
from dcpp.surface.fill import Fill, Samples
from dcpp.surface.sight import DepthMap, Sight

VIEWS_PER_EYE = 8
GRAZING = (0.08, 0.4)  # the cosines between which a view goes from worthless to good
RIM = 2.5  # grid steps inside the outline over which it does the same
GRAIN = 1.2  # pixels
SAME_PLACE = 0.03  # 1 - cosine, about 14°: an eye so near to a view may use even its grazing pixels


class Painter:
    """Blends the views that see a point by how squarely they see it and, for a given eye, by nearness in angle."""

    def __init__(self, surface: Surface, views: Sequence[View]) -> None:
        self.surface, self.views = surface, views
        distance = surface.distance
        self._sources = [*views, *(view for view in surface.reflected if view.trust)]
        self._maps = [DepthMap.of(Sight.of(view, distance, distance.step), distance) for view in self._sources]
        self._clearances = [_clearance(each, distance.step) for each in self._maps]
        self._level = 0
        self._sights = {index: each.sight for index, each in enumerate(self._maps)}
        sights = [Sight.of(view, distance, distance.step) for view in surface.invented]
        maps = [DepthMap.of(each if surface.settled else _without_grain(each), distance) for each in sights]
        invented = [self._well_seen(each, _clearance(each, distance.step)) for each in maps]
        real = [self._well_seen(*each) for each in zip(self._maps, self._clearances, strict=True)]
        self._fill = Fill.of(distance, real, invented, surface.settled)

    def paint(
        self, points: Tensor, normals: Tensor, eye: np.ndarray | None = None, pixel: float = 0.0
    ) -> tuple[Tensor, Tensor]:
        """sRGB (N, 3) and confidence (N,) of ``points`` (N, 3), with no detail finer than ``pixel``."""
        colours, unseen = self._blend(self._views_for(eye), points, normals, pixel)
        unsure = covering(unseen > 0)
        guessed = self._fill(points[unsure])
        if reflected := [(index, 1.0) for index in range(len(self.views), len(self._sources))]:
            mirrored, unmirrored = self._blend(reflected, points[unsure], normals[unsure], pixel)
            guessed = mirrored.lerp(guessed, unmirrored[:, None])
        colours[unsure] = colours[unsure].lerp(guessed, unseen[unsure, None])
        return colours.clamp_(0, 1), 1 - unseen

    def _blend(
        self, sources: Sequence[tuple[int, float]], points: Tensor, normals: Tensor, pixel: float
    ) -> tuple[Tensor, Tensor]:
        """The colours (N, 3) that ``sources``, as ``_views_for`` lists them, give; and the share (N,) left open."""
        total, unseen = points.new_zeros(4, len(points)), points.new_ones(len(points))
        for index, apart in sources:
            seen, sight = self._maps[index], self._sight(index, pixel)
            facing = sight.facing(points, normals)
            turned = covering(facing > 0)
            own, facing = points.index_select(0, turned), facing.index_select(0, turned)
            colour = sample_picture(sight.planes, sight.project(own)[0])
            pixels, depths = seen.sight.project(own)
            quality = _squareness(facing) * sample_picture(self._clearances[index], pixels)[0]
            quality = quality.clamp_min(math.exp(-apart / SAME_PLACE)) * sight.trust
            quality *= seen.visibility(pixels, depths, facing) * (4 * colour[3]).clamp(max=1)
            weight = quality * (facing + 0.05) ** 2 / (apart + 1e-4)
            total.index_add_(1, turned, colour * (weight / colour[3].clamp_min(1e-3)))
            unseen.index_copy_(0, turned, unseen.index_select(0, turned) * (1 - quality))
        return (total[:3] / total[3].clamp_min(1e-20)).T.contiguous(), unseen

    def _views_for(self, eye: np.ndarray | None) -> list[tuple[int, float]]:
        """The views that count for an eye, each with 1 minus the cosine of its angle from the eye."""
        if eye is None:
            return [(index, 1.0) for index in range(len(self.views))]
        ways = unit(np.stack([eye, *(view.camera.position for view in self.views)]) - self.surface.distance.middle)
        apart = (1 - ways[1:] @ ways[0]).clip(min=0)
        return sorted(enumerate(apart.tolist()), key=lambda pair: pair[1])[:VIEWS_PER_EYE]

    def _sight(self, index: int, pixel: float) -> Sight:
        """The view at about the resolution asked for, in half octaves. Only one resolution is kept."""
        grid = self.surface.distance
        level = math.floor(2 * math.log2(max(pixel / grid.step, 2**-6)))
        if level != self._level:
            self._level, self._sights = level, {}
        if index not in self._sights:
            self._sights[index] = Sight.of(self._sources[index], grid, grid.step * 2 ** (level / 2))
        return self._sights[index]

    def _well_seen(self, seen: DepthMap, clearance: Tensor) -> Samples:
        sight = seen.sight
        facing = sight.facing(seen.points, self.surface.normals(seen.points))
        quality = _squareness(facing) * clearance[0, seen.rows, seen.columns]
        areas = (quality + 0.02) ** 3 * sight.trust * sight.pixel**2 / facing.clamp_min(0.3)
        colours, alpha = sight.planes[:, seen.rows, seen.columns].split(3)
        colours = (colours / alpha.clamp_min(1e-3)).T
        return Samples(seen.points, colours, areas * alpha[0], sight.pixel, sight.camera.forward)


def _without_grain(sight: Sight) -> Sight:
    """A generated picture's finest detail is mostly its network's pattern, which would print on the surface."""
    return replace(sight, planes=blur_picture(sight.planes, GRAIN))


def _squareness(facing: Tensor) -> Tensor:
    """0 where a view only grazes the surface, so that its pixels would smear; 1 where it sees it well."""
    return ((facing - GRAZING[0]) / (GRAZING[1] - GRAZING[0])).clamp(0, 1)


def _clearance(seen: DepthMap, step: float) -> Tensor:
    """(1, H, W) near 0 on the outline and behind occluding edges, rising to 1 away from them.

    Such pixels hold line work and fringes, and the least error in the shape would put them on the wrong part.
    """
    sight, depths = seen.sight, seen.depths
    nearest = -functional.max_pool2d(-torch.where(depths > 0, depths, math.inf), 3, 1, 1)
    behind_edge = blur_picture((depths - nearest > 8 * sight.pixel).float(), step / sight.pixel)
    within = -sight.outline * (sight.pixel / step)
    # A part too narrow to have an inside, such as a wire, is all rim: there its middle is the best there is.
    reach = math.ceil(RIM * step / sight.pixel)
    deepest = functional.max_pool2d(within[None], 2 * reach + 1, 1, reach).clamp(0.1, RIM)
    return (within / deepest).clamp(0.01, 1) * (1 - (2 * behind_edge).clamp(max=0.95))
