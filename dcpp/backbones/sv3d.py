"""SV3D (Voleti et al., 2024): a video model that makes 21 frames of one turn, the last at the input's place."""

import math
from typing import Any

import torch
from accelerate import init_empty_weights
from diffusers import UNetSpatioTemporalConditionModel
from diffusers.models.resnet import SpatioTemporalResBlock
from numpy.random import Generator
from torch import Tensor, nn

from dcpp.backbones.base import Sources
from dcpp.backbones.checkpoint import Checkpoint, renamed
from dcpp.backbones.clip import Clip
from dcpp.backbones.latent import LatentBackbone
from dcpp.backbones.optics import Optics
from dcpp.backbones.schedule import karras_sigmas
from dcpp.backbones.unet import PREFIX, RENAMES, Block, BlockUNet, level_widths, sinusoid
from dcpp.backbones.vae import Vae
from dcpp.geometry.poses import Poses

FRAMES = 21
HEAD = 64  # channels; a UNet too narrow for four such heads has smaller ones
INPUT_NOISE = 1e-5  # that the network is told of; too little to be worth adding
NOISE_WIDTH, ANGLE_WIDTH = 256, 512
ENCODER = "conditioner.embedders.1.encoder."


class Sv3d(LatentBackbone):
    """The version ``p`` is ``posed``: it is told each frame's camera."""

    optics = Optics(576, fov=33.8, distance=2.25, ring=FRAMES, ring_start=1)
    steps = 18
    hint_sigma = 5.0

    def __init__(self, checkpoint: Checkpoint, posed: bool) -> None:
        widths = level_widths(checkpoint)
        with init_empty_weights():
            model: Any = UNetSpatioTemporalConditionModel(
                block_out_channels=widths,
                num_attention_heads=[width // min(HEAD, widths[0] // 4) for width in widths],
                projection_class_embeddings_input_dim=NOISE_WIDTH + 2 * ANGLE_WIDTH * posed,
            )
        clip = Clip(checkpoint, "conditioner.embedders.0.open_clip.model.", huge=True)
        super().__init__(checkpoint.fill(_video_unet(model), renamed(PREFIX, RENAMES)), Vae(checkpoint, ENCODER), clip)
        self.posed = posed
        self.camera_embedding = checkpoint.fill(model.add_embedding, renamed(f"{PREFIX}label_emb.0.", RENAMES))
        checkpoint.skip(rf"{ENCODER}(decoder|post_quant_conv)\..*")

    def vector(self, targets: Poses) -> Tensor:
        """(T, D) what each frame is told besides its timestep."""
        parts = [sinusoid(torch.full_like(targets.azimuth, INPUT_NOISE), NOISE_WIDTH)]
        if self.posed:
            rings = targets.azimuth.view(-1, FRAMES)
            turns = (rings - rings[:, -1:]).flatten() % math.tau
            parts += [sinusoid(angles, ANGLE_WIDTH) for angles in (math.pi / 2 - targets.elevation, turns)]
        return torch.cat(parts, dim=1)

    def velocity(self, x: Tensor, sigma: Tensor, main: Sources, targets: Poses, conditioned: bool = True) -> Tensor:
        """The network's output for ``x`` (T, C, s, s), which has unit variance."""
        joined, cameras = torch.cat([x, main.latents * conditioned], dim=1), self.camera_embedding(self.vector(targets))
        return self.unet(joined, sigma.log() / 4, main.tokens * conditioned, cameras)

    def denoise(self, noisy: Tensor, sigma: Tensor, main: Sources, targets: Poses, conditioned: bool = True) -> Tensor:
        each = sigma.view(-1, 1, 1, 1)
        spread = (1 + each**2).sqrt()
        x = noisy / spread
        return (x - each * self.velocity(x, sigma, main, targets, conditioned).float()) / spread

    def sigmas(self, steps: int) -> Tensor:
        return karras_sigmas(steps, 700.0, 0.002)

    def guidance_scale(self) -> Tensor:
        """Strongest from behind."""
        return 2.5 - 1.5 * torch.linspace(-1, 1, FRAMES).abs()

    def random_sigma(self, random: Generator) -> float:
        return float(random.lognormal(1.0, 1.6))

    def loss_weight(self, sigma: Tensor) -> Tensor:
        return 1 + sigma**-2


def _video_unet(model: nn.Module) -> BlockUNet:
    unet = BlockUNet(model)
    for part in unet.modules():
        if isinstance(part, Block):
            part.frames = FRAMES
        if isinstance(part, SpatioTemporalResBlock):
            for norm in (layer for layer in part.modules() if isinstance(layer, nn.GroupNorm)):
                norm.eps = 1e-5  # diffusers has 1e-6 in most
    return unet
