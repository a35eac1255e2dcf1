"""A view changed by an instruction: InstructPix2Pix (Brooks et al., 2023), through diffusers."""

from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from dcpp.devices import chosen_device
from dcpp.editing.canvas import solid
from dcpp.editing.drawing import WHITE, Drawing, flattened
from dcpp.editing.options import EditOptions
from dcpp.errors import DcppError, InputError
from dcpp.inputs.backdrop import find_backdrop
from dcpp.inputs.matting import matted
from dcpp.inputs.pictures import to_rgba
from dcpp.options import ModelOptions

SAME_OBJECT = 0.7  # the overlap of outlines below which the model's cannot be told from its background


def instructed(rgba: np.ndarray, options: EditOptions, model: ModelOptions) -> Drawing:
    """The square view ``rgba`` as the model changes it. It has a new outline only where the background stayed plain."""
    pipeline = _load(options.prompt_model, chosen_device(model.device, suits_mps=True))
    side = pipeline.unet.config.sample_size * pipeline.vae_scale_factor
    given = np.array(Image.fromarray(rgba).resize((side, side), Image.Resampling.LANCZOS))
    made = pipeline(
        options.prompt,
        Image.fromarray(flattened(given, WHITE)).convert("RGB"),
        num_inference_steps=options.prompt_steps,
        generator=torch.Generator().manual_seed(model.seed),
    )
    if any(made.nsfw_content_detected or ()):
        raise DcppError("The model's safety checker withheld the picture. Try another --prompt or --seed.")
    picture = made.images[0]
    if (backdrop := find_backdrop(np.asarray(picture))) is not None:
        cut = to_rgba(matted(picture, backdrop, (0, 0, 1, 1)))
        if (solid(cut) & solid(given)).sum() > SAME_OBJECT * (solid(cut) | solid(given)).sum():
            return Drawing(cut, to_rgba(picture), tuple(round(value) for value in backdrop.colour), "prompt")
    picture.putalpha(Image.fromarray(given[..., 3]))
    return Drawing(to_rgba(picture), flattened(to_rgba(picture), WHITE), None, "prompt")


@lru_cache(maxsize=1)
def _load(name: str, device: str) -> Any:
    from diffusers import (
        AutoencoderKL,
        EulerAncestralDiscreteScheduler,
        StableDiffusionInstructPix2PixPipeline,
        UNet2DConditionModel,
    )
    from transformers import CLIPTextModel

    kinds: dict[str, Any] = {"unet": UNet2DConditionModel, "vae": AutoencoderKL, "text_encoder": CLIPTextModel}
    settings = {"dtype": torch.float16 if device.startswith("cuda") else torch.float32, "use_safetensors": True}
    parts = {}
    try:
        for part, network in kinds.items():  # the pipeline's own loader would make up what a file lacks
            parts[part], found = network.from_pretrained(name, subfolder=part, output_loading_info=True, **settings)
            if found["missing_keys"]:
                raise ValueError(f"its {part} lacks the tensor {min(found['missing_keys'])}")
        pipeline = StableDiffusionInstructPix2PixPipeline.from_pretrained(name, **parts, **settings)
    except (OSError, ValueError) as error:
        kind = InputError if Path(name).exists() or name != EditOptions.prompt_model else DcppError
        raise kind(
            f"InstructPix2Pix cannot be loaded from {name} ({str(error).splitlines()[0][:200]}).\n"
            "Give --prompt-model a folder with that pipeline in diffusers' layout, or check the network."
        ) from error
    pipeline.scheduler = EulerAncestralDiscreteScheduler.from_config(pipeline.scheduler.config)
    pipeline.set_progress_bar_config(disable=True)
    return pipeline.to(device)
