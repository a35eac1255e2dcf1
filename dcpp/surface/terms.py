"""The terms of the fit's loss. Given a change of the distance, each says how it pulls on that change, and where."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass

import nerfacc
import torch
from torch import Tensor
from torch.nn import functional

from dcpp.geometry.grid import Grid
from dcpp.geometry.placement import beside
from dcpp.geometry.sampling import blur_picture, sample_picture
from dcpp.surface.field import Surface
from dcpp.surface.sight import DepthMap, Sight
from dcpp.surface.trace import camera_rays, closest_approach

SAMPLES = (-4.0, -2.0, -1.0, -0.33, 0.33, 1.0, 2.0, 4.0)  # along a ray, in grid steps
COLOUR_WEIGHT, HULL_WEIGHT, EIKONAL_WEIGHT = 0.2, 5.0, 0.05  # per square grid step of surface, against 1 for the mask
HULL_SLACK = 0.2  # pixels, for the steps of a hard outline
COLOUR_NOISE = 0.004  # what even equal colours differ by

Pull = tuple[Tensor, Tensor, Tensor]  # points (N, 3), and the loss's slope (N,) and curvature (N,) at each


@dataclass(frozen=True, eq=False)
class Rays:
    """Rays with the distance sampled about an anchor on each. The change is smooth, so one value of it serves a ray."""

    anchors: Tensor  # (N, 3)
    offsets: Tensor  # (N, S) along the ray from the anchor
    distances: Tensor  # (N, S)

    @classmethod
    def about(cls, distance: Grid, anchors: Tensor, directions: Tensor, spread: Tensor) -> Rays:
        offsets = spread[:, None] * beside(anchors, SAMPLES) * distance.step
        return cls(anchors, offsets, distance(anchors[:, None] + offsets[..., None] * directions[:, None]))

    def render(self, change: Tensor, softness: float) -> tuple[Tensor, Tensor]:
        """The opacity (N,) and the offset of the surface (N,) once ``change`` (N,) is added to the distance.

        NeuS's alpha between two samples is 1 - Φ(after) / Φ(before), with Φ the logistic of the distance.
        """
        outside = ((self.distances + change[:, None]) / softness).sigmoid()
        before = torch.cat([torch.ones_like(outside[:, :1]), outside[:, :-1]], dim=1)
        weights, _ = nerfacc.render_weight_from_alpha((1 - outside / before.clamp_min(1e-8)).clamp(0, 1))
        middles = torch.cat([self.offsets[:, :1], (self.offsets[:, 1:] + self.offsets[:, :-1]) / 2], dim=1)
        opacity = nerfacc.accumulate_along_rays(weights)[:, 0]
        return opacity, nerfacc.accumulate_along_rays(weights, middles[..., None])[:, 0] / opacity.clamp_min(1e-6)


class MaskTerm:
    """Cross-entropy between opacity and alpha, on rays near the outline and wherever the two disagree."""

    def __init__(self, seen: DepthMap, distance: Grid, softness: float) -> None:
        sight, outline = seen.sight, seen.sight.outline
        covered = torch.zeros_like(outline, dtype=torch.bool)
        covered[seen.rows, seen.columns] = True
        band = 1 + 3 * softness / sight.pixel
        rows, columns = ((outline.abs() < band) | (covered != (outline < 0))).nonzero().unbind(1)
        eye, rays = camera_rays(sight.camera, torch.stack([columns, rows], dim=1) + 0.5)
        anchors = eye + closest_approach(distance, eye, rays)[:, None] * rays
        self.rays = Rays.about(distance, anchors, rays, torch.ones_like(rays[:, 0]))
        self.alpha, self.softness = sight.planes[3, rows, columns], softness
        # A ray that is wrong by many steps is no error of fit: the views disagree there.
        wrong_by = self.rays.distances.amin(dim=1) / (4 * distance.step)
        self.weight = sight.trust * (sight.pixel / distance.step) ** 2 / (1 + wrong_by**4)

    def __call__(self, change: Grid) -> Pull:
        opacity, _ = self.rays.render(change(self.rays.anchors), self.softness)
        wrong = self.alpha - opacity
        curvature = torch.maximum(opacity * (1 - opacity), wrong.abs() / 2)  # the floor bounds the step
        return self.rays.anchors, self.weight * wrong / self.softness, self.weight * curvature / self.softness**2


class HullTerm:
    """No part of the surface may show outside an outline. The mask term moves only one place on each ray, which is too
    slow for a flat side that the ray runs along."""

    def __init__(self, sights: Sequence[Sight], distance: Grid) -> None:
        nodes = Grid(distance.values[::2, ::2, ::2], distance.origin, 2 * distance.step)
        near = nodes.values.abs() < distance.step
        points = nodes.points(near)
        beyond = torch.full_like(points[:, 0], -math.inf)
        for sight in (sight for sight in sights if sight.trust == 1):
            outside = sample_picture(sight.outline[None], sight.project(points)[0])[0] - HULL_SLACK
            beyond = torch.maximum(beyond, outside * sight.pixel)
        excess = beyond - nodes.values[near]
        wrong = (excess > -distance.step) & (beyond > -2 * distance.step)
        self.points, self.excess = points[wrong], excess[wrong]
        self.weight = HULL_WEIGHT / distance.step**2 / (1 + (self.excess / (4 * distance.step)) ** 4)

    def __call__(self, change: Grid) -> Pull:
        left = (self.excess - change(self.points)).clamp_min(0)
        return self.points, -self.weight * left, self.weight * (left > 0)


@dataclass(frozen=True, eq=False)
class Pattern:
    """A band of a view's colours, which leaves out exposure and broad shading."""

    seen: DepthMap
    colours: Tensor  # (3, H, W)
    clear: Tensor  # (1, H, W) 0 where the outline spoils the band

    @classmethod
    def of(cls, seen: DepthMap, blur: float) -> Pattern:
        sight = seen.sight
        sigma = max(blur / sight.pixel, 0.4)
        sharp, broad = blur_picture(sight.planes, sigma), blur_picture(sight.planes, 4 * sigma)
        band = sharp[:3] / sharp[3].clamp_min(1e-3) - broad[:3] / broad[3].clamp_min(1e-3)
        return cls(seen, band * (sharp[3] > 1e-3), ((sharp[3:] - 0.7) / 0.3).clamp(0, 1))


@dataclass(frozen=True, eq=False)
class Match:
    """Those of one view's rays whose points another view sees too."""

    rays: Tensor  # (M,) indices
    colours: Tensor  # (3, M) in their own view
    weight: Tensor  # (M,)
    other: Pattern
    pixels: Tensor  # (M, 2) in the other view
    sweep: Tensor  # (M, 2) their motion per length along the ray


class ColourTerm:
    """A pixel should have the colour that other views show at its point, under a Cauchy loss."""

    def __init__(self, own: Pattern, others: Sequence[Pattern], keep: Tensor, surface: Surface) -> None:
        """``keep`` are the indices of those of the view's surface points that take part."""
        seen, self.step = own.seen, surface.distance.step
        points, rows, columns = seen.points[keep], seen.rows[keep], seen.columns[keep]
        normals, directions = surface.normals(points), functional.normalize(points - seen.sight.eye, dim=1)
        self.facing = seen.sight.facing(points, normals).clamp_min(0.1)
        self.rays = Rays.about(surface.distance, points, directions, 1 / self.facing.clamp_min(0.3))
        self.rest = self._offsets(torch.zeros_like(self.facing))
        area = len(seen.points) / max(len(keep), 1) * (seen.sight.pixel / self.step) ** 2
        self.matches = []
        for other in others:
            sight = other.seen.sight
            facing, (pixels, depths) = sight.facing(points, normals), sight.project(points)
            weight = ((torch.minimum(facing, self.facing) - 0.1) / 0.3).clamp(0, 1) * own.clear[0, rows, columns]
            weight *= other.seen.visibility(pixels, depths, facing) * sample_picture(other.clear, pixels)[0]
            if len(used := (weight > 0.02).nonzero()[:, 0]):
                sweep = (sight.project(points[used] + self.step * directions[used])[0] - pixels[used]) / self.step
                weight = weight[used] * (COLOUR_WEIGHT * area * seen.sight.trust * sight.trust)
                self.matches.append(
                    Match(used, own.colours[:, rows[used], columns[used]], weight, other, pixels[used], sweep)
                )

    def __call__(self, change: Grid) -> Pull:
        moved = self._offsets(change(self.rays.anchors)) - self.rest
        slope, curvature = torch.zeros_like(moved), torch.zeros_like(moved)
        for match in self.matches:
            along = moved[match.rays] + beside(moved, [[-0.5], [0.5]]) * self.step
            before, after = sample_picture(match.other.colours, match.pixels + along[..., None] * match.sweep).unbind(1)
            error, rate = (before + after) / 2 - match.colours, (after - before) / (self.step * self.facing[match.rays])
            squared = error.square().sum(dim=0)
            weight = match.weight / (squared + squared.median() + COLOUR_NOISE**2)  # views that disagree count little
            slope.index_add_(0, match.rays, weight * (error * rate).sum(dim=0))
            curvature.index_add_(0, match.rays, weight * rate.square().sum(dim=0))
        return self.rays.anchors, slope, curvature

    def _offsets(self, change: Tensor) -> Tensor:
        return self.rays.render(change, 0.4 * self.step)[1]  # any sharper, and the point would jump between samples


class EikonalTerm:
    """The distance should grow at rate 1 across the surface."""

    def __init__(self, surface: Surface, points: Tensor, area: float) -> None:
        """Each of ``points`` (N, 3) on the surface stands for ``area`` square grid steps."""
        self.reach = 1.5 * surface.distance.step
        across = self.reach * surface.normals(points)
        self.points = torch.cat([points + across, points - across])
        self.distances, self.weight = surface.distance(self.points), EIKONAL_WEIGHT * area / surface.distance.step**2

    def __call__(self, change: Grid) -> Pull:
        outer, inner = (self.distances + change(self.points)).chunk(2)
        excess = (outer - inner) / 2 - self.reach
        # Within a thin part the distance cannot keep its slope, and nothing is asked of it.
        weight = self.weight / (1 + (excess / (0.15 * self.reach)) ** 4)
        return self.points, torch.cat([weight * excess, -weight * excess]), weight.repeat(2)
