"""What a backbone is to the rest of dcpp. Noise is stated as in Karras et al. (2022): noisy = clean + sigma x noise."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import torch
from numpy.random import Generator
from torch import Tensor, nn

from dcpp.backbones.optics import Optics
from dcpp.geometry.poses import Poses


@dataclass(frozen=True, eq=False)
class Sources:
    """Input pictures as a backbone has encoded them."""

    latents: Tensor  # (N, C, s, s), as the backbone and a lifter take them
    tokens: Tensor  # (N, L, D) from the image encoder; L may be 0
    poses: Poses

    def __len__(self) -> int:
        return len(self.latents)

    def __getitem__(self, index: Any) -> Sources:
        return Sources(self.latents[index], self.tokens[index], self.poses[index])

    def __add__(self, other: Sources) -> Sources:
        latents, tokens = torch.cat([self.latents, other.latents]), torch.cat([self.tokens, other.tokens])
        return Sources(latents, tokens, self.poses + other.poses)


class DiffusionModel(nn.Module, ABC):
    """What the backbones of single objects and those of scenes share."""

    channels: int = 4  # of a picture's latent
    latent_size: int
    steps: int  # by default
    views_at_once: int = 16  # unless it has a ring
    suits_mps = False
    device = torch.device("cpu")

    def place(self, device: torch.device | str) -> None:
        """Readies it for sampling on ``device``. A large one may keep parts elsewhere, or in half precision."""
        self.device = torch.device(device)
        self.to(device)

    def precision(self) -> torch.autocast:
        """The context in which it is sampled, lifter and injection included."""
        return torch.autocast(self.device.type, torch.float16, enabled=self.device.type == "cuda")

    @abstractmethod
    def sigmas(self, steps: int) -> Tensor:
        """(steps + 1,) on the CPU: the noise levels to sample through, falling to 0."""

    @abstractmethod
    def loss_weight(self, sigma: Tensor) -> Tensor:
        """(T,) what turns the clean estimate's squared error into the loss that it was trained with."""

    @abstractmethod
    def denoiser(self) -> nn.Module:
        """All that learns when the backbone is not frozen."""


class Backbone(DiffusionModel):
    """Pictures are (N, 4, S, S) from -1 to 1: the colour on white, and alpha. Tensors in and out are float32.

    A backbone whose optics have a ring takes whole rings, one after another, with the same main view throughout each.
    """

    optics: Optics
    hint_sigma: float  # the noise under which a hint keeps its layout but not its flaws

    @abstractmethod
    def embed(self, pictures: Tensor, poses: Poses) -> Sources: ...

    @abstractmethod
    def encode(self, pictures: Tensor) -> Tensor:
        """The latents (N, C, s, s) that are denoised."""

    @abstractmethod
    def decode(self, latents: Tensor) -> Tensor:
        """Pictures (N, 4, S, S), or (N, 3, S, S) if it knows no alpha."""

    @abstractmethod
    def denoise(self, noisy: Tensor, sigma: Tensor, main: Sources, targets: Poses, conditioned: bool = True) -> Tensor:
        """The clean estimate of ``noisy`` (T, C, s, s) at ``sigma`` (T,). Each target has its own row of ``main``."""

    def guidance_scale(self) -> Tensor | float:
        """Of classifier-free guidance: one number, or (ring,). At 1 the unconditioned branch is never run."""
        return 1.0

    @abstractmethod
    def random_sigma(self, random: Generator) -> float:
        """A noise level to train on."""

    @abstractmethod
    def blocks(self) -> list[tuple[nn.Module, int]]:
        """Where hints are injected: modules that each return one tensor (T, width, h, w), with that width."""
