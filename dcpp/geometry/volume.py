"""Volume rendering of a field along rays, as in EG3D (Chan et al., 2022)."""

from collections.abc import Callable

import torch
from nerfacc import accumulate_along_rays, render_weight_from_density
from torch import Tensor
from torch.nn import functional

# From distances (R, S) along the rays to the density before its activation (R, S) and the values (R, S, C)
Field = Callable[[Tensor], tuple[Tensor, Tensor]]
# Numbers from 0 to 1 for R rays and S samples, which broadcast to (R, S)
Draws = Callable[[int, int], Tensor]


def render_field(
    field: Field, near: Tensor, far: Tensor, coarse: int, fine: int = 0, draws: Draws | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """The summed values (R, C), the opacity (R, 1) and the mean distance (R, 1) of rays from ``near`` to ``far`` (R,).

    ``coarse`` samples are evenly spaced, and ``fine`` ones follow their weights. Without ``draws`` nothing is random.
    """
    shares = torch.arange(coarse, device=near.device) + (draws(len(near), coarse).to(near) if draws else 0.5)
    along = near[:, None] + (far - near)[:, None] * shares / (coarse - 1)
    density, values = field(along)
    if fine:
        even = (torch.arange(fine, device=near.device) + 0.5) / fine
        quantiles = draws(len(near), fine).to(near) if draws else even
        more = _resampled(along, _weights(along, density).detach(), quantiles.expand(len(near), -1))
        along, order = torch.cat([along, more], dim=1).sort(dim=1)
        density, values = (torch.cat(pair, dim=1) for pair in zip((density, values), field(more), strict=True))
        density, values = density.gather(1, order), values.take_along_dim(order[..., None], dim=1)
    weights = _weights(along, density)
    opacity = weights.sum(dim=1, keepdim=True)
    distance = (weights * _middles(along)).sum(dim=1, keepdim=True) / opacity.clamp_min(1e-20)
    return accumulate_along_rays(weights, _middles(values)), opacity, distance.clamp(along.min(), along.max())


def _middles(samples: Tensor) -> Tensor:
    return (samples[:, 1:] + samples[:, :-1]) / 2


def _weights(along: Tensor, density: Tensor) -> Tensor:
    """(R, S - 1) of the intervals between neighbouring samples."""
    return render_weight_from_density(along[:, :-1], along[:, 1:], functional.softplus(_middles(density) - 1))[0]


def _resampled(along: Tensor, weights: Tensor, quantiles: Tensor) -> Tensor:
    """The distances (R, F) at ``quantiles`` (R, F) of the widened weights."""
    widened = functional.avg_pool1d(functional.max_pool1d(weights[:, None], 2, 1, 1), 2, 1)[:, 0, 1:-1] + (0.01 + 1e-5)
    total = functional.pad((widened / widened.sum(dim=1, keepdim=True)).cumsum(dim=1), (1, 0))
    above = torch.searchsorted(total, quantiles.contiguous(), right=True).clamp(1, widened.shape[1])
    (low, high), (start, end) = (
        (each.gather(1, above - 1), each.gather(1, above)) for each in (total, _middles(along))
    )
    return start + (end - start) * (quantiles - low) / (high - low)
