"""A backbone with what was trained onto it, and the weights file that holds such a model."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import dcpp_models
from torch import nn

from dcpp.backbones.base import Backbone
from dcpp.backbones.builtin import Builtin
from dcpp.injection.base import Injection
from dcpp.injection.blocks import BlockInjection
from dcpp.lifting.planes import PlaneLifter
from dcpp.lifting.triplane import TriplaneLifter
from dcpp.networks.shape import InjectionShape, TriplaneShape, UNetShape
from dcpp.networks.weights import reading, save_weights
from dcpp.tables import from_table

FORMAT = 1
BUILTIN = dcpp_models.FOLDER / "builtin.safetensors"


class Model(nn.Module):
    """``injected`` names the lifters on whose hints the injection was trained."""

    def __init__(
        self,
        name: str,
        backbone: Backbone,
        lifter: PlaneLifter | None = None,
        injection: Injection | None = None,
        injected: tuple[str, ...] = (),
        own_denoiser: bool = False,
    ) -> None:
        super().__init__()
        self.name, self.backbone, self.lifter, self.injection = name, backbone, lifter, injection
        self.injected = injected
        self.own_denoiser = own_denoiser or isinstance(backbone, Builtin)  # else it is as published, and not saved

    def parts(self) -> nn.ModuleDict:
        """What its file holds."""
        denoiser = self.backbone.denoiser() if self.own_denoiser else None
        parts = {"denoiser": denoiser, "lifter": self.lifter, "injection": self.injection}
        return nn.ModuleDict({name: part for name, part in parts.items() if part is not None})


def save_model(model: Model, path: Path, steps: int) -> None:
    parts = {"unet": model.backbone, "triplane": model.lifter, "injection": model.injection}
    shapes = {name: asdict(part.shape) for name, part in parts.items() if hasattr(part, "shape")}  # type: ignore[union-attr,arg-type]
    about = {"model": "views", "format": FORMAT, "backbone": model.name, "injected": model.injected, "steps": steps}
    save_weights(model.parts().state_dict(), about | shapes, path)


def read_model(path: Path, name: str, stock: Callable[[], Backbone]) -> Model:
    """The model in a file for the backbone ``name``. ``stock`` loads a published backbone."""
    what = f"a model for --backbone {name}"
    with reading(path, what, model="views", format=FORMAT, backbone=name) as (about, tensors):
        backbone = Builtin(from_table(UNetShape, about["unet"])) if name == "builtin" else stock()
        model = Model(name, backbone, injected=tuple(about["injected"]))
        if "triplane" in about:
            model.lifter = TriplaneLifter(from_table(TriplaneShape, about["triplane"]), backbone.channels)
        if "injection" in about:
            model.injection = BlockInjection(from_table(InjectionShape, about["injection"]), backbone)
        model.own_denoiser |= any(key.startswith("denoiser.") for key in tensors)
        model.parts().load_state_dict(tensors)
    return model
