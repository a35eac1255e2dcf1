"""Reading pictures between their pixels, and blurring them."""

import math

import torch
from torch import Tensor
from torch.nn import functional


def paired(x: Tensor, y: Tensor) -> Tensor:
    """(..., 2) as ``torch.stack`` on the last axis gives it, in a seventh of the time."""
    return torch.view_as_real(torch.complex(x, y))


def sample_picture(planes: Tensor, pixels: Tensor) -> Tensor:
    """(C, ...) bilinear values of ``planes`` (C, H, W) at ``pixels`` (..., 2). Outside, the border goes on."""
    height, width = planes.shape[1:]
    where = paired(pixels[..., 0] * (2 / width), pixels[..., 1] * (2 / height)).reshape(1, 1, -1, 2) - 1
    read = functional.grid_sample(planes[None], where, padding_mode="border", align_corners=False)
    return read.view(len(planes), *pixels.shape[:-1])


def sample_stack(planes: Tensor, which: Tensor, x: Tensor, y: Tensor) -> Tensor:
    """(C, A, B) values of the square pictures ``planes`` (N, C, S, S), each read in picture ``which``.

    ``x`` and ``y`` (A, B) run from 0 to 1 across a picture, and ``which`` broadcasts to them. The pictures are
    read as one tall strip, so that they may have different numbers of points.
    """
    count, channels, size, _ = planes.shape
    strip = planes.permute(0, 2, 3, 1).reshape(1, count * size, size, channels).permute(0, 3, 1, 2)
    row = (y.clamp(0.5 / size, 1 - 0.5 / size) + which) * (2 / count) - 1
    where = torch.stack([2 * x - 1, row], dim=-1)
    return functional.grid_sample(strip, where[None], padding_mode="border", align_corners=False)[0]


def blur_picture(planes: Tensor, sigma: float) -> Tensor:
    """``planes`` (C, H, W) under a Gaussian of ``sigma`` pixels."""
    radius = math.ceil(2.5 * sigma)
    kernel = torch.arange(-radius, radius + 1, device=planes.device).div(sigma).square().div(-2).softmax(dim=0)
    padded = functional.pad(planes[None], (radius,) * 4, mode="replicate")
    for shape in ((-1, 1), (1, -1)):
        padded = functional.conv2d(padded, kernel.view(shape).expand(len(planes), 1, -1, -1), groups=len(planes))
    return padded[0]
