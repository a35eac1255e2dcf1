"""The sampler. It sees only a denoising callable."""

import math
from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor

Denoiser = Callable[[Tensor, float], Tensor]  # the clean estimate of a noisy tensor at a noise level


def sample(denoise: Denoiser, noisy: Tensor, sigmas: Tensor) -> Tensor:
    """DPM-Solver++(2M) (Lu et al., 2022), from ``noisy`` at ``sigmas[0]`` to a last level of 0."""
    before: tuple[Tensor, float] | None = None
    for sigma, lower in pairwise(sigmas.tolist()):
        clean = aim = denoise(noisy, sigma)
        if lower > 0:
            stride = math.log(sigma / lower)
            if before is not None:
                aim = clean + (clean - before[0]) * (stride / before[1] / 2)
            before = clean, stride
        noisy = aim.lerp(noisy, lower / sigma)
    return noisy


def seeded_noise(shape: tuple[int, ...], seed: int, device: torch.device | str) -> Tensor:
    """The same on every device."""
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(device)
