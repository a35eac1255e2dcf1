"""Times one conditioned denoising step of a full-size backbone with random weights, in bfloat16 on the CPU.

python tests/full_size_step.py zero123|dc_zero123|syncdreamer|sv3d_p
"""

import math
import resource
import sys
import time
from contextlib import nullcontext

import narrow
import torch

from dcpp.backbones.base import Sources
from dcpp.backbones.checkpoint import Checkpoint
from dcpp.diffusion.published import from_checkpoint
from dcpp.geometry.poses import Poses
from dcpp.injection.base import Hints


def fill(module):
    """Drawing every value would take longer than the step."""
    pool = torch.randn(2**26).bfloat16()
    for parameter in module.to(torch.bfloat16).to_empty(device="cpu").parameters():
        scale = 1 / math.sqrt(math.prod(parameter.shape[1:])) if parameter.dim() > 1 else 0.3
        parameter.copy_(pool[: parameter.numel()].view_as(parameter)).mul_(scale)


def main(folder):
    name = folder.removeprefix("dc_").replace("_", "-")
    model = from_checkpoint(name, Checkpoint(narrow.full_size(folder), folder, name))
    backbone, optics = model.backbone, model.backbone.optics
    for part in filter(None, (backbone.denoiser(), model.injection)):
        fill(part)
    targets = Poses.of(optics.targets(optics.camera(0, 10), [optics.camera(22.5 * step, 30) for step in range(16)]))
    count, token = len(targets), backbone.image_encoder.model.config.projection_dim
    noisy, latents = torch.randn(2, count, 4, backbone.latent_size, backbone.latent_size)
    sources = Sources(latents, torch.randn(count, 1, token), Poses.of([optics.camera(0, 10)] * count))
    start, control = time.process_time(), model.injection
    hints = control.attached(backbone, Hints.from_planes(latents), None) if control else nullcontext()
    with torch.no_grad(), torch.autocast("cpu", torch.bfloat16), hints:
        clean = backbone.denoise(noisy, torch.full((count,), 2.5), sources, targets)
    assert clean.shape == noisy.shape and clean.isfinite().all()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    print(f"{count} views: {time.process_time() - start:.0f} CPU s, peak {peak:.1f} GB")


if __name__ == "__main__":
    main(sys.argv[1])
