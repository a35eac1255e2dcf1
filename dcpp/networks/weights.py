"""The weights files that dcpp writes: safetensors in half precision, with what they hold in the metadata."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from dcpp.errors import InputError

LARGEST_HASHED = 100_000_000  # bytes


def save_weights(tensors: Mapping[str, Tensor], about: dict[str, Any], path: Path) -> None:
    """Replaces ``path`` in one move, so that a reader never meets half a file."""
    halves = {name: tensor.detach().half().cpu().contiguous() for name, tensor in tensors.items()}
    partial = path.with_suffix(".partial")
    partial.write_bytes(save(halves, {"dcpp": json.dumps(about)}))
    partial.replace(path)


def read_about(path: Path) -> dict[str, Any]:
    """What a file says it holds; nothing if dcpp did not write it."""
    try:
        with safe_open(path, "pt") as file:
            about = json.loads((file.metadata() or {})["dcpp"])
    except (OSError, SafetensorError, KeyError, ValueError):
        return {}
    return about if isinstance(about, dict) else {}


def identity(path: Path) -> dict[str, Any]:
    """What a run's record knows a weights file by: its name, and its hash or, if it is large, its size."""
    if (size := path.stat().st_size) > LARGEST_HASHED:
        return {"weights": path.name, "bytes": size}
    return {"weights": path.name, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}


def is_published(name: str, checkpoint: Path | None, backbone_weights: Path | None) -> bool:
    """Whether the model is to come from a published file alone. Refuses files that cannot be meant for ``name``."""
    if name == "builtin":
        for path in filter(None, (checkpoint, backbone_weights)):
            if not read_about(path):
                raise InputError(
                    f"{path} is damaged, or dcpp train did not write it. "
                    "For a published checkpoint, give the --backbone that it is for; dcpp models lists them."
                )
    elif checkpoint and read_about(checkpoint):
        return False
    if checkpoint and backbone_weights:
        raise InputError(f"{checkpoint} holds its own backbone. Leave out --backbone-weights.")
    return name != "builtin"


@contextmanager
def reading(path: Path, what: str, **expected: Any) -> Iterator[tuple[dict[str, Any], dict[str, Tensor]]]:
    """The metadata, which must have the ``expected`` entries, and the tensors. A mismatch inside is an InputError."""
    try:
        tensors, about = load_file(path), read_about(path)
        if wrong := [name for name, value in expected.items() if about.get(name) != value]:
            raise ValueError(f"its {wrong[0]} is {about.get(wrong[0], 'not stated')}")
        yield about, {name: tensor.float() for name, tensor in tensors.items()}
    except InputError:
        raise
    except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(
            f"{path} is not {what} that this dcpp can read ({cause}). Give a file that `dcpp train` wrote."
        ) from error
