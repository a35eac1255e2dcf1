"""What a scene model is to the rest of dcpp. Noise is as in ``base``: noisy = clean + sigma x noise."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass

import torch
from torch import Tensor

from dcpp.backbones.base import DiffusionModel
from dcpp.geometry.poses import Poses

TIMESTEPS = 1000


@dataclass(frozen=True, eq=False)
class Prompt:
    """An input for each of N targets, at the backbone's size."""

    pictures: Tensor  # (N, 4, S, S) from -1 to 1: the colour on white, and alpha
    depths: Tensor  # (N, S, S); 0 on the background
    instances: Tensor  # (N, S, S) from 1 up; 0 on the background
    sources: Poses
    targets: Poses
    sketches: Tensor  # (N, PLANES, S, S); all 0 without reprojection
    sketch_instances: Tensor  # (N, S, S)

    def to(self, device: torch.device | str) -> Prompt:
        return Prompt(*(value.to(device) for value in vars(self).values()))

    @property
    def counts(self) -> Tensor:
        """(N,) the highest instance of each input."""
        return self.instances.amax(dim=(1, 2)).clamp(min=1)


class SceneBackbone(DiffusionModel):
    """``structure`` says whether it reads depth and instances, and ``sketched`` whether it reads a reprojection."""

    size: int
    guidance = 1.0  # classifier-free; at 1 the unconditioned branch is never run
    structure = True
    sketched = False

    @abstractmethod
    def embed(self, prompt: Prompt) -> list[Tensor]:
        """The conditions, each with a row per target. Zeros in their place are no condition."""

    @abstractmethod
    def denoise(self, noisy: Tensor, sigma: Tensor, conditions: list[Tensor]) -> tuple[Tensor, Tensor]:
        """The clean estimate of ``noisy`` (N, C, s, s) at ``sigma`` (N,), and the latent of the target's instances."""

    @abstractmethod
    def encode(self, pictures: Tensor, instances: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
        """What ``denoise`` should return for targets' pictures and instances, in scenes of ``counts`` (N,) objects."""

    @abstractmethod
    def decode(self, latents: Tensor, masks: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
        """Pictures (N, 4, S, S), or (N, 3, S, S) if it knows no alpha, and each pixel's likeliest object (N, S, S)."""

    @abstractmethod
    def sigma_at(self, timesteps: Tensor) -> Tensor:
        """The noise of ``timesteps`` below ``TIMESTEPS``."""
