"""Published checkpoints, safetensors or pickled: mapped into memory, and with none of a pickle's code run."""

from __future__ import annotations

import pickle
import re
import zipfile
from collections import OrderedDict
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any, TypeVar

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from dcpp.errors import InputError

Module = TypeVar("Module", bound=nn.Module)
Renames = Sequence[tuple[str, str | Callable[[re.Match[str]], str]]]  # for re.sub, in turn
Cut = Callable[[str, Tensor], Tensor]  # from a parameter's name and the stored tensor to the part that is meant
NAMED = 3  # tensors, in a message


class Checkpoint:
    """A file's tensors, and the account of which of them a model has taken."""

    def __init__(self, tensors: Mapping[str, Tensor], path: Path | str, what: str) -> None:
        self.tensors, self.path, self.what = tensors, path, what
        self.taken: set[str] = set()
        self.skipped: set[str] = set()

    @classmethod
    def read(cls, path: Path, what: str) -> Checkpoint:
        """``what`` is the model that it should hold, as messages name it."""
        if not path.is_file():
            raise InputError(f"{path} is not a file. Give a checkpoint of {what}.")
        try:
            stored: Any = _unpickled(path) if zipfile.is_zipfile(path) else load_file(path)
            named = stored.get("state_dict", stored).items()
            tensors = {name: each for name, each in named if isinstance(name, str) and isinstance(each, Tensor)}
        except (PermissionError, MemoryError):
            raise
        except Exception as error:  # a damaged pickle may raise any kind
            raise InputError(
                f"{path} is damaged, incomplete, or neither a ckpt nor a safetensors file.\n"
                f"Give a whole checkpoint of {what}. If dcpp fetched this one, remove it to have it fetched again."
            ) from error
        return cls(tensors, path, what)

    def has(self, prefix: str) -> bool:
        return any(name.startswith(prefix) for name in self.tensors)

    def size(self, name: str, axis: int = 0) -> int:
        """The length of one axis of a tensor, by which a network's own sizes are known."""
        if name not in self.tensors or self.tensors[name].dim() <= axis or not self.tensors[name].numel():
            raise self.mismatch("lacks", [name])
        return self.tensors[name].shape[axis]

    def width(self, name: str, multiple: int = 32) -> int:
        """The first axis, which groups or heads must be able to divide."""
        if self.size(name) % multiple:
            raise self.mismatch("has another shape for", [name])
        return self.size(name)

    def count(self, prefix: str) -> int:
        """How many numbered layers follow ``prefix``."""
        return len({name.removeprefix(prefix).split(".")[0] for name in self.tensors if name.startswith(prefix)})

    def fill(self, module: Module, source: Callable[[str], str], cut: Cut = lambda name, tensor: tensor) -> Module:
        """Gives a module, made under ``init_empty_weights``, its tensors. ``source`` gives their names in the file."""
        wanted = module.state_dict()
        sources = {name: source(name) for name in wanted}
        if missing := set(sources.values()) - self.tensors.keys():
            raise self.mismatch("lacks", missing)
        found = {name: _fitted(name, self.tensors[sources[name]], cut, wanted[name].shape) for name in wanted}
        if wrong := {sources[name] for name, tensor in found.items() if tensor is None}:
            raise self.mismatch("has another shape for", wrong)
        module.load_state_dict(found, assign=True)
        self.taken |= set(sources.values())
        return module.eval().requires_grad_(False)

    def skip(self, pattern: str) -> None:
        """Tensors whose whole name matches may be there, and are not needed."""
        self.skipped |= set(filter(re.compile(pattern).fullmatch, self.tensors)) - self.taken

    def finish(self) -> None:
        """Refuses a file that holds more than was taken or skipped."""
        if extra := self.tensors.keys() - self.taken - self.skipped:
            raise self.mismatch("also holds", extra)

    def mismatch(self, fault: str, names: Collection[str]) -> InputError:
        some = ", ".join(name[:120] for name in sorted(names)[:NAMED])
        more = f" and {len(names) - NAMED} more" if len(names) > NAMED else ""
        return InputError(
            f"{self.path} is not a checkpoint of {self.what}: it {fault} {some}{more}.\n"
            "Give the --backbone that the file is for; dcpp models lists them."
        )


def renamed(prefix: str, renames: Renames = ()) -> Callable[[str], str]:
    """From a parameter's name in dcpp to that in the file."""

    def source(name: str) -> str:
        for pattern, replacement in renames:
            name = re.sub(pattern, replacement, name)
        return prefix + name

    return source


def _fitted(name: str, stored: Tensor, cut: Cut, shape: torch.Size) -> Tensor | None:
    """In single precision, if it has the shape. A linear layer may be stored as a convolution of one pixel."""
    try:
        tensor = cut(name, stored)
    except (RuntimeError, IndexError):
        return None
    fits = tensor.shape[: len(shape)] == shape and tensor.numel() == shape.numel() and tensor.is_floating_point()
    return tensor.reshape(shape).float().contiguous() if fits else None


class _Inert:
    """Stands in for every class and function that a pickle names: it takes anything and does nothing."""

    def __init__(self, *arguments: Any, **keywords: Any) -> None: ...

    def __call__(self, *arguments: Any, **keywords: Any) -> _Inert:
        return self

    __setstate__ = __setitem__ = append = extend = add = __call__


class _TensorsOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        """Each answer but the built-in type is made anew, since a pickle may set attributes on it."""
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch._utils", "_rebuild_tensor_v2":
                return lambda *stored: torch._utils._rebuild_tensor(*stored[:4])
            case "torch._utils", "_rebuild_parameter":
                return lambda tensor, *rest: tensor
        return type("Inert", (_Inert,), {})


def _unpickled(path: Path) -> Any:
    """PyTorch's own ``weights_only`` refuses a whole file for the trainer's objects that Lightning leaves in it."""
    if "constants.pkl" in torch._C.PyTorchFileReader(str(path)).get_all_records():
        raise ValueError("TorchScript, which torch.load would run")
    reader = SimpleNamespace(__name__="tensors only", Unpickler=_TensorsOnly)
    return torch.load(path, "cpu", reader, weights_only=False, mmap=True)
