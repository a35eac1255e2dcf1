"""The built-in scene model: a small UNet that denoises pixels, and corrects a reprojection if it is given one."""

import math

import torch
from torch import Tensor, nn

from dcpp.backbones.scene import TIMESTEPS, Prompt, SceneBackbone
from dcpp.geometry.camera import project, unproject
from dcpp.geometry.poses import Poses, relative_pose
from dcpp.geometry.rays import pixel_centres
from dcpp.networks.layers import full_precision
from dcpp.networks.pixels import PixelDenoiser, background, pixel_loss_weight
from dcpp.networks.shape import UNetShape
from dcpp.scenes.reprojection import ALPHA, COLOUR, PLANES

SIZE = 64
CODE = 3  # channels of an instance mask
MIDDLE_SIGMA = 6.0  # pixels repeat one another, so it takes more noise to hide a layout than in a latent
SIGMA_RANGE = (0.1, 160.0)


class BuiltinScenes(SceneBackbone):
    """Its latent is the picture itself, shifted so that the white and empty background is 0."""

    size = latent_size = SIZE
    steps = 1
    views_at_once = 32

    def __init__(self, shape: UNetShape) -> None:
        super().__init__()
        self.shape, self.network = shape, PixelDenoiser(shape, 4, (4 + 3 + CODE) + (PLANES + CODE), 9, extra=CODE)

    def embed(self, prompt: Prompt) -> list[Tensor]:
        sources, targets, planes = prompt.sources, prompt.targets, prompt.sketches
        latents, codes = self.encode(prompt.pictures, prompt.instances, prompt.counts)
        structure = torch.cat([_places(prompt.depths, sources, targets), codes], dim=1) * self.structure
        alpha, rest = planes[:, ALPHA, None], planes[:, ALPHA + 1 :]
        sketch = 2 * torch.cat([planes[:, COLOUR] - alpha, alpha], dim=1)
        sketch_codes = _coded(prompt.sketch_instances, prompt.counts)
        pose = [*relative_pose(sources, targets)[:, :3].T, 4 * (targets.distance / sources.distance).log()]
        pose += [2 * sources.elevation, 2 * targets.elevation, _spread(sources), _spread(targets)]
        pose += [(alpha.amax(dim=(1, 2, 3)) > 0).float()]
        given = torch.cat([latents, structure, sketch, 2 * rest, sketch_codes], dim=1)
        return [given, 2 * torch.stack(pose, dim=1), torch.cat([sketch, sketch_codes], dim=1)]

    def denoise(self, noisy: Tensor, sigma: Tensor, conditions: list[Tensor]) -> tuple[Tensor, Tensor]:
        given, pose, sketch = conditions
        output = sketch + self.network(noisy - sketch[:, :4], sigma, given, pose)
        return output[:, :4], output[:, 4:]

    def encode(self, pictures: Tensor, instances: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
        return pictures - background(pictures), _coded(instances, counts)

    def decode(self, latents: Tensor, masks: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
        likeness = torch.einsum("nchw,nkc->nkhw", masks, _codes(counts)[:, 1:])
        absent = torch.arange(likeness.shape[1], device=counts.device) >= counts[:, None]
        instances = likeness.masked_fill(absent[..., None, None], -math.inf).argmax(dim=1) + 1
        return (latents + background(latents)).clamp(-1, 1), instances

    def sigma_at(self, timesteps: Tensor) -> Tensor:
        """The cosine schedule, shifted towards noise (Hoogeboom et al., 2023)."""
        return (MIDDLE_SIGMA * ((timesteps + 0.5) * (math.pi / 2 / TIMESTEPS)).tan()).clamp(*SIGMA_RANGE)

    def sigmas(self, steps: int) -> Tensor:
        timesteps = torch.linspace(TIMESTEPS - 1, 0, steps + 1)[:-1]
        return torch.cat([self.sigma_at(timesteps).unique_consecutive(), torch.zeros(1)])

    def loss_weight(self, sigma: Tensor) -> Tensor:
        return pixel_loss_weight(sigma)

    def denoiser(self) -> nn.Module:
        return self.network


def _spread(poses: Poses) -> Tensor:
    """(N,) the tangent of half the angle that each picture spans."""
    return poses.pixel_to_world[:, :, 0].norm(dim=1) / 2


def _places(depths: Tensor, sources: Poses, targets: Poses) -> Tensor:
    """(N, 3, S, S) the depth map as points: each pixel's column, row and depth for the target, with the origin at 0."""
    with full_precision(depths):
        rays = unproject(sources.pixel_to_world, pixel_centres(depths.shape[-1], depths.device))
        pixels, ahead = project(targets.world_to_pixel, sources.position[:, None] + depths.flatten(1)[..., None] * rays)
    behind = (ahead / targets.distance[:, None] - 1) / (2 * _spread(targets)[:, None])
    places = 6 * torch.cat([pixels - 0.5, behind[..., None]], dim=-1).clamp(-1, 1)
    return places.mT.unflatten(2, depths.shape[1:]) * (depths > 0)[:, None]


def _codes(counts: Tensor) -> Tensor:
    """(N, most + 1, CODE): 0 for the background, and points spread over a sphere for each scene's objects.

    With one number per object, as in the paper, a blur between objects 1 and 3 would read as object 2.
    """
    index = torch.arange(int(counts.max()) + 1, device=counts.device)
    height, turn = (1 - (2 * index - 1) / counts[:, None]).clamp(-1, 1), index * math.pi * (3 - 5**0.5)
    radius = (1 - height**2).sqrt()
    return 2 * torch.stack([radius * turn.cos(), radius * turn.sin(), height], dim=-1) * (index > 0)[:, None]


def _coded(instances: Tensor, counts: Tensor) -> Tensor:
    """(N, CODE, S, S). Objects that the input does not show take the last one's code."""
    rows = torch.arange(len(counts), device=counts.device).view(-1, 1, 1)
    return _codes(counts)[rows, torch.minimum(instances, counts.view(-1, 1, 1))].permute(0, 3, 1, 2)
