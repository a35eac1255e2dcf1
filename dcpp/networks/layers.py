"""Building blocks of the networks."""

import torch
from torch import Tensor, nn
from torch.nn import functional

IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2)


def quiet(layer: nn.Conv2d | nn.Linear) -> nn.Module:
    """The layer, starting at zero."""
    for parameter in layer.parameters():
        nn.init.zeros_(parameter)
    return layer


def group_norm(width: int) -> nn.GroupNorm:
    return nn.GroupNorm(width // 16, width)


def channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last)


def squash(values: Tensor) -> Tensor:
    """Linear near 0 and bounded by 1, with a long tail."""
    return values / (1 + values.abs())


def full_precision(like: Tensor) -> torch.autocast:
    """A context for geometry, which half precision would spoil."""
    return torch.autocast(like.device.type, enabled=False)


class Residual(nn.Module):
    def __init__(self, width: int, normalised: bool = True) -> None:
        super().__init__()
        self.norm = group_norm(width) if normalised else nn.Identity()
        self.first, self.second = conv(width, width), quiet(conv(width, width))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.second(functional.leaky_relu_(self.first(self.norm(x)), 0.1))


class Attention(nn.Module):
    """Self-attention among the pixels of each picture."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = width // 32 if width % 32 == 0 else 1
        self.norm = nn.LayerNorm(width)
        self.inputs, self.output = nn.Linear(width, 3 * width), quiet(nn.Linear(width, width))

    def forward(self, x: Tensor) -> Tensor:
        tokens = x.permute(0, 2, 3, 1)
        query, key, value = self.inputs(self.norm(tokens)).flatten(1, 2).unflatten(2, (3, self.heads, -1)).unbind(2)
        mixed = functional.scaled_dot_product_attention(*(part.transpose(1, 2) for part in (query, key, value)))
        return x + self.output(mixed.transpose(1, 2).reshape(tokens.shape)).permute(0, 3, 1, 2)
