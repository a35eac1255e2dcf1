"""CLIP's image encoder, from the names that OpenAI and OpenCLIP give its tensors."""

import re

import torch
from accelerate import init_empty_weights
from torch import Tensor, nn
from torch.nn import functional
from transformers import CLIPVisionConfig, CLIPVisionModelWithProjection

from dcpp.backbones.checkpoint import Checkpoint, Renames, renamed

SIZE = 224
MEAN, DEVIATION = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
TEXT_SIDE = r"positional_embedding|text_projection|logit_scale|token_embedding\.weight|ln_final\.\w+"
RENAMES: Renames = (
    (r"vision_model\.(embeddings\.)?", ""),
    (r"patch_embedding", "conv1"),
    (r"position_embedding\.weight", "positional_embedding"),
    (r"(pre|post)_laye?rnorm", r"ln_\1"),
    (r"encoder\.layers", "transformer.resblocks"),
    (r"self_attn", "attn"),
    (r"\b[qkv]_proj\.", "in_proj_"),
    (r"layer_norm", "ln_"),
    (r"fc1", "c_fc"),
    (r"fc2", "c_proj"),
    (r"visual_projection\.weight", "proj"),
)


class Clip(nn.Module):
    """OpenAI's ViT-L/14 or, if ``huge``, OpenCLIP's ViT-H/14 as SV3D uses it."""

    def __init__(self, checkpoint: Checkpoint, prefix: str, huge: bool = False) -> None:
        super().__init__()
        self.blurs, head = huge, 80 if huge else 64
        width = checkpoint.width(f"{prefix}visual.class_embedding", head)
        config = CLIPVisionConfig(
            hidden_size=width,
            intermediate_size=4 * width,
            projection_dim=1024 if huge else 768,
            num_hidden_layers=checkpoint.count(f"{prefix}visual.transformer.resblocks."),
            num_attention_heads=width // head,
            patch_size=14,
            hidden_act="gelu" if huge else "quick_gelu",
        )
        with init_empty_weights():
            self.model = CLIPVisionModelWithProjection(config)
        checkpoint.fill(self.model, renamed(f"{prefix}visual.", RENAMES), _cut)
        checkpoint.skip(f"{re.escape(prefix)}({TEXT_SIDE})")

    def forward(self, pictures: Tensor) -> Tensor:
        """One token (N, 1, D) for each of ``pictures`` (N, 3, S, S) from -1 to 1."""
        return self.model(pixel_values=self.pixels(pictures)).image_embeds[:, None]

    def pixels(self, pictures: Tensor) -> Tensor:
        """Resized as in the backbones' training, which is not as CLIP's own processor does it."""
        if self.blurs and pictures.shape[-1] > SIZE:
            pictures = _blurred(pictures, (pictures.shape[-1] / SIZE - 1) / 2)
        small = functional.interpolate(pictures, (SIZE, SIZE), mode="bicubic", align_corners=True)
        mean, deviation = small.new_tensor([MEAN, DEVIATION])[..., None, None]
        return ((small + 1) / 2 - mean) / deviation


def _blurred(pictures: Tensor, sigma: float) -> Tensor:
    """By a Gaussian of three taps each way."""
    taps = (pictures.new_tensor([-1, 0, -1]) / (2 * sigma**2)).softmax(dim=0)
    kernel = torch.outer(taps, taps).expand(3, 1, 3, 3)
    return functional.conv2d(functional.pad(pictures, (1, 1, 1, 1), mode="reflect"), kernel, groups=3)


def _cut(name: str, stored: Tensor) -> Tensor:
    if part := re.search(r"\b([qkv])_proj", name):
        return stored.chunk(3)["qkv".index(part[1])]
    return stored.T if name.startswith("visual_projection") else stored
