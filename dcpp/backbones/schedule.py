"""Noise levels: Stable Diffusion's thousand timesteps as sigmas, and the levels to sample through."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from dcpp.geometry.placement import beside

ALPHAS_CUMPROD = (1 - torch.linspace(0.00085**0.5, 0.012**0.5, 1000, dtype=torch.float64) ** 2).cumprod(dim=0)
SIGMAS = (1 / ALPHAS_CUMPROD - 1).sqrt().float()  # by timestep
BUFFERS = r"betas|\w*alphas\w*|posterior_\w+|logvar"  # under which checkpoints store the same schedule


def karras_sigmas(steps: int, high: float = float(SIGMAS[-1]), low: float = float(SIGMAS[0])) -> Tensor:
    """(steps + 1,) from ``high`` to ``low`` as in Karras et al. (2022), eq. 5 with rho 7, and then 0."""
    return functional.pad(torch.linspace(high ** (1 / 7), low ** (1 / 7), steps) ** 7, (0, 1))


def timestep(sigma: Tensor) -> Tensor:
    """(T,) from 0 to 999, and between whole numbers for a ``sigma`` (T,) that is between two levels."""
    levels, level = beside(sigma, SIGMAS.numpy()).log(), sigma.log()
    below = (torch.searchsorted(levels, level) - 1).clamp(0, len(levels) - 2)
    return below + ((level - levels[below]) / (levels[below + 1] - levels[below])).clamp(0, 1)


def clean_from_noise(predict: Callable[[Tensor, Tensor], Tensor], noisy: Tensor, sigma: Tensor) -> Tensor:
    """The clean estimate by a network that ``predict``s the noise, from a latent of unit variance and its timestep."""
    each = sigma.view(-1, 1, 1, 1)
    return noisy - each * predict(noisy / (1 + each**2).sqrt(), timestep(sigma)).float()
