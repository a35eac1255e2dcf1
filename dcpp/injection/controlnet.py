"""The injection of DreamComposer's released checkpoints: a ControlNet (Zhang et al., 2023) on the hint's latent."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from accelerate import init_empty_weights
from diffusers import ControlNetModel
from torch import Tensor, nn

from dcpp.backbones.base import Backbone
from dcpp.backbones.checkpoint import Checkpoint, renamed
from dcpp.backbones.latent import LatentBackbone
from dcpp.backbones.unet import RENAMES, Encoder, stable_settings
from dcpp.injection.base import Hints, Injection

OWN_RENAMES = ((r"^encoder\.", ""), (r"^outputs\.12", "middle_block_out.0"), (r"^outputs\.(\d+)", r"zero_convs.\1.0"))


class ControlNet(Injection):
    """With ``drops_hint``, the unconditioned branch has zeros for a hint. The ControlNet still runs on them."""

    def __init__(self, checkpoint: Checkpoint, prefix: str, drops_hint: bool) -> None:
        super().__init__()
        with init_empty_weights():
            model: Any = ControlNetModel(in_channels=8, conditioning_channels=4, **stable_settings(checkpoint))
        self.drops_hint, self.encoder, stem = drops_hint, Encoder(model), model.controlnet_cond_embedding
        self.input_hint_block = nn.Sequential(stem.conv_in)
        for layer in (*stem.blocks, stem.conv_out):
            layer.stride = (1, 1)  # the hint has the latent's size already
            self.input_hint_block.extend(nn.Sequential(nn.SiLU(), layer))
        self.outputs = nn.ModuleList([*model.controlnet_down_blocks, model.controlnet_mid_block])
        checkpoint.fill(self, renamed(prefix, (*OWN_RENAMES, *RENAMES)))

    def forward(self, hints: Tensor, x: Tensor, timesteps: Tensor, context: Tensor) -> list[Tensor]:
        """What is added to the twelve skip connections and to the middle block's output, for the UNet's own inputs."""
        embedding = self.encoder.embedded(timesteps)
        first = self.encoder.input_blocks[0](x, embedding, context) + self.input_hint_block(hints)
        features = self.encoder.descend(first, embedding, context)
        return [output(each) for output, each in zip(self.outputs, features, strict=True)]

    @contextmanager
    def attached(self, backbone: Backbone, hints: Hints, pose: Tensor, conditioned: bool = True) -> Iterator[None]:
        assert isinstance(backbone, LatentBackbone)
        backbone.unet.control = partial(self, hints.latents * (conditioned or not self.drops_hint))
        try:
            yield
        finally:
            backbone.unet.control = None
