"""The paper's lifter: each input becomes three planes in its own camera's frame, made for one target."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from dcpp.geometry.camera import project
from dcpp.geometry.poses import Poses, angle_weights, pose_with_lens
from dcpp.geometry.volume import Draws
from dcpp.lifting.planes import Pairs, PlaneLifter, Sampling, read_plane, render_pictures, render_rays
from dcpp.networks.layers import conv, full_precision, quiet
from dcpp.networks.shape import TriplaneShape
from dcpp.networks.unet import Head, UNet

CUBE = 1.1  # the side of the space that is rendered; the object's longest is 1
DEPTH = 0.8  # how far the planes reach before and behind the origin
LEAST_WEIGHT = 0.06  # of a target's greatest: a source that counts less is not lifted for it
DENSITY_GAIN = 16.0
TARGETS_AT_ONCE = 4


class TriplaneLifter(PlaneLifter):
    """A point's x and y are its place in the source's picture, so that the xy plane lies on it whatever the lens.

    The planes that run in depth scale the xy plane's features. A sum could not place a pixel at a depth of its own.
    """

    def __init__(self, shape: TriplaneShape, channels: int) -> None:
        super().__init__()
        self.shape, self.sampling = shape, Sampling(CUBE, shape.coarse, shape.fine)
        self.unet = UNet(shape.unet, channels, 6, cross=True)
        self.facing, self.direct = Head(shape.unet, shape.channels, 1), conv(channels, shape.channels, 1)
        self.receding = quiet(conv(shape.unet.widths[0], 2 * shape.channels, 1))
        self.waves = nn.Parameter(torch.linspace(-8, 8, shape.channels).round())
        self.decoder = nn.Sequential(
            nn.Linear(shape.channels, shape.decoder), nn.ReLU(True), nn.Linear(shape.decoder, 1 + channels)
        )
        self.background = nn.Parameter(torch.zeros(channels))

    def forward(self, latents: Tensor, sources: Poses, targets: Poses, size: int) -> Tensor:
        groups = (targets[start : start + TARGETS_AT_ONCE] for start in range(0, len(targets), TARGETS_AT_ONCE))
        return torch.cat([render_pictures(self.lifted(latents, sources, some), size, latents) for some in groups])

    def lifted(
        self, latents: Tensor, sources: Poses, targets: Poses, usable: Tensor | None = None, draws: Draws | None = None
    ) -> Callable[[Tensor], Tensor]:
        """What renders the targets: from pixels (T, R, 2) or (R, 2) to latents (T, R, C).

        ``usable`` (T, N) says which sources show each target's object, if not all do.
        """
        weights = (angle_weights(sources, targets) + 1e-6) * (1 if usable is None else usable)
        weights = weights * (weights >= LEAST_WEIGHT * weights.amax(dim=1, keepdim=True))
        pairs = Pairs.of(weights / weights.sum(dim=1, keepdim=True))
        own, latents = sources[pairs.source], latents[pairs.source]
        pose = pose_with_lens(own, targets[pairs.target] if self.shape.target_aware else own)
        features = self.unet(2 * latents, 2 * pose)
        xy = self.facing(features) + self.direct(2 * latents)
        depth = torch.linspace(-1, 1, features.shape[-1], device=xy.device) * self.waves[:, None] * (torch.pi / 4)
        xz, yz = self.receding(features).float().chunk(2, dim=1)
        xz = xz + torch.where(self.waves[:, None] > 0, depth.sin(), depth.cos())[..., None]

        def decode(points: Tensor, rays: Tensor) -> tuple[Tensor, Tensor]:
            with full_precision(points):
                pixels, depths = project(own.world_to_pixel, points[pairs.target].flatten(1, 2))
            x, y = (2 * pixels - 1).unflatten(1, points.shape[1:3]).unbind(-1)
            z = (depths - own.distance[:, None]).view_as(x) / DEPTH
            read = self.decoder(pairs.blend(read_plane(xy, x, y) * (read_plane(xz, x, z) + read_plane(yz, z, y))))
            return DENSITY_GAIN * read[..., 0], read[..., 1:]

        def render(pixels: Tensor) -> Tensor:
            values, opacity, _ = render_rays(decode, targets, pixels, self.sampling, draws)
            return values + (1 - opacity) * self.background

        return render
