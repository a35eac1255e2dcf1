"""Stable Diffusion's autoencoder, as every published checkpoint carries it."""

from typing import Any

import torch
from accelerate import init_empty_weights
from diffusers import AutoencoderKL
from torch import Tensor, nn

from dcpp.backbones.checkpoint import Checkpoint, Renames, renamed
from dcpp.networks.layers import full_precision

SCALE = 0.18215  # of a latent that is denoised; one that is a condition stays as it is
SHRINK = 8
PIXELS_AT_ONCE = 4 * 256**2
RENAMES: Renames = (
    (r"down_blocks\.", "down."),
    (r"up_blocks\.(\d)", lambda found: f"up.{3 - int(found[1])}"),
    (r"mid_block\.resnets\.(\d)", lambda found: f"mid.block_{int(found[1]) + 1}"),
    (r"mid_block\.attentions\.0", "mid.attn_1"),
    (r"resnets", "block"),
    (r"samplers\.0", "sample"),
    (r"conv_shortcut", "nin_shortcut"),
    (r"conv_norm_out", "norm_out"),
    (r"group_norm", "norm"),
    (r"to_out\.0", "proj_out"),
    (r"to_([qkv])", r"\1"),
)


class Vae(nn.Module):
    """It works in single precision, on a few pictures at a time."""

    def __init__(self, checkpoint: Checkpoint, encoder: str = "first_stage_model.") -> None:
        """An ``encoder`` that is stored apart from the decoder, as SV3D's is, has no convolution between the two."""
        super().__init__()
        decoder = "first_stage_model."
        widths = [checkpoint.width(f"{encoder}encoder.down.{level}.block.0.conv1.weight") for level in range(4)]
        with init_empty_weights():
            model: Any = AutoencoderKL(
                down_block_types=("DownEncoderBlock2D",) * 4,
                up_block_types=("UpDecoderBlock2D",) * 4,
                block_out_channels=widths,
                layers_per_block=2,
                use_post_quant_conv=encoder == decoder,
            )
        self.model = model
        checkpoint.fill(model, lambda name: renamed(decoder if "decoder" in name else encoder, RENAMES)(name))

    def encode(self, pictures: Tensor) -> Tensor:
        """The posterior's mean (N, 4, S/8, S/8), not scaled, of ``pictures`` (N, 3, S, S) from -1 to 1."""
        groups = pictures.float().split(_at_once(pictures.shape[-1]))
        with full_precision(pictures):
            return torch.cat([self.model.encode(some.contiguous()).latent_dist.mean for some in groups])

    def decode(self, latents: Tensor) -> Tensor:
        """Pictures (N, 3, S, S), not clamped, of ``latents`` that are not scaled."""
        groups = latents.float().split(_at_once(SHRINK * latents.shape[-1]))
        with full_precision(latents):
            return torch.cat([self.model.decode(some.contiguous()).sample for some in groups])


def _at_once(side: int) -> int:
    return max(1, PIXELS_AT_ONCE // side**2)
