"""The paper's injection: at every block of the frozen UNet, the output gains a term made from itself and the hint."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache, partial

import torch
from torch import Tensor, nn
from torch.nn import functional

from dcpp.backbones.base import Backbone
from dcpp.injection.attention import ViewAware, WindowCross
from dcpp.injection.base import Hints, Injection
from dcpp.networks.layers import channels_last, conv, quiet
from dcpp.networks.shape import InjectionShape

POSE = 6


class ConcatConv(nn.Module):
    """Conv([output, hint]), gated by the pose. It starts at zero."""

    def __init__(self, width: int, shape: InjectionShape) -> None:
        super().__init__()
        self.mix, self.gate = conv(width + shape.hint_width, shape.width), quiet(nn.Linear(POSE, shape.width))
        self.output = quiet(conv(shape.width, width, 1))

    def forward(self, output: Tensor, hint: Tensor, pose: Tensor) -> Tensor:
        mixed = functional.leaky_relu_(self.mix(torch.cat([output, hint.to(output.dtype)], dim=1)), 0.1)
        return self.output(mixed * (1 + self.gate(pose))[..., None, None])


class BlockInjection(Injection):
    """It starts as the identity."""

    def __init__(self, shape: InjectionShape, backbone: Backbone) -> None:
        super().__init__()
        self.shape, self.ring = shape, backbone.optics.ring or 1
        self.encoder = nn.Sequential(
            nn.PixelUnshuffle(shape.patch), conv((backbone.channels + 1) * shape.patch**2, shape.hint_width)
        )
        self.view_aware = ViewAware(shape.hint_width, POSE) if shape.view_aware else None
        self.terms = nn.ModuleList(
            WindowCross(width, shape, POSE, shifted=index % 2 == 1) if shape.window else ConcatConv(width, shape)
            for index, (_, width) in enumerate(backbone.blocks())
        )

    @contextmanager
    def attached(self, backbone: Backbone, hints: Hints, pose: Tensor, conditioned: bool = True) -> Iterator[None]:
        """The hint serves the unconditioned branch too, as in training, where it is never dropped."""
        encoded = channels_last(self.encoder(torch.cat([2 * hints.latents, hints.confidence], dim=1)))
        if self.view_aware is not None:
            encoded = self.view_aware(encoded, pose, self.ring)

        @cache
        def resized(side: int) -> Tensor:
            return encoded if side == encoded.shape[-1] else functional.adaptive_avg_pool2d(encoded, side)

        def add(term: nn.Module, block: nn.Module, arguments: object, output: Tensor) -> Tensor:
            return output + term(output, resized(output.shape[-1]), pose).to(output.dtype)

        with ExitStack() as hooks:
            for term, (block, _) in zip(self.terms, backbone.blocks(), strict=True):
                hooks.enter_context(block.register_forward_hook(partial(add, term)))
            yield
