"""What SyncDreamer adds to Zero-1-to-3: a volume made of all noisy views, and attention along each view's rays."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from dcpp.backbones.checkpoint import Renames
from dcpp.geometry.camera import project, unproject
from dcpp.geometry.poses import Poses
from dcpp.geometry.rays import pixel_centres
from dcpp.networks.layers import conv, full_precision

TIME, POSE, VIEW = 256, 4, 16  # the widths of the timestep's embedding, the pose, and an encoded view
WIDTHS = (64, 128, 256, 512)
GROUPS, HEADS = 8, 4
DEPTHS = 48  # samples on a ray
HALF_SIDE, HALF_DEPTH = 0.5, 0.86603  # of the volume, and of a frustum
# A 3D UNet's layers as the file names them: level by level on the way down, and then those on the way up
VOLUME_LAYERS = "conv0", "conv1 conv2_0 conv2_1", "conv3 conv4_0 conv4_1", "conv5 conv6_0 conv6_1", "conv7 conv8 conv9"
FRUSTUM_LAYERS = "", "conv1 conv2", "conv3 conv4", "conv5 conv6", "up0 up1 up2"
RENAMES: Renames = (
    (r"views\.first", "target_encoder.init_conv"),
    (r"views\.last", "target_encoder.final_out"),
    (r"views\.blocks\.(\d)\.(time|view)", r"target_encoder.out_conv\1.\2_embed"),
    (r"views\.blocks\.", "target_encoder.out_conv"),
    (r"^volume\.first", "volume.init_conv"),
    (r"^frustum\.first", "frustum.conv0"),
    (r"^volume", "spatial_volume_feats"),
    (r"^frustum", "frustum_volume_feats"),
    (r"\.down\.\d\.(\w+)\.norm", r".\1.bn"),
    (r"\.(down\.\d|up)\.", "."),
    (r"\.(t|v)(ime|iew)\.", r".\1_conv."),
)


def _normed(width: int, layer: nn.Module, activation: type[nn.Module] = nn.SiLU) -> list[nn.Module]:
    return [nn.GroupNorm(GROUPS, width), activation(), layer]


class ViewBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.time, self.view = nn.Linear(TIME, VIEW), nn.Linear(POSE, VIEW)
        self.conv = nn.Sequential(*_normed(VIEW, conv(VIEW, VIEW)), *_normed(VIEW, conv(VIEW, VIEW)))

    def forward(self, x: Tensor, time: Tensor, pose: Tensor) -> Tensor:
        return x + self.conv(x + (self.time(time) + self.view(pose))[..., None, None])


class ViewEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first, self.blocks = conv(4, VIEW), nn.ModuleList(ViewBlock() for _ in range(3))
        self.last = nn.Sequential(*_normed(VIEW, conv(VIEW, VIEW)))

    def forward(self, noisy: Tensor, time: Tensor, pose: Tensor) -> Tensor:
        x = self.first(noisy)
        for block in self.blocks:
            x = block(x, time, pose)
        return self.last(x)


class VolumeLayer(nn.Module):
    """It halves the size if it widens, and doubles it if it narrows."""

    def __init__(self, inputs: int, outputs: int, posed: bool) -> None:
        super().__init__()
        self.time, self.view = nn.Linear(TIME, inputs), nn.Linear(POSE, inputs) if posed else None
        self.norm = nn.GroupNorm(GROUPS, inputs)
        self.conv = (
            nn.Conv3d(inputs, outputs, 3, outputs // inputs, 1)
            if outputs >= inputs
            else nn.ConvTranspose3d(inputs, outputs, 3, 2, 1, output_padding=1)
        )

    def forward(self, x: Tensor, time: Tensor, pose: Tensor | None) -> Tensor:
        shift = self.time(time) + (self.view(pose) if self.view else 0)
        return self.conv(functional.silu(self.norm(x + shift[..., None, None, None])))


class VolumeUNet(nn.Module):
    def __init__(self, inputs: int, names: tuple[str, ...], posed: bool) -> None:
        super().__init__()
        self.first, self.down = nn.Conv3d(inputs, WIDTHS[0], 3, padding=1), nn.ModuleList()
        for level, (before, width) in zip(names, pairwise((WIDTHS[0], *WIDTHS)), strict=False):
            layers = {name: VolumeLayer(width if at else before, width, posed) for at, name in enumerate(level.split())}
            self.down.append(nn.ModuleDict(layers))
        ups = zip(names[-1].split(), pairwise(reversed(WIDTHS)), strict=True)
        self.up = nn.ModuleDict({name: VolumeLayer(*widths, posed) for name, widths in ups})

    def forward(self, x: Tensor, time: Tensor, pose: Tensor | None = None) -> list[Tensor]:
        """The features of every level, the finest first."""
        x, skips = self.first(x), []
        for level in self.down:
            for layer in level.children():
                x = layer(x, time, pose)
            skips.append(x)
        levels = [skips.pop()]
        for layer in self.up.values():
            levels.insert(0, skips.pop() + layer(levels[0], time, pose))
        return levels


class Frustums(nn.Module):
    """The authors' pixel centres are whole numbers, and their volume's axes z, y, x are dcpp's y, x, z.

    The volume has as many cells each way as a latent has pixels.
    """

    def __init__(self, ring: Poses) -> None:
        super().__init__()
        self.ring, self.views = ring, ViewEncoder()
        self.volume = VolumeUNet(VIEW * len(ring), VOLUME_LAYERS, posed=False)
        self.frustum = VolumeUNet(WIDTHS[0], FRUSTUM_LAYERS, posed=True)

    def forward(self, noisy: Tensor, time: Tensor, pose: Tensor) -> list[Tensor]:
        """Per level, (T, width, depth, h, w) along the rays of ``noisy`` (T, 4, s, s), which are whole rings."""
        volumes = self.volume(self._gathered(self.views(noisy, time, pose)), time[:: len(self.ring)])[0]
        return self.frustum(self._along_rays(volumes), time, pose)

    def _gathered(self, views: Tensor) -> Tensor:
        """(rings, ring x C, s, s, s): what every view of ``views`` (T, C, s, s) shows at each cell."""
        size, rings = views.shape[-1], len(views) // len(self.ring)
        with full_precision(views):
            steps = torch.linspace(-HALF_SIDE, HALF_SIDE, size, device=views.device)
            cells = torch.cartesian_prod(steps, steps, steps)[:, [1, 0, 2]]
            places = project(self.ring.world_to_pixel.to(views.device), cells)[0] * (2 * size / (size - 1)) - 1
            read = functional.grid_sample(views.float(), places.repeat(rings, 1, 1)[:, None], align_corners=True)
        return read.view(rings, -1, size, size, size)

    def _along_rays(self, volumes: Tensor) -> Tensor:
        """(T, C, depth, s, s) of ``volumes`` (rings, C, s, s, s)."""
        size, ring = volumes.shape[-1], self.ring.to(volumes.device)
        with full_precision(volumes):
            rays = unproject(ring.pixel_to_world, pixel_centres(size, volumes.device) - 0.5 / size)
            depths = ring.distance[0] + torch.linspace(-HALF_DEPTH, HALF_DEPTH, DEPTHS, device=volumes.device)
            points = ring.position[:, None, None] + depths[:, None, None] * rays[:, None]  # (ring, depth, s², 3)
            places = (points[..., [2, 0, 1]] / HALF_SIDE).expand(len(volumes), -1, -1, -1, -1)
            read = functional.grid_sample(volumes.float(), places, align_corners=True)
        return read.transpose(1, 2).flatten(0, 1).unflatten(-1, (size, size))


class DepthAttention(nn.Module):
    """Each pixel of a block's output, ``width`` wide, attends to the features along its own ray."""

    def __init__(self, width: int, features: int) -> None:
        super().__init__()
        inner = 2 * features
        self.proj_in = nn.Sequential(conv(width, inner, 1), nn.GroupNorm(GROUPS, inner), nn.SiLU())
        self.proj_context = nn.Sequential(
            nn.Conv3d(features, features, 1, bias=False), nn.GroupNorm(GROUPS, features), nn.ReLU(True)
        )
        inputs = {"to_q": inner, "to_k": features, "to_v": features, "to_out": inner}
        self.depth_attn = nn.ModuleDict({name: nn.Linear(each, inner, bias=False) for name, each in inputs.items()})
        first, second = (nn.Conv2d(inner, outputs, 3, padding=1, bias=False) for outputs in (inner, width))
        self.proj_out = nn.Sequential(*_normed(inner, first, nn.ReLU), *_normed(inner, second, nn.ReLU))

    def forward(self, x: Tensor, frustum: Tensor) -> Tensor:
        """Keys and values are linear in the features, so their weights act once a ray and not once a sample."""
        to_q, to_k, to_v, to_out = self.depth_attn.values()
        along = self.proj_context(frustum).permute(0, 3, 4, 2, 1).contiguous()  # (T, h, w, depth, C)
        query = to_q(self.proj_in(x).permute(0, 2, 3, 1)).unflatten(-1, (HEADS, -1))
        keys, values = (layer.get_parameter("weight").unflatten(0, (HEADS, -1)) for layer in (to_k, to_v))
        asked = torch.einsum("thwnd,ndc->thwnc", query * query.shape[-1] ** -0.5, keys)
        mixed = torch.einsum("thwnc,ndc->thwnd", (asked @ along.mT).softmax(dim=-1) @ along, values)
        return x + self.proj_out(to_out(mixed.flatten(-2)).permute(0, 3, 1, 2).contiguous())
