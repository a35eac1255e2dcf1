"""An object's few main colours, and how they share a place where a fill has mixed them."""

from __future__ import annotations

from dataclasses import dataclass

import torch
from torch import Tensor

COUNT = 6
SAMPLES = 4000
ALIKE = 0.3  # colours nearer than about this, in sRGB, are shades of one paint and may blend
HARDNESS = 20


@dataclass(frozen=True, eq=False)
class Paints:
    colours: Tensor  # (K, 3)

    @classmethod
    def of(cls, colours: Tensor, weights: Tensor) -> Paints:
        """By k-means on ``colours`` (N, 3), from starts that are as far apart as their ``weights`` (N,) allow."""
        if not len(colours):
            return cls(colours.new_full((1, 3), 0.5))
        stride = max(1, len(colours) // SAMPLES)
        colours, weights = colours[::stride], weights[::stride] + 1e-30
        weights = weights / weights.sum()
        means = weights[None] @ colours
        for _ in range(COUNT):
            gaps = torch.cdist(colours, means).amin(dim=1)
            means = torch.cat([means, colours[(gaps * weights**0.25).argmax(dim=0, keepdim=True)]])
        paints = cls(means[1:])
        for _ in range(8):
            shares = paints.shares(colours).T * weights
            paints = cls((shares @ colours + 1e-9 * paints.colours) / (shares.sum(dim=1, keepdim=True) + 1e-9))
        return paints

    def shares(self, colours: Tensor) -> Tensor:
        """(N, K) how much each of ``colours`` (N, 3) is of each paint."""
        return ((2 * colours @ self.colours.T - self.colours.square().sum(dim=1)) / (ALIKE / 3) ** 2).softmax(dim=1)

    def unmixed(self, colours: Tensor, shares: Tensor) -> Tensor:
        """``colours`` (N, 3), mixed of paints in ``shares`` (N, K), left with the prevailing paint and its like.

        As far as the shares sum to less than 1, a colour is not of these paints, and stays.
        """
        gaps = (torch.cdist(self.colours, self.colours) - ALIKE).clamp_min(0)
        shares = shares.clamp_min(1e-4)
        total = shares.sum(dim=1, keepdim=True)
        shares = shares / total
        kept = (shares.log() - HARDNESS * shares @ gaps).softmax(dim=1)
        return colours + total.clamp(max=1) * (kept - shares) @ self.colours
