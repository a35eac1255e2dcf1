"""Which device does the work. Importing this module loads torch."""

from functools import cache

import torch

from dcpp.errors import InputError


def check_device(name: str) -> None:
    """Refuses a GPU that PyTorch does not find."""
    counts = {"cuda": torch.cuda.device_count, "mps": lambda: int(torch.backends.mps.is_available())}
    kind, _, index = name.partition(":")
    if kind in counts and int(index or 0) >= counts[kind]():
        raise InputError(f"--device {name}: PyTorch finds no such GPU. Use --device cpu.")


def chosen_device(name: str, *, suits_mps: bool = False) -> str:
    """Where a piece of work runs under ``--device name``.

    Apple's MPS gets only what ``suits_mps``: published networks of plain 2D layers. In some of the PyTorch versions
    that dcpp allows, it has no sampling of volumes or of a picture's border, which all of the geometry rests on.
    """
    check_device(name)
    name = _best() if name == "auto" else name
    return "cpu" if name == "mps" and not suits_mps else name


def mixed_precision(kind: str, wanted: bool = True) -> torch.autocast:
    """bfloat16 for training. A CPU that only emulates it is ten times slower in it than in float32."""
    native = kind == "cuda" or (kind == "cpu" and torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return torch.autocast(kind, torch.bfloat16, enabled=wanted and native)


@cache
def _best() -> str:
    if torch.cuda.is_available() and _computes("cuda"):
        return "cuda"
    return "mps" if torch.backends.mps.is_available() and _computes("mps") else "cpu"


def _computes(name: str) -> bool:
    """PyTorch also lists GPUs that it has no code for, and those of virtual machines that give it no memory."""
    try:
        return bool(torch.ones(1, device=name).add(1) == 2)
    except RuntimeError:
        return False
