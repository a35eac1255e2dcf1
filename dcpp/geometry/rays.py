"""Rays as tensors."""

import torch
from torch import Tensor


def box_interval(low: Tensor | float, high: Tensor | float, eyes: Tensor, rays: Tensor) -> tuple[Tensor, Tensor]:
    """(N,) where ``rays`` (N, 3) from ``eyes`` enter and leave a box; they miss it where the first is the greater."""
    inverse = 1 / torch.where(rays == 0, 1e-12, rays).T.contiguous()
    first, second = ((corner - eyes).view(-1, 3).T * inverse for corner in (low, high))
    return torch.minimum(first, second).amax(dim=0), torch.maximum(first, second).amin(dim=0)


def pixel_centres(size: int, device: torch.device | str = "cpu") -> Tensor:
    """(size², 2) the column and row of every pixel of a square picture, from 0 to 1, row by row."""
    steps = (torch.arange(size, device=device) + 0.5) / size
    return torch.cartesian_prod(steps, steps).view(-1, 2).flip(1)
