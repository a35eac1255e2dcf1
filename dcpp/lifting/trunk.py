"""The first three stages of ResNet-18 (He et al., 2016), frozen: what ImageNet taught it about edges and parts."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from dcpp.geometry.placement import beside
from dcpp.networks.layers import IMAGENET_DEVIATION, IMAGENET_MEAN, conv

WIDTHS = (64, 128, 256)  # at a quarter, an eighth and a sixteenth of the picture's size


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.conv1, self.conv2 = conv(inputs, outputs, 3, outputs // inputs), conv(outputs, outputs)
        self.downsample = nn.Sequential(*([conv(inputs, outputs, 1, 2)] if inputs != outputs else []))

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu_(self.conv2(functional.relu_(self.conv1(x))).add_(self.downsample(x)))


class Trunk(nn.Module):
    """The convolutions of timm/resnet18.a1_in1k, each with the batch normalisation after it folded in."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = conv(3, WIDTHS[0], 7, 2)
        self.layer1, self.layer2, self.layer3 = (
            nn.Sequential(Block(inputs, outputs), Block(outputs, outputs))
            for inputs, outputs in zip((WIDTHS[0], *WIDTHS), WIDTHS, strict=False)
        )

    @torch.no_grad()
    def forward(self, rgb: Tensor) -> list[Tensor]:
        """The features of each stage, from sRGB (N, 3, S, S)."""
        mean, deviation = (beside(rgb, each).view(1, 3, 1, 1) for each in (IMAGENET_MEAN, IMAGENET_DEVIATION))
        x = functional.max_pool2d(functional.relu_(self.conv1((rgb - mean) / deviation)), 3, 2, 1)
        return [x := stage(x) for stage in (self.layer1, self.layer2, self.layer3)]
