"""A NeuS-style fit of a signed distance to the views (Wang et al., 2021), starting from the lifted shape.

Each stage finds a smooth change of the distance, finer than the stage before, by a few Gauss-Newton steps. The terms
state a slope and a curvature of their loss at points near the surface, and a step is the ratio of their local sums.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from dcpp.geometry.grid import Grid, blur
from dcpp.geometry.view import View
from dcpp.surface.field import Surface
from dcpp.surface.sight import DepthMap, Sight
from dcpp.surface.terms import ColourTerm, EikonalTerm, HullTerm, MaskTerm, Pattern, Pull

STEPS = 4  # per stage
PARTNERS = 4  # the views that each view's colours are compared with
COLOUR_RAYS = 160_000  # at most, per stage
PRIOR_WEIGHT = 0.12


@dataclass(frozen=True)
class Stage:
    """Lengths are in steps of the distance grid."""

    spacing: float  # of the grid that holds the change
    softness: float  # the logistic's scale
    blur: float  # of the pictures
    share: float  # of the pixels, whose colour is compared


STAGES = (Stage(4.5, 0.35, 1.2, 0.25), Stage(2.5, 0.2, 0.6, 1), Stage(1.5, 0.16, 0.5, 1))


def fit(surface: Surface, views: Sequence[View], seed: int = 0) -> Surface:
    """The surface moved to reach every outline and to make the views' colours agree. ``View.trust`` weighs them."""
    step, random = surface.distance.step, np.random.default_rng(seed)
    sights = [Sight.of(view, surface.distance, 0.8 * step) for view in views]
    for stage in STAGES:
        distance = surface.distance
        terms = list(_terms(surface, sights, stage, random))
        change = Grid.covering(distance.origin, distance.end, stage.spacing * step)
        change = replace(change, origin=distance.origin)
        # The lifted shape is the prior: it resists change as far as it was sure.
        doubt = surface.doubt(change.points()).view(change.shape).clamp(0.5 * step, 4 * step)
        stiffness = PRIOR_WEIGHT / doubt**2
        for _ in range(STEPS):
            points, *pulls = (torch.cat(parts) for parts in zip(*(term(change) for term in terms), strict=True))
            slope, curvature = blur(change.splat(points, torch.stack(pulls)), 2)
            update = (slope + stiffness * change.values) / (curvature + stiffness)
            change = change.holding(change.values - blur(update.clamp(-step, step)))
        fine = change.resampled(step).values[tuple(slice(count) for count in distance.shape)]
        surface = replace(surface, distance=distance.holding(distance.values + fine))
    return surface


def _terms(
    surface: Surface, sights: Sequence[Sight], stage: Stage, random: np.random.Generator
) -> Iterator[Callable[[Grid], Pull]]:
    distance = surface.distance
    maps = [DepthMap.of(sight, distance) for sight in sights]
    patterns = [Pattern.of(seen, stage.blur * distance.step) for seen in maps]
    share = min(stage.share, COLOUR_RAYS / max(1, sum(len(seen.points) for seen in maps)))
    for own, seen in enumerate(maps):
        yield MaskTerm(seen, distance, stage.softness * distance.step)
        if others := [patterns[other] for other in _partners(sights, own)]:
            keep = torch.from_numpy(np.flatnonzero(random.random(len(seen.points)) < share))
            yield ColourTerm(patterns[own], others, keep.to(seen.points.device), surface)
    yield HullTerm(sights, distance)
    yield EikonalTerm(surface, torch.cat([seen.points[::8] for seen in maps]), 8 / len(maps))


def _partners(sights: Sequence[Sight], own: int) -> list[int]:
    """The views nearest to 30° away: enough to tell depth, and alike enough to match. Opposite ones share nothing."""
    forwards = np.stack([sight.camera.forward for sight in sights])
    angles = np.degrees(np.arccos((forwards @ forwards[own]).clip(-1, 1)))
    ranked = np.argsort(np.abs(angles - 30).round(3), kind="stable")
    return [int(other) for other in ranked if 3 < angles[other] < 140][:PARTNERS]
