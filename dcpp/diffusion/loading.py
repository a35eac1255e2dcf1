"""From the user's options to a model, and to the way that it is steered."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import torch

from dcpp.devices import chosen_device
from dcpp.diffusion.model import BUILTIN, Model, read_model
from dcpp.errors import InputError
from dcpp.networks.weights import is_published, read_about
from dcpp.options import ModelOptions


@dataclass(frozen=True, eq=False)
class Setup:
    """The options, with everything that they leave open settled."""

    model: Model
    lifter: str
    conditioning: str
    steps: int
    seed: int


def depth_weights(options: ModelOptions) -> Path | None:
    """The checkpoint, if it is a depth lifter's."""
    return options.checkpoint if options.checkpoint and "lifter" in read_about(options.checkpoint) else None


def set_up(options: ModelOptions) -> Setup:
    checkpoint = None if depth_weights(options) else options.checkpoint
    files = checkpoint, options.backbone_weights
    model = _cached(options.backbone, *files, options.device, tuple(each and each.stat().st_mtime_ns for each in files))
    trained = (*model.injected, "triplane" if model.lifter else "depth")
    lifter = options.lifter or (trained[0] if checkpoint else "depth")
    if lifter == "triplane" and model.lifter is None:
        raise InputError(
            f"--lifter triplane has no weights for --backbone {options.backbone}. Give --checkpoint with the authors' "
            "file or one from dcpp train, or use --lifter depth."
        )
    conditioning = options.conditioning or ("injection" if lifter in model.injected else "guidance")
    if conditioning == "injection" and lifter not in (*model.injected, "none"):
        raise InputError(
            f"--conditioning injection needs a --checkpoint that was trained with --lifter {lifter}. "
            "Use --conditioning guidance."
        )
    return Setup(model, lifter, conditioning, options.steps or model.backbone.steps, options.seed)


def load_model(name: str, checkpoint: Path | None = None, backbone_weights: Path | None = None) -> Model:
    """On the CPU. A ``checkpoint`` is a published file or one that dcpp wrote."""

    def published(path: Path | None) -> Model:
        from dcpp.diffusion.published import load_published  # diffusers takes seconds to import

        return load_published(name, path)

    if is_published(name, checkpoint, backbone_weights):
        return published(checkpoint or backbone_weights)
    return read_model(checkpoint or backbone_weights or BUILTIN, name, lambda: published(backbone_weights).backbone)


@lru_cache(maxsize=1)
def _cached(name: str, checkpoint: Path | None, weights: Path | None, device: str, changed: object) -> Model:
    with torch.random.fork_rng([]):
        model = load_model(name, checkpoint, weights).eval().requires_grad_(False)
    device = chosen_device(device, suits_mps=model.backbone.suits_mps and not (model.lifter or model.injection))
    model.backbone.place(device)
    for part in filter(None, (model.lifter, model.injection)):
        part.to(device)
    return model
