"""A UNet under a condition vector: the built-in diffusion models and the tri-plane lifter are all of this class."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from dcpp.networks.layers import Attention, channels_last, conv, group_norm, quiet
from dcpp.networks.shape import UNetShape

EMBEDDING = 64
TOKENS = 4  # that the condition is split into for cross-attention; over a single one, attention has no choice


class CrossAttention(nn.Module):
    """Every pixel attends to tokens made from the condition."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = width // 32 if width % 32 == 0 else 1
        self.norm, self.query = nn.LayerNorm(width), nn.Linear(width, width)
        self.tokens, self.output = nn.Linear(EMBEDDING, 2 * TOKENS * width), quiet(nn.Linear(width, width))

    def forward(self, x: Tensor, embedding: Tensor) -> Tensor:
        pixels = x.permute(0, 2, 3, 1)
        query = self.query(self.norm(pixels)).flatten(1, 2).unflatten(2, (self.heads, -1)).transpose(1, 2)
        key, value = self.tokens(embedding).view(len(x), 2, self.heads, TOKENS, -1).unbind(1)
        mixed = functional.scaled_dot_product_attention(query, key, value).transpose(1, 2)
        return x + self.output(mixed.reshape(pixels.shape)).permute(0, 3, 1, 2)


class Block(nn.Module):
    """A residual block that the condition scales and shifts, and attention after it."""

    def __init__(self, width: int, attention: bool, cross: bool) -> None:
        super().__init__()
        self.width = width
        self.norm, self.first, self.second = group_norm(width), conv(width, width), quiet(conv(width, width))
        self.modulation = nn.Linear(EMBEDDING, 2 * width)
        self.attention = Attention(width) if attention else nn.Identity()
        self.cross = CrossAttention(width) if attention and cross else None

    def forward(self, x: Tensor, embedding: Tensor) -> Tensor:
        scale, shift = self.modulation(embedding)[..., None, None].chunk(2, dim=1)
        inner = torch.addcmul(shift, self.first(self.norm(x)), 1 + scale)
        x = self.attention(x + self.second(functional.leaky_relu_(inner, 0.1)))
        return x if self.cross is None else self.cross(x, embedding)


class UNet(nn.Module):
    """From pictures (N, inputs, S, S) and conditions (N, conditions) to features (N, widths[0], S / patch, S / patch).

    It is told each pixel's place. With ``cross``, the levels that have attention also attend to the condition.
    """

    def __init__(self, shape: UNetShape, inputs: int, conditions: int, cross: bool = False) -> None:
        super().__init__()
        self.shape, widths = shape, shape.widths

        def blocks(level: int, count: int) -> nn.ModuleList:
            return nn.ModuleList(Block(widths[level], level >= shape.attention_from, cross) for _ in range(count))

        self.embed = nn.Sequential(
            nn.Linear(conditions, EMBEDDING), nn.SiLU(), nn.Linear(EMBEDDING, EMBEDDING), nn.SiLU()
        )
        self.stem = conv(inputs * shape.patch**2, widths[0])
        self.places = nn.ModuleList(conv(8, width, 1) for width in widths)
        levels = range(len(widths) - 1)
        self.encoder = nn.ModuleList(blocks(level, shape.blocks) for level in levels)
        self.downs = nn.ModuleList(conv(fine, coarse, 3, 2) for fine, coarse in pairwise(widths))
        self.middle = blocks(len(widths) - 1, 2 * shape.blocks + 1)
        self.ups = nn.ModuleList(conv(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.decoder = nn.ModuleList(blocks(level, shape.blocks) for level in levels)

    def forward(self, pictures: Tensor, conditions: Tensor) -> Tensor:
        embedding = self.embed(conditions)

        def through(blocks: nn.Module, x: Tensor) -> Tensor:
            for block in blocks.children():
                x = block(x, embedding)
            return x

        x, skips = self.stem(channels_last(functional.pixel_unshuffle(pictures, self.shape.patch))), []
        for place, blocks, down in zip(self.places, self.encoder, self.downs, strict=False):
            skips.append(through(blocks, x + place(_places(x))))
            x = down(skips[-1])
        x = through(self.middle, x + self.places[-1](_places(x)))
        for up, blocks in reversed(list(zip(self.ups, self.decoder, strict=True))):
            x = through(blocks, functional.interpolate(up(x), scale_factor=2.0, mode="bilinear") + skips.pop())
        return x

    def blocks(self) -> list[tuple[nn.Module, int]]:
        return [(module, module.width) for module in self.modules() if isinstance(module, Block)]


class Head(nn.Module):
    """From a UNet's features to ``outputs`` channels at the pictures' own size. It starts at zero."""

    def __init__(self, shape: UNetShape, outputs: int, kernel: int = 3) -> None:
        super().__init__()
        self.patch, self.conv = shape.patch, quiet(conv(shape.widths[0], outputs * shape.patch**2, kernel))

    def forward(self, features: Tensor) -> Tensor:
        return functional.pixel_shuffle(self.conv(features), self.patch).float()


def _places(like: Tensor) -> Tensor:
    """(1, 8, S, S): waves across the picture, and the same down it."""
    size = like.shape[-1]
    angles = ((torch.arange(size, device=like.device) + 0.5) / size - 0.5) * torch.pi
    waves = torch.stack([angles, angles.cos(), (3 * angles).sin(), (3 * angles).cos()])[:, None].expand(-1, size, -1)
    return channels_last(torch.cat([waves, waves.mT])[None])
