"""SyncDreamer (Liu et al., 2024): Zero-1-to-3 on a ring of 16 views, which a shared volume keeps in step."""

import math

import torch
from accelerate import init_empty_weights
from torch import Tensor, nn
from torch.nn import functional

from dcpp.backbones.base import Sources
from dcpp.backbones.checkpoint import Checkpoint, renamed
from dcpp.backbones.frustums import RENAMES, TIME, WIDTHS, DepthAttention, Frustums
from dcpp.backbones.optics import Optics
from dcpp.backbones.unet import PREFIX, level_widths, sinusoid
from dcpp.backbones.zero123 import Zero123
from dcpp.geometry.poses import Poses, relative_pose

# The UNet's blocks that depth attention follows, from the middle one on: the level of their width, and of their size
ATTENDING = {
    0: (3, 3),
    4: (2, 2),
    5: (2, 2),
    6: (2, 1),
    7: (1, 1),
    8: (1, 1),
    9: (1, 0),
    10: (0, 0),
    11: (0, 0),
    12: (0, 0),
}


class SyncDreamer(Zero123):
    optics = Optics(fov=math.degrees(2 * math.atan(128 / 280)), ring=16, ring_elevation=30.0)
    steps = 24
    scale = 2.0
    suits_mps = False  # it samples and convolves volumes
    clip_prefix = "clip_image_encoder.model."

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__(checkpoint)
        widths, ring = level_widths(checkpoint), Poses.of(self.optics.targets(self.optics.camera(0, 0), []))
        with init_empty_weights():
            self.time = nn.Sequential(nn.Linear(TIME, TIME), nn.SiLU(), nn.Linear(TIME, TIME))
            self.frustums = Frustums(ring)
            self.attention = nn.ModuleDict(
                {str(block): DepthAttention(widths[wide], WIDTHS[size]) for block, (wide, size) in ATTENDING.items()}
            )
        checkpoint.fill(self.time, renamed("time_embed."))
        checkpoint.fill(self.frustums, renamed("spatial_volume.", RENAMES))
        for block, attention in self.attention.items():
            name = "middle_conditions" if block == "0" else f"output_conditions.{int(block) - 4}"
            checkpoint.fill(attention, renamed(f"{PREFIX}{name}."))
        checkpoint.skip("poses|Ks|azimuth")

    def place(self, device: torch.device | str) -> None:
        super().place(device)
        self.frustums.ring = self.frustums.ring.to(device)

    def pose(self, main: Poses, targets: Poses) -> Tensor:
        return functional.pad(relative_pose(main, targets)[:, :3], (0, 1))

    def noise(self, x: Tensor, timesteps: Tensor, main: Sources, targets: Poses, conditioned: bool = True) -> Tensor:
        if conditioned:
            frustums = self.frustums(x, self.time(sinusoid(timesteps, TIME)), self.pose(main.poses, targets))
        else:  # attention to zeros still adds something, and the same however deep they are
            sides = (x.shape[-1] >> level for level in range(len(WIDTHS)))
            frustums = [x.new_zeros(len(x), width, 1, side, side) for width, side in zip(WIDTHS, sides, strict=True)]

        def attended(block: int, output: Tensor) -> Tensor:
            return self.attention[str(block)](output, frustums[ATTENDING[block][1]]) if block in ATTENDING else output

        latents, context = self.conditions(main, targets, conditioned)
        return self.unet(torch.cat([x, latents], dim=1), timesteps, context, after=attended)
