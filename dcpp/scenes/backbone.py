"""What a scene model is to the rest of dcpp. Noise is as in ``dcpp.backbones.base``: noisy = clean + sigma x noise."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from dcpp.data.render import Render
from dcpp.diffusion.pictures import as_tensor
from dcpp.geometry.camera import Camera
from dcpp.geometry.poses import Poses
from dcpp.scenes.reprojection import Sketch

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

    @classmethod
    def of(cls, inputs: Sequence[Render], targets: Sequence[Camera], sketches: Sequence[Sketch | None]) -> Prompt:
        blank = Sketch.blank(len(inputs[0].rgba))
        drawn = [sketch or blank for sketch in sketches]
        return cls(
            as_tensor([each.rgba for each in inputs]),
            _stacked([each.depth for each in inputs]),
            _stacked([each.instances for each in inputs]).long(),
            Poses.of([each.camera for each in inputs]),
            Poses.of(targets),
            _stacked([each.planes for each in drawn]).permute(0, 3, 1, 2),
            _stacked([each.instances for each in drawn]).long(),
        )

    def to(self, device: torch.device | str) -> Prompt:
        return Prompt(*(value.to(device) for value in vars(self).values()))

    @property
    def counts(self) -> Tensor:
        """(N,) the highest instance of each input."""
        return self.instances.amax(dim=(1, 2)).clamp(min=1)


class SceneBackbone(nn.Module, ABC):
    """``structure`` says whether it reads depth and instances, and ``sketched`` whether it reads a reprojection."""

    size: int
    latent_size: int
    channels = 4  # of a picture's latent
    steps: int  # by default
    guidance = 1.0  # classifier-free; at 1 the unconditioned branch is never run
    views_at_once: int
    structure = True
    sketched = False
    suits_mps = False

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

    @abstractmethod
    def sigmas(self, steps: int) -> Tensor:
        """(steps + 1,) on the CPU: the noise levels to sample through, falling to 0."""

    @abstractmethod
    def loss_weight(self, sigma: Tensor) -> Tensor:
        """(N,) what turns the clean estimate's squared error into the loss that it is trained with."""

    @abstractmethod
    def denoiser(self) -> nn.Module:
        """All that learns."""


def _stacked(arrays: Sequence[np.ndarray]) -> Tensor:
    return torch.from_numpy(np.stack(arrays))
