"""A scene model at work: from renders and sketches to its prompt, and from that to its own views."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from dcpp.backbones.scene import Prompt, SceneBackbone
from dcpp.data.render import Render
from dcpp.diffusion.pictures import as_rgba, as_tensor
from dcpp.diffusion.sampler import sample, seeded_noise
from dcpp.geometry.camera import Camera
from dcpp.geometry.poses import Poses
from dcpp.scenes.reprojection import ALPHA, COLOUR, Sketch


def prompt_of(inputs: Sequence[Render], targets: Sequence[Camera], sketches: Sequence[Sketch | None]) -> Prompt:
    blank = Sketch.blank(len(inputs[0].rgba))
    drawn = [sketch or blank for sketch in sketches]
    return Prompt(
        as_tensor([each.rgba for each in inputs]),
        _stacked([each.depth for each in inputs]),
        _stacked([each.instances for each in inputs]).long(),
        Poses.of([each.camera for each in inputs]),
        Poses.of(targets),
        _stacked([each.planes for each in drawn]).permute(0, 3, 1, 2),
        _stacked([each.instances for each in drawn]).long(),
    )


def sampled(backbone: SceneBackbone, prompt: Prompt, steps: int | None, seed: int) -> tuple[Tensor, np.ndarray]:
    """Colour times alpha, and alpha (N, 4, S, S); and each pixel's likeliest object (N, S, S).

    All views start from one noise, so that none depends on which others were asked for.
    """
    prompt, sigmas = prompt.to(backbone.device), backbone.sigmas(steps or backbone.steps)
    noise = seeded_noise((1, backbone.channels, backbone.latent_size, backbone.latent_size), seed, backbone.device)
    masks: list[Tensor] = []

    def denoise(noisy: Tensor, sigma: float) -> Tensor:
        levels = noisy.new_full((len(noisy),), sigma)
        both = backbone.denoise(noisy, levels, conditions)
        if backbone.guidance != 1:
            plain = backbone.denoise(noisy, levels, list(map(torch.zeros_like, conditions)))
            both = plain[0].lerp(both[0], backbone.guidance), plain[1].lerp(both[1], backbone.guidance)
        masks[:] = [both[1]]
        return both[0]

    with backbone.precision():
        conditions = backbone.embed(prompt)
        latents = sample(denoise, noise.expand(len(prompt.pictures), -1, -1, -1) * float(sigmas[0]), sigmas)
    pictures, owners = backbone.decode(latents, masks[0], prompt.counts)
    made = _stacked(as_rgba(pictures)).permute(0, 3, 1, 2) / 255
    return torch.cat([made[:, COLOUR] * made[:, ALPHA, None], made[:, ALPHA, None]], dim=1), owners.cpu().numpy()


def _stacked(arrays: Sequence[np.ndarray]) -> Tensor:
    return torch.from_numpy(np.stack(arrays))
