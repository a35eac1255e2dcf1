"""A NeuS-style fit of a signed distance to the views (Wang et al., 2021), starting from the lifted shape.

Each stage finds a smooth change of the distance, finer than the stage before, by a few Gauss-Newton steps. A ray
has a handful of samples about the place where it meets the surface or passes closest; their logistic alphas give
its opacity and its point. Every term then states, per ray, a slope and a curvature of its loss with respect to the
change there, and the step is the ratio of their local sums.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import nerfacc
import numpy as np
import torch
from torch import Tensor

from dcpp.geometry.grid import Grid, blur
from dcpp.geometry.outline import outline_distance
from dcpp.geometry.sampling import blur_picture, sample_picture
from dcpp.geometry.view import View
from dcpp.surface.field import Surface
from dcpp.surface.sight import DepthMap, Sight
from dcpp.surface.trace import camera_rays, closest_approach

T = dict(
    colour=1.0,
    mask=1.0,
    eik=0.05,
    prior=1.0,
    hp=4.0,
    its=4,
    fmin=0.2,
    cauchy=1.5,
    dmin=0.5,
    dmax=4.0,
    passes=2,
    noise=0.004,
    sm=0.0,
)


@dataclass(frozen=True)
class Stage:
    """Lengths are in steps of the distance grid."""

    spacing: float  # of the grid that holds the change
    softness: float  # the logistic's scale
    blur: float  # of the pictures
    stride: int  # between the pixels whose colour is compared


STAGES = [Stage(6, 0.6, 1.5, 2), Stage(4, 0.4, 1.0, 2), Stage(2.5, 0.3, 0.6, 1), Stage(1.5, 0.25, 0.5, 1)]
SAMPLES = (-4.0, -2.0, -1.0, -0.33, 0.33, 1.0, 2.0, 4.0)  # along a ray, in grid steps
PARTNERS = 4  # the views that each view's colours are compared with
COLOUR_RAYS = 160_000  # at most, per stage


@dataclass(frozen=True, eq=False)
class Rays:
    """Rays of one view, each with the distance sampled about its anchor."""

    anchors: Tensor  # (N, 3)
    directions: Tensor  # (N, 3)
    offsets: Tensor  # (N, S) along the ray from the anchor
    distances: Tensor  # (N, S)

    @classmethod
    def about(cls, distance: Grid, anchors: Tensor, directions: Tensor, spread: Tensor) -> "Rays":
        offsets = spread[:, None] * anchors.new_tensor(SAMPLES) * distance.step
        return cls(anchors, directions, offsets, distance(anchors[:, None] + offsets[..., None] * directions[:, None]))

    def render(self, change: Tensor, softness: float) -> tuple[Tensor, Tensor]:
        """The opacity (N,) and the offset of the surface (N,) once ``change`` (N,) is added to the distance."""
        outside = ((self.distances + change[:, None]) / softness).sigmoid()
        before = torch.cat([torch.ones_like(outside[:, :1]), outside[:, :-1]], dim=1)
        alphas = (1 - outside / before.clamp_min(1e-8)).clamp(0, 1)
        weights, _ = nerfacc.render_weight_from_alpha(alphas)
        middles = torch.cat([self.offsets[:, :1], (self.offsets[:, 1:] + self.offsets[:, :-1]) / 2], dim=1)
        opacity = nerfacc.accumulate_along_rays(weights)[:, 0]
        return opacity, nerfacc.accumulate_along_rays(weights, middles[..., None])[:, 0] / opacity.clamp_min(1e-6)


Pull = tuple[Tensor, Tensor, Tensor]  # points (N, 3), and the loss's slope (N,) and curvature (N,) at each


class MaskTerm:
    """Cross-entropy between opacity and alpha, on rays near the outline and wherever the two disagree."""

    def __init__(self, seen: DepthMap, outline: Tensor, distance: Grid, softness: float) -> None:
        sight = seen.sight
        covered = torch.zeros_like(outline, dtype=torch.bool).index_put_((seen.rows, seen.columns), torch.tensor(True))
        band = 1 + 3 * softness / sight.pixel
        rows, columns = ((outline.abs() < band) | (covered != (outline < 0))).nonzero().unbind(1)
        eye, rays = camera_rays(sight.camera, torch.stack([columns, rows], dim=1) + 0.5)
        anchors = eye + closest_approach(distance, eye, rays)[:, None] * rays
        self.rays = Rays.about(distance, anchors, rays, torch.ones_like(rays[:, 0]))
        self.alpha, self.softness = sight.planes[3, rows, columns], softness
        # What lies far from the surface is no error of fit: the views disagree there.
        self.weight = (
            T["mask"]
            * sight.trust
            * (sight.pixel / distance.step) ** 2
            / (1 + (self.rays.distances.amin(1) / (4 * distance.step)) ** 4)
        )

    def __call__(self, change: Grid) -> Pull:
        opacity, _ = self.rays.render(change(self.rays.anchors), self.softness)
        wrong = self.alpha - opacity
        curvature = torch.maximum(opacity * (1 - opacity), wrong.abs() / 2)
        return self.rays.anchors, self.weight * wrong / self.softness, self.weight * curvature / self.softness**2


class ColourTerm:
    """A pixel should have the colour that other views show at its point; and the point should stay near the lifted
    surface, as far as that was sure."""

    def __init__(
        self,
        own: int,
        maps: Sequence[DepthMap],
        details: Sequence[Tensor],
        surface: Surface,
        keep: Tensor,
        softness: float,
    ) -> None:
        seen, step = maps[own], surface.distance.step
        points, rows, columns = seen.points[keep], seen.rows[keep], seen.columns[keep]
        normals = surface.normals(points)
        self.facing = seen.sight.facing(points, normals).clamp_min(0.1)
        directions = torch.nn.functional.normalize(points - seen.sight.eye, dim=1)
        self.rays = Rays.about(surface.distance, points, directions, 1 / self.facing.clamp_min(0.3))
        self.softness, self.step = max(softness, 0.4 * step), step
        self.rest = self.rays.render(torch.zeros_like(self.facing), self.softness)[1]
        area = len(seen.points) / max(len(keep), 1) * (seen.sight.pixel / step) ** 2 * seen.sight.trust
        self.partners = []
        for other in _partners(maps, own):
            sight = maps[other].sight
            facing = sight.facing(points, normals)
            pixels, depths = sight.project(points)
            square = ((torch.minimum(facing, self.facing) - T["fmin"]) / 0.3).clamp(0, 1)
            weight = maps[other].visibility(pixels, depths, facing) * square * details[own][3, rows, columns]
            weight = weight * sample_picture(details[other][3:], pixels)[0]
            used = (weight > 0.02).nonzero()[:, 0]
            pixels = pixels[used]
            # pixels moved in the other view per length along the ray
            sweep = (sight.project(points[used] + step * directions[used])[0] - pixels) / step
            colours = details[own][:3, rows[used], columns[used]]
            self.partners.append(
                (details[other][:3], used, pixels, sweep, colours, weight[used] * area * sight.trust * T["colour"])
            )

    def __call__(self, change: Grid) -> Pull:
        _, moved = self.rays.render(change(self.rays.anchors), self.softness)
        moved = moved - self.rest
        slope, curvature = torch.zeros_like(moved), torch.zeros_like(moved)
        for detail, used, pixels, sweep, colours, weight in self.partners:
            if not len(used):
                continue
            along = moved[used] + moved.new_tensor([[-0.5], [0.5]]) * self.step
            before, after = sample_picture(detail, pixels + along[..., None] * sweep).unbind(1)
            error, rate = (before + after) / 2 - colours, (after - before) / (self.step * self.facing[used])
            squared = error.square().sum(dim=0)
            noise = squared.median() + T["noise"] ** 2
            weight = weight * 0.1 / (noise + squared / T["cauchy"] ** 2)
            slope.index_add_(0, used, weight * (error * rate).sum(dim=0))
            curvature.index_add_(0, used, weight * rate.square().sum(dim=0))
        return self.rays.anchors, slope, curvature


class EikonalTerm:
    """The distance should grow at rate 1 across the surface."""

    def __init__(self, surface: Surface, points: Tensor, reach: float, area: float) -> None:
        across = reach * surface.normals(points)
        self.points, self.reach = torch.cat([points + across, points - across]), reach
        self.distances, self.weight = surface.distance(self.points), T["eik"] * area / surface.distance.step**2

    def __call__(self, change: Grid) -> Pull:
        outer, inner = (self.distances + change(self.points)).chunk(2)
        excess = (outer - inner - 2 * self.reach) / 2
        # Within a thin part the distance cannot keep its slope, and nothing is asked of it.
        weight = self.weight / (1 + (excess / (0.15 * self.reach)) ** 4)
        return self.points, torch.cat([weight * excess, -weight * excess]), weight.repeat(2)


@torch.no_grad()
def fit(surface: Surface, views: Sequence[View], seed: int = 0) -> Surface:
    step = surface.distance.step
    sights = [Sight.of(view, surface.distance, 0.8 * step) for view in views]
    outlines = [torch.from_numpy(outline_distance(s.planes[3].cpu().numpy())).to(s.planes.device) for s in sights]
    random = np.random.default_rng(seed)
    for stage in STAGES:
        distance = surface.distance
        maps = [DepthMap.of(sight, distance) for sight in sights]
        details = [_detail(sight, stage.blur * step) for sight in sights]
        share = min(1 / stage.stride**2, COLOUR_RAYS / max(1, sum(len(each.points) for each in maps)))
        keeps = [
            torch.from_numpy(np.flatnonzero(random.random(len(m.points)) < share)).to(m.points.device) for m in maps
        ]
        points = torch.cat([each.points[::8] for each in maps])
        terms = [
            *(MaskTerm(*each, distance, stage.softness * step) for each in zip(maps, outlines, strict=True)),
            *(ColourTerm(own, maps, details, surface, keep, stage.softness * step) for own, keep in enumerate(keeps)),
            EikonalTerm(surface, points, 1.5 * step, 8 / len(maps)),
        ]
        change = Grid(distance.values, distance.origin, step).resampled(stage.spacing * step)
        doubt = surface.doubt(change.points()).view(change.shape).clamp(T["dmin"] * step, T["dmax"] * step)
        # The lifted shape is a prior: one observation, of no change, for each patch that can move by itself.
        stiffness = T["prior"] * 0.3 / doubt**2 * (stage.spacing / 4) ** T.get("sp", 0)
        change = change.holding(torch.zeros_like(doubt))
        for _ in range(T["its"]):
            places, slope, curvature = (
                torch.cat(parts) for parts in zip(*(term(change) for term in terms), strict=True)
            )
            slope, curvature = blur(change.splat(places, torch.stack([slope, curvature])), T["passes"])
            update = (slope + stiffness * change.values) / (curvature + stiffness)
            change = change.holding(change.values - blur(update.clamp(-step, step)))
        fine = change.resampled(step).values[tuple(slice(count) for count in distance.shape)]
        surface = replace(surface, distance=distance.holding(distance.values + fine))
    return surface


def _partners(maps: Sequence[DepthMap], own: int) -> list[int]:
    """The views nearest to 30° away: enough to tell depth, and alike enough to match. Opposite ones share nothing."""
    forwards = np.stack([each.sight.camera.forward for each in maps])
    angles = np.degrees(np.arccos((forwards @ forwards[own]).clip(-1, 1)))
    ranked = np.argsort(np.abs(angles - 30).round(3), kind="stable")
    return [int(other) for other in ranked if 3 < angles[other] < 140][:PARTNERS]


def _detail(sight: Sight, blur_width: float) -> Tensor:
    """(4, H, W) a band of the picture's colours that leaves out exposure and broad shading; and where it is valid."""
    sigma = max(blur_width / sight.pixel, 0.4)
    sharp, broad = blur_picture(sight.planes, sigma), blur_picture(sight.planes, T["hp"] * sigma)
    band = sharp[:3] / sharp[3].clamp_min(1e-3) - broad[:3] / broad[3].clamp_min(1e-3)
    return torch.cat([band * (sharp[3] > 1e-3), ((sharp[3:] - 0.7) / 0.3).clamp(0, 1)])
