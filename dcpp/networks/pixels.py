"""Diffusion in pixel space with Karras et al.'s (2022) preconditioning, for the small built-in models."""

import math

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from dcpp.networks.shape import UNetShape
from dcpp.networks.unet import Head, UNet

SIGMA_DATA = 0.5
SIGMA_RANGE = (0.05, 80.0)


class PixelDenoiser(nn.Module):
    """The clean estimate of ``channels`` noisy ones, beside ``given`` channels and ``conditions`` numbers.

    ``extra`` further channels are predicted directly.
    """

    def __init__(self, shape: UNetShape, channels: int, given: int, conditions: int, extra: int = 0) -> None:
        super().__init__()
        self.unet, self.head = UNet(shape, channels + given, conditions + 3), Head(shape, channels + extra)

    def forward(self, noisy: Tensor, sigma: Tensor, given: Tensor, conditions: Tensor) -> Tensor:
        """(N, channels + extra, S, S) from ``noisy`` = clean + ``sigma`` (N,) x noise."""
        spread = (sigma**2 + SIGMA_DATA**2).sqrt()
        level = torch.stack([sigma.log() / 4, sigma / spread, SIGMA_DATA / spread], dim=1)
        sigma, spread = sigma.view(-1, 1, 1, 1), spread.view(-1, 1, 1, 1)
        # Unlike Karras's, the input fades where it is all noise, so that a first step does not depend on the seed.
        seen = noisy / spread / (1 + (sigma / 8) ** 2)
        output = self.head(self.unet(torch.cat([seen, given], dim=1), torch.cat([conditions, level], dim=1)))
        step, extra = output.tensor_split([noisy.shape[1]], dim=1)
        return torch.cat([noisy * (SIGMA_DATA / spread) ** 2 + step * (sigma * SIGMA_DATA / spread), extra], dim=1)


def background(like: Tensor) -> Tensor:
    """(4, 1, 1) a white and empty pixel, from -1 to 1."""
    return like.new_tensor([1, 1, 1, -1]).view(4, 1, 1)


def pixel_sigmas(steps: int) -> Tensor:
    """(steps + 1,) from pure noise to 0. The second level is already low: above it, the estimate hardly changes."""
    later = np.geomspace(4, SIGMA_RANGE[0] if steps > 8 else 4 / 2.2 ** (steps - 2), max(steps - 1, 0))
    return torch.tensor([SIGMA_RANGE[1], *later, 0], dtype=torch.float32)


def random_pixel_sigma(random: Generator) -> float:
    """Half the time pure noise, which teaches the first step; a few-step sample depends most on that."""
    return SIGMA_RANGE[1] if random.random() < 0.5 else float(np.clip(math.exp(random.normal(0.3, 1.2)), *SIGMA_RANGE))


def pixel_loss_weight(sigma: Tensor) -> Tensor:
    return (sigma**2 + SIGMA_DATA**2) / (sigma * SIGMA_DATA) ** 2
