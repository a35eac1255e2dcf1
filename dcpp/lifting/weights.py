"""The lifter's weights file: safetensors in half precision, with the network's shape in its metadata."""

import json
from dataclasses import asdict
from pathlib import Path

import dcpp_models
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from dcpp.errors import InputError
from dcpp.lifting.network import DepthNetwork
from dcpp.lifting.shape import Shape

FORMAT = 1


def builtin_path() -> Path:
    return dcpp_models.FOLDER / "depth.safetensors"


def save_lifter(network: DepthNetwork, path: Path, steps: int) -> None:
    """Replaces ``path`` in one move, so that a reader never meets half a file."""
    tensors = {name: tensor.detach().half().cpu().contiguous() for name, tensor in network.state_dict().items()}
    about = {"lifter": "depth", "format": FORMAT, "shape": asdict(network.shape), "steps": steps}
    partial = path.with_suffix(".partial")
    partial.write_bytes(save(tensors, {"dcpp": json.dumps(about)}))
    partial.replace(path)


def load_lifter(path: Path | None = None, device: torch.device | str = "cpu") -> DepthNetwork:
    """The built-in lifter, or the one in ``path``. Every tensor must match."""
    path = path or builtin_path()
    try:
        with safe_open(path, "pt") as file:
            about = json.loads((file.metadata() or {})["dcpp"])
            tensors = {name: file.get_tensor(name).float() for name in file.keys()}  # noqa: SIM118 (not a dict)
        if (about["lifter"], about["format"]) != ("depth", FORMAT):
            raise ValueError(f"lifter {about['lifter']}, format {about['format']}")
        with torch.device("meta"):
            network = DepthNetwork(Shape.from_table(about["shape"]))
        network.load_state_dict(tensors, assign=True)
    except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(
            f"{path} is not a depth lifter that this dcpp can read ({cause}). Give a file that `dcpp train` wrote."
        ) from error
    return network.to(device, memory_format=torch.channels_last).eval().requires_grad_(False)  # type: ignore[call-overload]
