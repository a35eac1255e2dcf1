"""From posed inputs to a surface, by the model that the options name. ``generate``, ``mesh`` and ``eval`` share it."""

import hashlib
from collections.abc import Callable, Sequence

import torch

from dcpp.errors import InputError
from dcpp.geometry.view import View
from dcpp.lifting.reconstruct import reconstruct
from dcpp.lifting.weights import builtin_path
from dcpp.options import ModelOptions
from dcpp.surface.field import Surface


def check_device(device: str) -> None:
    if device != "cpu" and (torch.device(device).index or 0) >= torch.cuda.device_count():
        raise InputError(f"--device {device}: PyTorch finds no such GPU. Use --device cpu.")


def predict_surface(views: Sequence[View], model: ModelOptions, stage: Callable[[str], None]) -> Surface:
    check_device(model.device)
    return reconstruct(
        views, checkpoint=model.checkpoint, device=model.device, seed=model.seed, stage=stage, detail=model.detail
    )


def model_versions(model: ModelOptions) -> dict[str, dict[str, str]]:
    """What identifies the models of a run."""
    weights = model.checkpoint or builtin_path()
    digest = hashlib.sha256(weights.read_bytes()).hexdigest()
    return {
        "lifter": {"name": model.lifter, "weights": weights.name, "sha256": digest},
        "backbone": {"name": model.backbone, "method": "smooth fill"},
    }
