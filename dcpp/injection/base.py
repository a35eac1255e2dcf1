"""Hints, and what an injection is to the rest of dcpp."""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from dataclasses import dataclass

from torch import Tensor, nn

from dcpp.backbones.base import Backbone

PLANE_CONFIDENCE = 0.8  # tri-planes do not know how sure they are


@dataclass(frozen=True, eq=False)
class Hints:
    """What a lifter knows of T targets, as a backbone's latents."""

    latents: Tensor  # (T, C, s, s)
    confidence: Tensor  # (T, 1, s, s) from 0 to 1

    @classmethod
    def from_planes(cls, latents: Tensor) -> Hints:
        return cls(latents, latents.new_full((len(latents), 1, *latents.shape[2:]), PLANE_CONFIDENCE))


class Injection(nn.Module, ABC):
    @abstractmethod
    def attached(
        self, backbone: Backbone, hints: Hints, pose: Tensor, conditioned: bool = True
    ) -> AbstractContextManager[object]:
        """Within this context, ``backbone.denoise`` hears the hints. ``pose`` (T, 6) is from each main view."""
