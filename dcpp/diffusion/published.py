"""A published checkpoint as a model: the backbone and, in DreamComposer's own files, their lifter and ControlNet."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from dcpp.backbones.base import Backbone
from dcpp.backbones.catalogue import outside_models
from dcpp.backbones.checkpoint import Checkpoint
from dcpp.backbones.sv3d import Sv3d
from dcpp.backbones.syncdreamer import SyncDreamer
from dcpp.backbones.zero123 import StableZero123, Zero123
from dcpp.diffusion.model import Model
from dcpp.injection.controlnet import ControlNet
from dcpp.lifting.release import ReleaseLifter

ADAPTERS: dict[str, Callable[[Checkpoint], Backbone]] = {
    "zero123": Zero123,
    "zero123-xl": Zero123,
    "stable-zero123": StableZero123,
    "syncdreamer": SyncDreamer,
    "sv3d-u": partial(Sv3d, posed=False),
    "sv3d-p": partial(Sv3d, posed=True),
}
CONTROL = {"zero123": "control_model.", "zero123-xl": "control_model.", "syncdreamer": "model.control_model."}
CONTROLLED_SCALE = 2.0  # of classifier-free guidance, in the release


def load_published(name: str, path: Path | None = None) -> Model:
    """On the CPU. With no ``path``, the backbone's own file is found on disk or fetched."""
    return from_checkpoint(name, Checkpoint.read(path or outside_models()[name].fetch(), name))


def from_checkpoint(name: str, checkpoint: Checkpoint) -> Model:
    backbone = ADAPTERS[name](checkpoint)
    model = Model(name, backbone)
    if name in CONTROL and checkpoint.has("Lift3D."):
        assert isinstance(backbone, Zero123)
        ring, backbone.scale = isinstance(backbone, SyncDreamer), CONTROLLED_SCALE
        lifter, control = ReleaseLifter(checkpoint, ring), ControlNet(checkpoint, CONTROL[name], drops_hint=ring)
        model = Model(name, backbone, lifter, control, injected=("triplane",))
    checkpoint.finish()
    return model.eval()
