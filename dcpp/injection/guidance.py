"""Guidance without training: how stock weights come to use every input."""

import torch
from torch import Tensor

from dcpp.geometry.poses import Poses, angle_weights, nearness
from dcpp.injection.base import Hints

BLENDED = 2  # inputs whose predictions are blended for a target; each costs a pass of the backbone


def from_hint(sigmas: Tensor, start: float) -> Tensor:
    """The noise levels from ``start`` down. Sampling begins at the hint, with that much noise on it."""
    return sigmas.clamp(max=start).unique_consecutive()


def held(clean: Tensor, hints: Hints) -> Tensor:
    """A clean estimate, drawn to the hint as far as that is confident."""
    return clean.lerp(hints.latents, hints.confidence)


def blended_inputs(sources: Poses, targets: Poses) -> tuple[Tensor, Tensor]:
    """The nearest sources of each target (K, T), and the paper's angle weights (K, T) among them."""
    nearest = nearness(sources, targets).topk(min(BLENDED, len(sources)), dim=1).indices
    weights = angle_weights(sources, targets).gather(1, nearest) + 1e-6
    return nearest.T, torch.div(weights, weights.sum(dim=1, keepdim=True)).T
