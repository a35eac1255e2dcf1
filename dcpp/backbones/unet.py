"""Stable Diffusion's UNet and its relatives: diffusers' layers, in the blocks that the published files number.

Hints, control residuals and depth attention all enter between those blocks, which diffusers' own forward pass hides.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import zip_longest
from typing import Any

import torch
from accelerate import init_empty_weights
from diffusers import UNet2DConditionModel
from diffusers.models.embeddings import get_timestep_embedding
from diffusers.models.resnet import ResnetBlock2D, SpatioTemporalResBlock
from diffusers.models.transformers.transformer_2d import Transformer2DModel
from diffusers.models.transformers.transformer_temporal import TransformerSpatioTemporalModel
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint as recomputed

from dcpp.backbones.checkpoint import Checkpoint, Renames, renamed

PREFIX = "model.diffusion_model."
HEADS = 8
CONTEXT = 768
RENAMES: Renames = (
    (r"spatial_res_block\.", ""),
    (r"temporal_res_block", "time_stack"),
    (r"linear_(\d)", lambda found: str(2 * int(found[1]) - 2)),
    (r"(?<!transformer_blocks\.0)\.norm1\.", ".in_layers.0."),
    (r"(?<!transformer_blocks\.0)\.norm2\.", ".out_layers.0."),
    (r"\.conv1\.", ".in_layers.2."),
    (r"\.conv2\.", ".out_layers.3."),
    (r"time_emb_proj", "emb_layers.1"),
    (r"conv_shortcut", "skip_connection"),
    (r"(input_blocks\.\d+\.0)\.conv\.", r"\1.op."),
    (r"temporal_transformer_blocks", "time_stack"),
)
# From a UNet's input, timesteps and context to what is added to each skip connection and to the middle block's output
Control = Callable[[Tensor, Tensor, Tensor], list[Tensor]]


def sinusoid(values: Tensor, width: int) -> Tensor:
    """(T, width) of ``values`` (T,), the cosines first."""
    return get_timestep_embedding(values, width, flip_sin_to_cos=True, downscale_freq_shift=0)


class Block(nn.ModuleList):
    """A residual layer, with its attention and its change of size. Training recomputes its inside, to save memory."""

    frames = 1  # of a video

    def forward(self, x: Tensor, embedding: Tensor, context: Tensor | None) -> Tensor:
        if torch.is_grad_enabled():
            return recomputed(self._through, x, embedding, context, use_reentrant=False, preserve_rng_state=False)
        return self._through(x, embedding, context)

    def _through(self, x: Tensor, embedding: Tensor, context: Tensor | None) -> Tensor:
        stills = x.new_zeros(len(x) // self.frames, self.frames)
        for layer in self:
            match layer:
                case ResnetBlock2D():
                    x = layer(x, embedding)
                case SpatioTemporalResBlock():
                    x = layer(x, embedding, stills)
                case Transformer2DModel():
                    x = layer(x, context, return_dict=False)[0]
                case TransformerSpatioTemporalModel():
                    x = layer(x, context, stills, return_dict=False)[0]
                case _:
                    x = layer(x)
        return x


class Encoder(nn.Module):
    """The way down and the middle of a diffusers ``model``."""

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.width, self.time_embed = model.conv_in.out_channels, model.time_embedding
        self.input_blocks = nn.ModuleList([Block([model.conv_in])])
        for level in model.down_blocks:
            self.input_blocks.extend([*_blocks(level), *([Block(level.downsamplers)] if level.downsamplers else [])])
        first, second = model.mid_block.resnets
        self.middle_block = Block([first, *model.mid_block.attentions, second])

    def embedded(self, timesteps: Tensor) -> Tensor:
        return self.time_embed(sinusoid(timesteps, self.width))

    def descend(self, first: Tensor, embedding: Tensor, context: Tensor | None) -> list[Tensor]:
        """The output of every block, given the ``first`` one's."""
        outputs = [first]
        for block in (*self.input_blocks[1:], self.middle_block):
            outputs.append(block(outputs[-1], embedding, context))
        return outputs


class BlockUNet(Encoder):
    def __init__(self, model: Any) -> None:
        super().__init__(model)
        self.control: Control | None = None
        self.output_blocks = nn.ModuleList()
        for level in model.up_blocks:
            self.output_blocks.extend(_blocks(level))
            self.output_blocks[-1].extend(level.upsamplers or [])  # type: ignore[operator]
        self.out = nn.Sequential(model.conv_norm_out, nn.SiLU(), model.conv_out)

    def forward(
        self,
        x: Tensor,
        timesteps: Tensor,
        context: Tensor | None,
        added: Tensor | float = 0.0,
        after: Callable[[int, Tensor], Tensor] = lambda number, x: x,
    ) -> Tensor:
        """For ``x`` (T, C, s, s) and ``context`` (T, L, D). ``added`` joins the timesteps' embedding.

        ``after`` may change the output of the middle block, number 0, and of each block on the way up.
        """
        embedding = self.embedded(timesteps) + added
        skips = self.descend(self.input_blocks[0](x, embedding, context), embedding, context)
        if self.control is not None:
            assert context is not None
            skips = [skip + more for skip, more in zip(skips, self.control(x, timesteps, context), strict=True)]
        x = after(0, skips.pop())
        for number, block in enumerate(self.output_blocks, start=1):
            x = after(number, block(torch.cat([x, skips.pop()], dim=1), embedding, context))
        return self.out(x)

    def blocks(self) -> list[tuple[nn.Module, int]]:
        """Those that begin with a residual layer, from first to last, each with its width."""
        firsts = [(block, block[0]) for block in self.modules() if isinstance(block, Block)]
        layers = [(block, getattr(first, "spatial_res_block", first)) for block, first in firsts]
        return [(block, layer.out_channels) for block, layer in layers if isinstance(layer, ResnetBlock2D)]


def level_widths(checkpoint: Checkpoint, prefix: str = PREFIX) -> list[int]:
    return [checkpoint.width(f"{prefix}input_blocks.{1 + 3 * level}.0.in_layers.2.weight") for level in range(4)]


def stable_settings(checkpoint: Checkpoint) -> dict[str, Any]:
    """Where Stable Diffusion 1 differs from diffusers' defaults, which call the number of heads their size."""
    return {"block_out_channels": level_widths(checkpoint), "cross_attention_dim": CONTEXT, "attention_head_dim": HEADS}


def stable_unet(checkpoint: Checkpoint, inputs: int = 8, outputs: int = 4) -> BlockUNet:
    """Stable Diffusion 1's UNet with so many channels. It has the averaged weights, if the file holds those."""
    with init_empty_weights():
        model = UNet2DConditionModel(in_channels=inputs, out_channels=outputs, **stable_settings(checkpoint))
    unet, ordinary = BlockUNet(model), renamed(PREFIX, RENAMES)
    if not checkpoint.has("model_ema.diffusion_model"):
        return checkpoint.fill(unet, ordinary)
    checkpoint.skipped |= {"model_ema.decay", "model_ema.num_updates", *map(ordinary, unet.state_dict())}
    return checkpoint.fill(unet, lambda name: "model_ema." + ordinary(name).removeprefix("model.").replace(".", ""))


def _blocks(level: Any) -> Iterator[Block]:
    for layers in zip_longest(level.resnets, getattr(level, "attentions", [])):
        yield Block(layer for layer in layers if layer is not None)
