"""The built-in backbone: a small UNet that denoises pixels, given one picture and the change of pose."""

from numpy.random import Generator
from torch import Tensor, nn

from dcpp.backbones.base import Backbone, Sources
from dcpp.backbones.optics import Optics
from dcpp.geometry.poses import Poses, pose_with_lens
from dcpp.networks.pixels import PixelDenoiser, background, pixel_loss_weight, pixel_sigmas, random_pixel_sigma
from dcpp.networks.shape import UNetShape

SIZE = 64


class Builtin(Backbone):
    """Its latent is the picture itself, shifted so that the white and empty background is 0."""

    optics = Optics(SIZE, any_lens=True)
    latent_size = SIZE
    steps = 1
    hint_sigma = 1.0
    views_at_once = 32

    def __init__(self, shape: UNetShape) -> None:
        super().__init__()
        self.shape, self.network = shape, PixelDenoiser(shape, 4, 4, 6)

    def embed(self, pictures: Tensor, poses: Poses) -> Sources:
        return Sources(self.encode(pictures), pictures.new_zeros(len(pictures), 0, 0), poses)

    def encode(self, pictures: Tensor) -> Tensor:
        return (pictures - background(pictures)) * _gains(pictures)

    def decode(self, latents: Tensor) -> Tensor:
        return (latents / _gains(latents) + background(latents)).clamp(-1, 1)

    def denoise(self, noisy: Tensor, sigma: Tensor, main: Sources, targets: Poses, conditioned: bool = True) -> Tensor:
        return self.network(noisy, sigma, 2 * main.latents, 2 * pose_with_lens(main.poses, targets))

    def sigmas(self, steps: int) -> Tensor:
        return pixel_sigmas(steps)

    def random_sigma(self, random: Generator) -> float:
        return random_pixel_sigma(random)

    def loss_weight(self, sigma: Tensor) -> Tensor:
        return pixel_loss_weight(sigma)

    def denoiser(self) -> nn.Module:
        return self.network

    def blocks(self) -> list[tuple[nn.Module, int]]:
        return self.network.unet.blocks()


def _gains(like: Tensor) -> Tensor:
    """Alpha spans its whole range on every outline, and would otherwise outweigh the colours."""
    return like.new_tensor([1, 1, 1, 0.5]).view(4, 1, 1)
