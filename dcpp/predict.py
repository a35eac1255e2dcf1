"""From posed inputs to a surface, by the model that the options name. Every command that makes a shape shares it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dcpp.devices import check_device, chosen_device
from dcpp.diffusion.composition import Composition
from dcpp.diffusion.loading import depth_weights, set_up
from dcpp.diffusion.model import BUILTIN
from dcpp.geometry.camera import Camera
from dcpp.geometry.reshoot import reshot
from dcpp.geometry.view import View
from dcpp.lifting.reconstruct import reconstruct
from dcpp.lifting.tiles import SIZE
from dcpp.lifting.weights import builtin_path
from dcpp.networks.weights import identity
from dcpp.options import ModelOptions
from dcpp.surface.field import Surface
from dcpp.surface.paint import Painter
from dcpp.surface.symmetry import TRUST, reflections
from dcpp.targets import unseen_cameras


@dataclass(frozen=True, eq=False)
class Prediction:
    surface: Surface
    composition: Composition | None  # makes the views that the user asked for, unless they come from the surface

    def moved(self, scale: float, offset: np.ndarray) -> "Prediction":
        return Prediction(self.surface.moved(scale, offset), self.composition and self.composition.moved(scale, offset))

    @property
    def has_own_ring(self) -> bool:
        return self.composition is not None and bool(self.composition.staging.optics.ring)

    @property
    def notes(self) -> list[str]:
        """What was assumed of the object."""
        return [
            f"The unseen side mirrors the given one in {'shape and colour' if view.trust else 'shape'}, "
            "since left and right look alike in that. --no-symmetry turns this off."
            for view in self.surface.reflected
        ]

    def backbone_views(self, cameras: Sequence[Camera]) -> list[View] | None:
        """The backbone's own views for ``cameras``; those of its ring if it has one. None with the depth lifter."""
        if self.composition is None:
            return None
        if self.has_own_ring:
            return list(self.surface.invented)
        made = zip(self.composition.views(cameras), cameras, strict=True)
        return [replace(view, rgba=reshot(view, camera), camera=camera) for view, camera in made]


def predict(views: Sequence[View], model: ModelOptions, stage: Callable[[str], None]) -> Prediction:
    """Lifts the inputs, has the backbone make the views that they lack, and fits the surface to both."""
    check_device(model.device)
    setup = None if model.steps == 0 else set_up(model)
    weights = depth_weights(model)
    fitted = partial(reconstruct, checkpoint=weights, device=model.device, seed=model.seed, detail=model.detail)
    reflected = reflections(views) if model.symmetry else ()
    known = [*views, *(replace(view, trust=TRUST) for view in reflected)]
    surface = replace(fitted(known, stage=stage), reflected=reflected)
    if setup is None:
        return Prediction(surface, None)
    stage("diffuse")
    composition = Composition.of(views, surface.bounds(), setup)
    wanted = unseen_cameras([view.camera for view in (*views, *reflected) if view.trust], composition.staging.centre)
    invented = composition.views(wanted, Painter(surface, views) if setup.lifter == "depth" else None)
    # Smaller views say less of the shape than the lifter knows.
    if invented and setup.model.backbone.optics.size >= SIZE:
        stage("refit")
        surface = replace(fitted([*known, *invented]), reflected=reflected)
    return Prediction(replace(surface, invented=tuple(invented)), None if setup.lifter == "depth" else composition)


def model_versions(model: ModelOptions) -> dict[str, dict[str, Any]]:
    """What identifies the models of a run."""
    depth = depth_weights(model)
    shape = identity(depth or builtin_path()) | {"device": chosen_device(model.device)}
    if model.steps == 0:
        return {"lifter": {"name": "depth", **shape}, "backbone": {"name": model.backbone, "method": "smooth fill"}}
    setup = set_up(model)
    weights = (None if depth else model.checkpoint) or model.backbone_weights
    weights = weights or (BUILTIN if model.backbone == "builtin" else None)
    method = {"method": "alone" if setup.lifter == "none" else setup.conditioning, "steps": setup.steps}
    method["device"] = str(setup.model.backbone.device)
    return {
        "lifter": {"name": setup.lifter, **shape},
        "backbone": {"name": model.backbone, **method, **(identity(weights) if weights else {"weights": "published"})},
    }
