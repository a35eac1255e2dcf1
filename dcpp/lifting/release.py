"""The lifter of DreamComposer's released checkpoints, with the quirks that their weights were trained with."""

import math
import re
from typing import Any

import torch
from accelerate import init_empty_weights
from diffusers import UNet2DModel
from diffusers.models.attention_processor import Attention
from diffusers.models.embeddings import TimestepEmbedding
from torch import Tensor, nn

from dcpp.backbones.checkpoint import Checkpoint, renamed
from dcpp.backbones.unet import HEADS, RENAMES, BlockUNet, level_widths
from dcpp.geometry.camera import Camera
from dcpp.geometry.placement import beside
from dcpp.geometry.poses import Poses, angle_weights, relative_pose
from dcpp.geometry.rays import pixel_centres
from dcpp.lifting.planes import Pairs, PlaneLifter, Sampling, read_plane, render_rays
from dcpp.networks.layers import full_precision

PREFIX = "Lift3D.encoder."
CHANNELS = 32  # of each plane
FOV = math.degrees(2 * math.atan(0.5 / 1.1))
SOURCE_DISTANCE, RING_DISTANCE = 1.8, 2.0
SAMPLING = Sampling(1.6, 16, 16, pooled=True)
PAIRS_AT_ONCE = 16
OWN_RENAMES = (("time_embed", "view_embed"), ("group_norm", "norm"), (r"to_out\.0", "proj_out"), ("to_[qkv]", "qkv"))


class PoseUNet(BlockUNet):
    """The pose takes the timestep's place, with no sinusoid."""

    def embedded(self, timesteps: Tensor) -> Tensor:
        return self.time_embed(timesteps)


class ReleaseLifter(PlaneLifter):
    """With ``ring`` it is SyncDreamer's, which lifts to all its views at once, counted from the first source."""

    def __init__(self, checkpoint: Checkpoint, ring: bool) -> None:
        super().__init__()
        widths, self.ring = level_widths(checkpoint, PREFIX), ring
        with init_empty_weights():
            model: Any = UNet2DModel(
                in_channels=4,
                out_channels=3 * CHANNELS,
                block_out_channels=widths,
                down_block_types=("AttnDownBlock2D",) * 3 + ("DownBlock2D",),
                up_block_types=("UpBlock2D",) + ("AttnUpBlock2D",) * 3,
            )
            model.time_embedding = TimestepEmbedding(4, 4 * widths[0])
            self.decoder = nn.Sequential(nn.Linear(CHANNELS + 3, 64), nn.Softplus(), nn.Linear(64, 5))
        for attention in (part for part in model.modules() if isinstance(part, Attention)):
            attention.heads = HEADS
        self.unet = checkpoint.fill(PoseUNet(model), renamed(PREFIX, (*RENAMES, *OWN_RENAMES)), _cut)
        checkpoint.fill(self.decoder, renamed("Lift3D.render.decoder.net."))

    def forward(self, latents: Tensor, sources: Poses, targets: Poses, size: int) -> Tensor:
        """The authors' lifter has cameras of its own: only the angles of ``sources`` and ``targets`` count."""
        front = float(sources.azimuth[0]) if self.ring else 0.0
        sources = own_cameras(sources, SOURCE_DISTANCE, front)
        targets = own_cameras(targets, RING_DISTANCE if self.ring else SOURCE_DISTANCE, front)
        groups = [targets] if self.ring else [targets[index : index + 1] for index in range(len(targets))]
        return torch.cat(
            [self.rendered(self.planes(latents, sources, some), sources, some, size)[0] for some in groups]
        )

    def planes(self, latents: Tensor, sources: Poses, targets: Poses) -> Tensor:
        """(T x N, 96, s, s): every source's for the first target, then for the second, and so on."""
        poses = relative_pose(sources, targets[:, None]).flatten(0, 1).split(PAIRS_AT_ONCE)
        repeated = latents.repeat(len(targets), 1, 1, 1).split(PAIRS_AT_ONCE)
        return torch.cat([self.unet(some, pose, None) for some, pose in zip(repeated, poses, strict=True)])

    def rendered(self, planes: Tensor, sources: Poses, targets: Poses, size: int) -> tuple[Tensor, Tensor]:
        """The hints (T, 4, size, size), and the mean distance (T, 1, size, size) along their rays."""
        weights = angle_weights(sources, targets)
        if self.ring and len(sources) == 2:  # the release forces these on the front and back, where it expects the two
            weights = weights.clamp(0.01, 0.99)
        pairs = Pairs.of(weights.clamp_min(1e-12))
        own, (first, second, third) = sources[pairs.source], planes.float().chunk(3, dim=1)

        def decode(points: Tensor, rays: Tensor) -> tuple[Tensor, Tensor]:
            with full_precision(points):
                moved = (points[pairs.target] - own.position[:, None, None]) @ own.camera_to_world[:, None, :3, :3]
            # OpenCV's axes, about the camera: the object lies beyond the reach of the planes that run in depth.
            x, y, z = (moved * beside(moved, [1, -1, -1]) / (SAMPLING.side / 2)).unbind(-1)
            features = pairs.blend((read_plane(first, x, y) + read_plane(second, x, z) + read_plane(third, z, x)) / 3)
            directions = rays[:, :, None, [2, 0, 1]].expand_as(points)  # with Z up
            read = self.decoder(torch.cat([features, directions], dim=-1)).float()
            return read[..., 0], 1.002 * read[..., 1:].sigmoid() - 0.001

        values, opacity, distance = render_rays(decode, targets, pixel_centres(size, planes.device), SAMPLING)
        hints = 2 * (values + 1 - opacity) - 1
        return hints.mT.unflatten(2, (size, size)), distance.mT.unflatten(2, (size, size))


def own_cameras(poses: Poses, distance: float, front: float = 0.0) -> Poses:
    """The release's cameras at the same angles, with azimuths counted from ``front``."""
    angles = torch.stack([poses.azimuth - front, poses.elevation], dim=1).rad2deg().tolist()
    return Poses.of([Camera.orbit(azimuth, up, distance, FOV, 1) for azimuth, up in angles], poses.azimuth.device)


def _cut(name: str, stored: Tensor) -> Tensor:
    """The rows of the fused projection are grouped by head first."""
    part = re.search(r"to_([qkv])\.", name)
    return stored.unflatten(0, (HEADS, 3, -1))[:, "qkv".index(part[1])].flatten(0, 1) if part else stored
