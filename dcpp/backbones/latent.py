"""What the published backbones share: a UNet that denoises a VAE's latents, and an image encoder."""

from abc import abstractmethod

import torch
from numpy.random import Generator
from torch import Tensor, nn

from dcpp.backbones.base import Backbone, Sources
from dcpp.backbones.schedule import SIGMAS, clean_from_noise, karras_sigmas
from dcpp.backbones.unet import BlockUNet
from dcpp.backbones.vae import SCALE, SHRINK, Vae
from dcpp.geometry.poses import Poses


class LatentBackbone(Backbone):
    """``image_encoder`` takes pictures (N, 3, S, S) to tokens (N, L, D). Parts that a subclass adds denoise."""

    def __init__(self, unet: BlockUNet, vae: Vae, image_encoder: nn.Module) -> None:
        super().__init__()
        self.unet, self.vae, self.image_encoder = unet, vae, image_encoder
        self.latent_size = self.optics.size // SHRINK

    def place(self, device: torch.device | str) -> None:
        """On a GPU the denoiser is in half precision. The image encoder runs once an input, and stays on the CPU."""
        self.device = torch.device(device)
        self.vae.to(device)
        self.denoiser().to(device, torch.float16 if self.device.type == "cuda" else torch.float32)

    def embed(self, pictures: Tensor, poses: Poses) -> Sources:
        colours = pictures[:, :3]
        tokens = self.image_encoder(colours.to(next(self.image_encoder.parameters()).device))
        return Sources(self.vae.encode(colours), tokens.float().to(pictures.device), poses)

    def encode(self, pictures: Tensor) -> Tensor:
        return SCALE * self.vae.encode(pictures[:, :3])

    def decode(self, latents: Tensor) -> Tensor:
        return self.vae.decode(latents / SCALE)

    def denoiser(self) -> nn.Module:
        parts = {name: part for name, part in self.named_children() if part not in (self.vae, self.image_encoder)}
        return nn.ModuleDict(parts)

    def blocks(self) -> list[tuple[nn.Module, int]]:
        return self.unet.blocks()


class NoisePredictor(LatentBackbone):
    """One that predicts the noise on Stable Diffusion's schedule."""

    hint_sigma = 2.5  # timestep 625

    @abstractmethod
    def noise(self, x: Tensor, timesteps: Tensor, main: Sources, targets: Poses, conditioned: bool = True) -> Tensor:
        """The noise in ``x`` (T, C, s, s), which has unit variance."""

    def denoise(self, noisy: Tensor, sigma: Tensor, main: Sources, targets: Poses, conditioned: bool = True) -> Tensor:
        return clean_from_noise(lambda x, at: self.noise(x, at, main, targets, conditioned), noisy, sigma)

    def sigmas(self, steps: int) -> Tensor:
        return karras_sigmas(steps)

    def random_sigma(self, random: Generator) -> float:
        return float(SIGMAS[int(random.integers(len(SIGMAS)))])

    def loss_weight(self, sigma: Tensor) -> Tensor:
        return sigma**-2
