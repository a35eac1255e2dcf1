"""MOVIS (Lu et al., 2025) as published: Zero-1-to-3's UNet, with depth and instances in and an instance mask out."""

from pathlib import Path

import torch
from accelerate import init_empty_weights
from torch import Tensor, nn
from torch.nn import functional
from transformers import Dinov2Config, Dinov2Model

from dcpp.backbones.catalogue import outside_models
from dcpp.backbones.checkpoint import Checkpoint, Renames, renamed
from dcpp.backbones.scene import Prompt, SceneBackbone
from dcpp.backbones.schedule import BUFFERS, SIGMAS, karras_sigmas, timestep
from dcpp.backbones.unet import stable_unet
from dcpp.backbones.vae import SCALE, Vae
from dcpp.geometry.poses import Poses
from dcpp.networks.layers import IMAGENET_DEVIATION, IMAGENET_MEAN

DISTANCES = (1.3, 2.2)  # of the cameras that it was trained with
DINO, DINO_SIZE, PATCH = "cond_stage_model.model.", 224, 14
DINO_RENAMES: Renames = (
    (r"embeddings\.patch_embeddings\.projection", "patch_embed.proj"),
    (r"embeddings\.position_embeddings", "pos_embed"),
    (r"embeddings\.", ""),
    (r"encoder\.layer", "blocks"),
    (r"attention\.attention\.(query|key|value)|attention\.[qkv]_proj", "attn.qkv"),
    (r"attention\.(output\.dense|o_proj)", "attn.proj"),
    (r"layer_scale(\d)\.lambda1", r"ls\1.gamma"),
    (r"^layernorm", "norm"),
)


class Dino(nn.Module):
    """DINOv2's patch tokens (N, 256, D) of pictures (N, 3, S, S) from -1 to 1."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        width, layers = checkpoint.width(f"{DINO}norm.weight", 64), checkpoint.count(f"{DINO}blocks.")
        config = Dinov2Config(
            hidden_size=width,
            num_hidden_layers=layers,
            num_attention_heads=width // 64,
            image_size=DINO_SIZE,
            patch_size=PATCH,
        )
        with init_empty_weights():
            self.model = Dinov2Model(config)
        checkpoint.fill(self.model, renamed(DINO, DINO_RENAMES), _dino_part)

    def forward(self, pictures: Tensor) -> Tensor:
        """ImageNet's statistics are meant for values from 0 to 1, but the model was trained with them on these."""
        mean, deviation = pictures.new_tensor([IMAGENET_MEAN, IMAGENET_DEVIATION]).view(2, 3, 1, 1)
        small = functional.interpolate(pictures, DINO_SIZE, mode="bicubic")
        return self.model((small - mean) / deviation).last_hidden_state[:, 1:]


class Movis(SceneBackbone):
    size, latent_size = 256, 32
    steps, guidance, views_at_once = 25, 3.0, 4
    suits_mps = True

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        self.unet, self.vae, self.dino = stable_unet(checkpoint, 16, 8), Vae(checkpoint), Dino(checkpoint)
        with init_empty_weights():
            projection = nn.Linear(self.dino.model.config.hidden_size + 16, 768)
        self.projection = checkpoint.fill(projection, renamed("cc_projection."))
        checkpoint.skip(BUFFERS)
        checkpoint.finish()

    def embed(self, prompt: Prompt) -> list[Tensor]:
        """The latents of the picture, the mask and the depth; and the picture's tokens, each with the pose."""
        colours = prompt.pictures[:, :3]
        maps = _grey(mask_picture(prompt.instances, prompt.counts)), _grey(depth_picture(prompt.depths))
        latents = [self.vae.encode(colours), *(self.vae.encode(each) * self.structure for each in maps)]
        tokens, pose = self.dino(colours).float(), relative_matrix(prompt.sources, prompt.targets)
        context = self.projection(torch.cat([tokens, pose[:, None].expand(-1, tokens.shape[1], -1)], dim=2))
        return [torch.cat(latents, dim=1), context]

    def predict(self, x: Tensor, timesteps: Tensor, conditions: list[Tensor]) -> tuple[Tensor, Tensor]:
        """The noise in ``x``, which has unit variance, and the mask's clean latent."""
        output = self.unet(torch.cat([x, conditions[0]], dim=1), timesteps, conditions[1]).float()
        return output[:, :4], output[:, 4:]

    def denoise(self, noisy: Tensor, sigma: Tensor, conditions: list[Tensor]) -> tuple[Tensor, Tensor]:
        each = sigma.view(-1, 1, 1, 1)
        noise, mask = self.predict(noisy / (1 + each**2).sqrt(), timestep(sigma), conditions)
        return noisy - each * noise, mask

    def encode(self, pictures: Tensor, instances: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
        mask = _grey(mask_picture(instances, counts))
        return SCALE * self.vae.encode(pictures[:, :3]), SCALE * self.vae.encode(mask)

    def decode(self, latents: Tensor, masks: Tensor, counts: Tensor) -> tuple[Tensor, Tensor]:
        most, levels = counts.view(-1, 1, 1), self.vae.decode(masks / SCALE).mean(dim=1) / 2 + 0.5
        return self.vae.decode(latents / SCALE), (levels * most).round().long().clamp(min=1).minimum(most)

    def sigma_at(self, timesteps: Tensor) -> Tensor:
        return SIGMAS.to(timesteps.device)[timesteps]

    def sigmas(self, steps: int) -> Tensor:
        return karras_sigmas(steps)

    def loss_weight(self, sigma: Tensor) -> Tensor:
        return sigma**-2

    def denoiser(self) -> nn.Module:
        return nn.ModuleDict({"unet": self.unet, "projection": self.projection})


def load_movis(path: Path | None = None) -> Movis:
    """By default the published file, which is fetched once."""
    return Movis(Checkpoint.read(path or outside_models()["movis"].fetch(), "MOVIS"))


def depth_picture(depths: Tensor) -> Tensor:
    """(N, S, S): the background twice as far as anything, and then the 2nd and 98th percentiles at -1 and 1."""
    filled = torch.where(depths > 0, depths, 2 * depths.amax(dim=(1, 2), keepdim=True))
    near, far = filled.flatten(1).quantile(depths.new_tensor([0.02, 0.98]), dim=1)[..., None, None]
    # Objects that cover under 2% of the picture leave both percentiles on the background.
    near = torch.where(near < far, near, filled.amin(dim=(1, 2), keepdim=True))
    return 2 * (filled - near) / (far - near).clamp(min=1e-9) - 1


def mask_picture(instances: Tensor, counts: Tensor) -> Tensor:
    """(N, S, S) with the background at -1 and the last object at 1."""
    return (2 * instances / counts.view(-1, 1, 1) - 1).clamp(max=1)


def relative_matrix(sources: Poses, targets: Poses) -> Tensor:
    """(N, 16) the target's camera in the source's frame, in a unit that puts the source at a distance that it knows."""
    matrix = torch.linalg.solve(sources.camera_to_world.cpu(), targets.camera_to_world.cpu()).to(sources.distance)
    matrix[:, :3, 3] *= (sources.distance.clamp(*DISTANCES) / sources.distance)[:, None]
    return matrix.flatten(1)


def _grey(values: Tensor) -> Tensor:
    return values[:, None].expand(-1, 3, -1, -1)


def _dino_part(name: str, stored: Tensor) -> Tensor:
    """The file fuses query, key and value, and has positions for a larger picture."""
    for index, words in enumerate((("query", "q_proj"), ("key", "k_proj"), ("value", "v_proj"))):
        if name.split(".")[-2] in words:
            return stored.chunk(3)[index]
    if not name.endswith("position_embeddings"):
        return stored
    side = round((stored.shape[1] - 1) ** 0.5)
    grid = stored[:, 1:].float().mT.unflatten(2, (side, side))
    # DINOv2 resizes by this factor, which is not quite the ratio of the sizes.
    grid = functional.interpolate(grid, scale_factor=(DINO_SIZE // PATCH + 0.1) / side, mode="bicubic")
    return torch.cat([stored[:, :1].float(), grid.flatten(2).mT], dim=1)
