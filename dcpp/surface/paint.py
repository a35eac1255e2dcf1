"""The colour of surface points: the inputs' own pixels where they saw the point, and a smooth fill elsewhere."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from dcpp.geometry.grid import Grid, blur
from dcpp.geometry.outline import outline_distance
from dcpp.geometry.sampling import blur_picture, sample_picture
from dcpp.geometry.view import View
from dcpp.surface.field import Surface
from dcpp.surface.sight import DepthMap, Sight

T = dict(rim=2.0, f0=0.05, f1=0.35, fp=2.0, ap=1.0, jump=1.0, fill=3, near=8, dz=1.0)
VIEWS_PER_EYE = 8


class Painter:
    """Blends the views that see a point by how squarely they see it and, for a given eye, by nearness in angle."""

    def __init__(self, surface: Surface, views: Sequence[View]) -> None:
        self.surface, self.views = surface, views
        distance = surface.distance
        self._maps = [DepthMap.of(Sight.of(view, distance, distance.step), distance) for view in views]
        self._clearances = [_clearance(each, distance.step) for each in self._maps]
        self._sights: dict[tuple[int, int], Sight] = {}
        self._fill = self._diffused()

    def paint(
        self, points: Tensor, normals: Tensor, eye: Tensor | None = None, pixel: float = 0.0
    ) -> tuple[Tensor, Tensor]:
        """sRGB (N, 3) and confidence (N,) of ``points`` (N, 3), with no detail finer than ``pixel``."""
        total, unseen = points.new_zeros(4, len(points)), points.new_ones(len(points))
        for index, nearness in self._nearness(eye):
            depth_map = self._maps[index]
            facing = depth_map.sight.facing(points, normals)
            turned = (facing > 0).nonzero()[:, 0]
            own, facing = points.index_select(0, turned), facing[turned]
            pixels, depths = depth_map.sight.project(own)
            sight = self._sight(index, pixel)
            colour = sample_picture(sight.planes, sight.project(own)[0])
            visible = depth_map.visibility(pixels, depths, facing) * (4 * colour[3]).clamp(max=1) * sight.trust
            quality = _squareness(facing) * sample_picture(self._clearances[index], pixels)[0]
            # Seen from the view's own place, even its grazing pixels are right.
            quality = visible * quality.clamp_min(
                math.exp(-((1 / nearness - 1e-4) / T.get("own", 0.03))) if eye is not None else 0
            )
            weight = quality * (facing + 0.05) ** T["fp"] * nearness ** T["ap"]
            total.index_add_(1, turned, colour * (weight / colour[3].clamp_min(1e-3)))
            unseen[turned] *= 1 - quality
        blend = total[:3] / total[3].clamp_min(1e-20)
        return torch.lerp(blend.T, self._fill(points), unseen[:, None]).clamp(0, 1), 1 - unseen

    def _nearness(self, eye: Tensor | None) -> list[tuple[int, float]]:
        """The views that count for an eye, each with a weight that grows without bound as their directions meet."""
        if eye is None:
            return [(index, 1.0) for index in range(len(self.views))]
        grid = self.surface.distance
        eyes = torch.stack([eye, *(each.sight.eye for each in self._maps)])
        ways = functional.normalize(eyes - (grid.origin + grid.end) / 2, dim=1)
        nearness = 1 / (1e-4 + (1 - ways[1:] @ ways[0]).clamp_min(0))
        return sorted(enumerate(nearness.tolist()), key=lambda pair: -pair[1])[:VIEWS_PER_EYE]

    def _sight(self, index: int, pixel: float) -> Sight:
        """The view at about the resolution asked for, in half octaves."""
        level = math.floor(2 * math.log2(max(pixel / self.surface.distance.step, 2**-6)))
        if (index, level) not in self._sights:
            grid = self.surface.distance
            self._sights[index, level] = Sight.of(self.views[index], grid, grid.step * 2 ** (level / 2))
        return self._sights[index, level]

    def _diffused(self) -> Grid:
        """A colour for every place, from the nearest well-seen pixels: sums are pulled up a pyramid and pushed down."""
        distance = self.surface.distance
        grid = Grid.covering(distance.origin, distance.end, T["fill"] * distance.step)
        sums = distance.origin.new_zeros(4, *grid.shape)
        for each, clearance in zip(self._maps, self._clearances, strict=True):
            facing = each.sight.facing(each.points, self.surface.normals(each.points))
            weight = (_squareness(facing) * clearance[0, each.rows, each.columns] + 1e-3) ** T.get(
                "wp", 2
            ) * each.sight.trust
            area = (each.sight.pixel / grid.step) ** 2 / facing.clamp_min(0.3)
            sums += grid.splat(each.points, each.sight.planes[:, each.rows, each.columns] * weight * area)
        pyramid = [blur(sums)]
        while max(pyramid[-1].shape[1:]) > 2:
            halved = functional.adaptive_avg_pool3d(pyramid[-1], [-(-side // 2) for side in pyramid[-1].shape[1:]])
            pyramid.append(blur(halved))
        colour = torch.full_like(pyramid[-1][:3], 0.5)
        for number, level in reversed(list(enumerate(pyramid))):
            coarser = functional.interpolate(colour[None], level.shape[1:], mode="trilinear")[0]
            prior = T.get("prior", 0.02) * T.get("pd", 0.3) ** number if level is not pyramid[-1] else 1e-20
            colour = (level[:3] + prior * coarser) / (level[3] + prior)
        return grid.holding(colour)


def _squareness(facing: Tensor) -> Tensor:
    """0 where a view only grazes the surface, so that its pixels would smear; 1 where it sees it well."""
    return ((facing - T["f0"]) / (T["f1"] - T["f0"])).clamp(0, 1)


def _clearance(depth_map: DepthMap, step: float) -> Tensor:
    """(1, H, W) 0 on the outline and where the depth jumps, rising to 1 away from them.

    Such pixels hold line work and fringes, and the least error in the shape would put them on the wrong part.
    """
    sight, depths = depth_map.sight, depth_map.depths
    inside = -torch.from_numpy(outline_distance(np.asarray(sight.planes[3].cpu()))).to(depths.device)
    nearest = -functional.max_pool2d(-torch.where(depths > 0, depths, math.inf), 3, 1, 1)
    behind_edge = (depths - nearest > 8 * sight.pixel).float()
    clear = 1 - (2 * blur_picture(behind_edge, T["jump"] * step / sight.pixel)).clamp(max=T.get("jm", 0.95))
    return ((inside * sight.pixel / step + T.get("r0", 0.0)) / T["rim"]).clamp(0.01, 1) * clear
