"""Loading and saving scene models."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import dcpp_models
import torch

from dcpp.backbones.scene import SceneBackbone
from dcpp.devices import check_device, chosen_device
from dcpp.networks.shape import UNetShape
from dcpp.networks.weights import identity, is_published, reading, save_weights
from dcpp.options import ModelOptions
from dcpp.scenes.builtin import BuiltinScenes
from dcpp.tables import from_table

FORMAT = 1
BUILTIN = dcpp_models.FOLDER / "scene.safetensors"


def save_scene_model(model: SceneBackbone, path: Path, steps: int) -> None:
    about = {
        "model": "scenes",
        "format": FORMAT,
        "steps": steps,
        "structure": model.structure,
        "sketched": model.sketched,
    }
    kind = (
        {"backbone": "builtin", "unet": asdict(model.shape)}
        if isinstance(model, BuiltinScenes)
        else {"backbone": "movis"}
    )
    save_weights(model.denoiser().state_dict(), about | kind, path)


def load_scene_model(name: str, checkpoint: Path | None = None, backbone_weights: Path | None = None) -> SceneBackbone:
    """On the CPU. A ``checkpoint`` is the published file or one that dcpp wrote."""

    def published(path: Path | None) -> SceneBackbone:
        from dcpp.backbones.movis import load_movis  # diffusers takes seconds to import

        return load_movis(path)

    if is_published(name, checkpoint, backbone_weights):
        return published(checkpoint or backbone_weights)
    path, what = checkpoint or backbone_weights or BUILTIN, f"a scene model for --backbone {name}"
    with reading(path, what, model="scenes", format=FORMAT, backbone=name) as (about, tensors):
        model = published(backbone_weights) if name == "movis" else BuiltinScenes(from_table(UNetShape, about["unet"]))
        model.structure, model.sketched = bool(about["structure"]), bool(about["sketched"])
        model.denoiser().load_state_dict(tensors)
    return model


def scene_backbone(options: ModelOptions) -> SceneBackbone | None:
    """Ready to sample on the options' device; None if they leave the backbone out."""
    check_device(options.device)
    if options.steps == 0:
        return None
    with torch.random.fork_rng([]):
        model = load_scene_model(options.backbone, options.checkpoint, options.backbone_weights)
    model.place(chosen_device(options.device, suits_mps=model.suits_mps))
    return model.eval().requires_grad_(False)


def scene_model_versions(options: ModelOptions) -> dict[str, dict[str, Any]]:
    """What identifies the backbone of a run."""
    if options.steps == 0:
        return {}
    path = options.checkpoint or options.backbone_weights or (BUILTIN if options.backbone == "builtin" else None)
    return {"backbone": {"name": options.backbone, **(identity(path) if path else {"weights": "published"})}}
