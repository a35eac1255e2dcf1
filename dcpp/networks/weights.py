"""The weights files that dcpp writes: safetensors in half precision, with what they hold in the metadata."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor

from dcpp.errors import InputError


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
