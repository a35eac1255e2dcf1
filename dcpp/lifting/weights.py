"""The depth lifter's weights file."""

from dataclasses import asdict
from functools import lru_cache
from pathlib import Path

import dcpp_models
import torch

from dcpp.lifting.network import DepthNetwork
from dcpp.lifting.shape import Shape
from dcpp.networks.weights import reading, save_weights
from dcpp.tables import from_table

FORMAT = 1


def builtin_path() -> Path:
    return dcpp_models.FOLDER / "depth.safetensors"


def save_lifter(network: DepthNetwork, path: Path, steps: int) -> None:
    about = {"lifter": "depth", "format": FORMAT, "shape": asdict(network.shape), "steps": steps}
    save_weights(network.state_dict(), about, path)


def shared_lifter(path: Path | None, device: str) -> DepthNetwork:
    """As ``load_lifter``, but read only once while the file stays the same. It must not be changed."""
    path = path or builtin_path()
    return _cached(path, device, path.stat().st_mtime_ns)


@lru_cache(maxsize=1)
def _cached(path: Path, device: str, changed: int) -> DepthNetwork:
    return load_lifter(path, device)


def load_lifter(path: Path | None = None, device: torch.device | str = "cpu") -> DepthNetwork:
    """The built-in lifter, or the one in ``path``. Every tensor must match."""
    with reading(path or builtin_path(), "a depth lifter", lifter="depth", format=FORMAT) as (about, tensors):
        with torch.device("meta"):
            network = DepthNetwork(from_table(Shape, about["shape"]))
        network.load_state_dict(tensors, assign=True)
    return network.to(device, memory_format=torch.channels_last).eval().requires_grad_(False)  # type: ignore[call-overload]
