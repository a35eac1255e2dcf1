"""Zero-1-to-3 (Liu et al., 2023) and its later versions: one new view from one picture and the change of pose."""

import torch
from accelerate import init_empty_weights
from torch import Tensor, nn

from dcpp.backbones.base import Sources
from dcpp.backbones.checkpoint import Checkpoint, renamed
from dcpp.backbones.clip import Clip
from dcpp.backbones.latent import NoisePredictor
from dcpp.backbones.optics import Optics
from dcpp.backbones.schedule import BUFFERS
from dcpp.backbones.unet import CONTEXT, stable_unet
from dcpp.backbones.vae import Vae
from dcpp.geometry.poses import Poses, relative_pose


class Zero123(NoisePredictor):
    optics = Optics()
    steps = 20
    scale = 3.0
    suits_mps = True
    clip_prefix = "cond_stage_model.model."

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(stable_unet(checkpoint), Vae(checkpoint), Clip(checkpoint, self.clip_prefix))
        with init_empty_weights():
            self.projection = nn.Linear(CONTEXT + 4, CONTEXT)
        checkpoint.fill(self.projection, renamed("cc_projection."))
        checkpoint.skip(BUFFERS)

    def pose(self, main: Poses, targets: Poses) -> Tensor:
        """(T, 4) as the network is told it."""
        return relative_pose(main, targets)

    def conditions(self, main: Sources, targets: Poses, conditioned: bool = True) -> tuple[Tensor, Tensor]:
        """The latent (T, 4, s, s) that goes in beside the noisy one, and the context (T, 1, D)."""
        context = self.projection(torch.cat([main.tokens, self.pose(main.poses, targets)[:, None]], dim=-1))
        return main.latents * conditioned, context * conditioned

    def noise(self, x: Tensor, timesteps: Tensor, main: Sources, targets: Poses, conditioned: bool = True) -> Tensor:
        latents, context = self.conditions(main, targets, conditioned)
        return self.unet(torch.cat([x, latents], dim=1), timesteps, context)

    def guidance_scale(self) -> float:
        return self.scale


class StableZero123(Zero123):
    """It is told the input's polar angle in place of the change of distance. Its lens is threestudio's for it."""

    optics = Optics(fov=20.0, distance=3.8)

    def pose(self, main: Poses, targets: Poses) -> Tensor:
        return torch.cat([relative_pose(main, targets)[:, :3], torch.pi / 2 - main.elevation[:, None]], dim=1)
