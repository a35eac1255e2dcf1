"""LPIPS with the VGG trunk (Zhang et al. 2018, version 0.1). The heads' licence is in lpips_heads.LICENSE."""

from importlib import resources

import huggingface_hub
import numpy as np
import safetensors.torch
import torch
from torch import Tensor
from torch.nn import functional

from dcpp.devices import chosen_device
from dcpp.errors import DcppError
from dcpp.networks.layers import IMAGENET_DEVIATION, IMAGENET_MEAN

TRUNK = "timm/vgg16.tv_in1k"
BLOCKS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))  # the numbers of VGG16's convolutions


def fetch_trunk() -> dict[str, Tensor]:
    """VGG16's convolutions. The file, 528 MB, is downloaded once into the Hugging Face cache."""
    try:
        with safetensors.safe_open(huggingface_hub.hf_hub_download(TRUNK, "model.safetensors"), "pt") as file:
            return {name: file.get_tensor(name) for name in file.keys() if name.startswith("features.")}  # noqa: SIM118
    except (OSError, safetensors.SafetensorError) as error:
        raise DcppError(
            f"LPIPS needs {TRUNK} from huggingface.co, and cannot get it ({type(error).__name__}).\n"
            "Run once with a network, or add --no-lpips."
        ) from error


class Lpips:
    """The two steps stand apart, so that a picture that is compared many times passes through the trunk once."""

    def __init__(self, trunk: dict[str, Tensor], device: str = "cpu") -> None:
        device = chosen_device(device, suits_mps=True)
        heads = safetensors.torch.load(
            resources.files("dcpp.evaluation").joinpath("lpips_heads.safetensors").read_bytes()
        )
        self._heads = [heads[f"lin{block}.model.1.weight"].flatten().to(device) for block in range(len(BLOCKS))]
        self._trunk = {name: tensor.to(device) for name, tensor in trunk.items()}
        self._device = device

    def features(self, rgb: np.ndarray) -> list[Tensor]:
        """For (H, W, 3) in [0, 1]: each block's output as (pixels, channels), every pixel of length 1."""
        normalised = torch.tensor((rgb - IMAGENET_MEAN) / IMAGENET_DEVIATION, dtype=torch.float32, device=self._device)
        values = normalised[None].permute(0, 3, 1, 2)
        features: list[Tensor] = []
        for block in BLOCKS:
            values = functional.max_pool2d(values, 2) if features else values
            for layer in block:
                weight, bias = (self._trunk[f"features.{layer}.{name}"] for name in ("weight", "bias"))
                values = functional.conv2d(values, weight, bias, padding=1).relu_()
            pixels = values[0].permute(1, 2, 0).flatten(0, 1)
            features.append(pixels / (pixels.norm(dim=1, keepdim=True) + 1e-10))
        return features

    def distance(self, a: list[Tensor], b: list[Tensor]) -> float:
        return float(sum(((x - y).square_() @ head).mean() for x, y, head in zip(a, b, self._heads, strict=True)))
