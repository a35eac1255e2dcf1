"""The paper's two additions for video models. It gives no sizes for either; these are dcpp's."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dcpp.networks.layers import quiet
from dcpp.networks.shape import InjectionShape

HEAD = 16  # channels


def _attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None = None) -> Tensor:
    """Attention on (B, L, C), in heads."""
    parts = (part.unflatten(-1, (-1, HEAD)).transpose(-2, -3) for part in (query, key, value))
    return functional.scaled_dot_product_attention(*parts, attn_mask=bias).transpose(-2, -3).flatten(-2)  # type: ignore[misc]


class ViewAware(nn.Module):
    """The hints of a ring, each with its pose, attend to one another. It starts as the identity.

    A row attends to the same row of every view: round a ring, a point stays at about one height.
    """

    def __init__(self, width: int, pose: int) -> None:
        super().__init__()
        self.pose, self.norm = nn.Linear(pose, width), nn.LayerNorm(width)
        self.inputs, self.output = nn.Linear(width, 3 * width), quiet(nn.Linear(width, width))

    def forward(self, hints: Tensor, pose: Tensor, ring: int) -> Tensor:
        """``hints`` (T, C, H, W) are whole rings of ``ring`` views."""
        tokens = self.norm(hints.permute(0, 2, 3, 1)) + self.pose(pose)[:, None, None]
        rows = tokens.unflatten(0, (-1, ring)).transpose(1, 2)  # (rings, H, ring, W, C)
        mixed = _attend(*self.inputs(rows.flatten(2, 3).flatten(0, 1)).chunk(3, dim=-1)).view(rows.shape)
        return hints + self.output(mixed.transpose(1, 2).flatten(0, 1)).permute(0, 3, 1, 2)


class WindowCross(nn.Module):
    """A block's output asks, and the hint answers from the same window, which forgives small misalignments.

    Every other block's windows are ``shifted`` by half their side. It starts at zero.
    """

    def __init__(self, width: int, shape: InjectionShape, pose: int, shifted: bool) -> None:
        super().__init__()
        self.side, self.shift = shape.window, shape.window // 2 * shifted
        self.norm, self.query = nn.LayerNorm(width), nn.Linear(width, shape.width)
        self.answers, self.gate = nn.Linear(shape.hint_width, 2 * shape.width), quiet(nn.Linear(pose, shape.width))
        self.output = quiet(nn.Linear(shape.width, width))
        self.falloff = nn.Parameter(torch.logspace(0, -2, shape.width // HEAD))  # per head, with squared distance

    def forward(self, output: Tensor, hint: Tensor, pose: Tensor) -> Tensor:
        count, _, size, _ = output.shape
        query = self._windows(self.query(self.norm(output.permute(0, 2, 3, 1))))
        key, value = self._windows(self.answers(hint.permute(0, 2, 3, 1))).chunk(2, dim=-1)
        padding = self._windows(output.new_ones(1, size, size, 1))[..., 0] == 0  # (windows, side²)
        places = torch.cartesian_prod(*[torch.arange(self.side, device=output.device)] * 2)
        bias = -self.falloff[:, None, None] * (places[:, None] - places).square().sum(dim=-1)
        bias = (bias - 1e4 * padding[:, None, None]).to(query.dtype).repeat(count, 1, 1, 1)
        mixed = _attend(query, key, value, bias)
        across = round(len(padding) ** 0.5)
        mixed = mixed.view(count, across, across, self.side, self.side, -1).transpose(2, 3).flatten(3, 4).flatten(1, 2)
        mixed = mixed[:, self.shift : self.shift + size, self.shift : self.shift + size]
        return self.output(mixed * (1 + self.gate(pose))[:, None, None]).permute(0, 3, 1, 2)

    def _windows(self, pixels: Tensor) -> Tensor:
        """(N x windows, side², C) from (N, S, S, C), padded with zeros."""
        after = -(pixels.shape[1] + self.shift) % self.side
        padded = functional.pad(pixels, (0, 0, self.shift, after, self.shift, after))
        tiles = padded.unflatten(2, (-1, self.side)).unflatten(1, (-1, self.side)).transpose(2, 3)
        return tiles.flatten(3, 4).flatten(0, 2)
