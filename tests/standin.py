"""A GPU for machines that have none: the numbers are the CPU's, and the rules of placement are a GPU's.

Within ``gpu(kind)`` a tensor that was sent to that device reports it, may not meet tensors of the CPU, and cannot be
read as an array. Half precision is real. This says nothing of a real device's kernels, memory or speed.
"""

import sys
from collections import Counter
from contextlib import contextmanager

import numpy as np
import pytest
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from dcpp import devices
from dcpp.diffusion import loading
from dcpp.lifting import weights

CPU = torch.device("cpu")
READS = {"item", "tolist", "__bool__", "__float__", "__int__", "__index__", "equal", "allclose"}
COUNTS = {"nonzero", "argwhere", "masked_select", "unique", "unique_consecutive", "bincount"}
UNORDERED = {"index_add", "index_add_", "scatter_add", "scatter_add_"}
MAY_MIX = {"copy_", "_has_compatible_shallow_copy_type", "__set__", "_parse_to", "view_as", "expand_as"}


def is_placed(value):
    """The mark is on the storage, so that views and parameters share it."""
    return isinstance(value, Tensor) and hasattr(value.untyped_storage(), "placed")


class Gpu(TorchFunctionMode):
    def __init__(self, kind):
        super().__init__()
        self.device = torch.device(kind, 0)
        self.used = Counter()  # the names of the operations that ran on it
        self.halved = set()  # the functions of dcpp in whose calls it made numbers of half precision
        self.waits = Counter()  # by the functions of dcpp that were running, innermost first

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, dict(kwargs or {})
        if name == "__get__":
            return self._attribute(function, args[0])
        if name in ("to", "cpu", "type_as"):
            return self._moved(name, args, kwargs)
        leaves = tree_leaves((args, kwargs))
        placed, sent = any(map(is_placed, leaves)), False
        if (asked := kwargs.get("device")) is not None and torch.device(asked).type != "meta":
            placed, kwargs["device"] = torch.device(asked).type == self.device.type, CPU
            sent = placed and name in ("tensor", "as_tensor") and not is_placed(args[0])
        elif placed and name not in MAY_MIX:
            self._check(name, args, leaves)
        result = function(*args, **kwargs)
        if sent:
            result = result.clone()
        if sent or (placed and self._waits(name, args, leaves)):
            self.waits[_callers()] += 1
        return self._marked(name, result) if placed and name not in ("copy_", "_parse_to") else result

    def _attribute(self, getter, tensor):
        answers = {"device": self.device, "is_cpu": False, f"is_{self.device.type}": True}
        name = getter.__self__.__name__
        return answers[name] if name in answers and is_placed(tensor) else getter(tensor)

    def _moved(self, name, args, kwargs):
        tensor, other = args[0], args[1] if len(args) > 1 else None
        if name == "cpu":
            device, dtype, queued = CPU, None, False
        elif isinstance(other, Tensor):
            device, dtype, queued = self.device if is_placed(other) else other.device, other.dtype, False
        else:
            device, dtype, queued, _ = torch._C._nn._parse_to(
                *args[1:], **{k: kwargs[k] for k in kwargs.keys() - {"copy"}}
            )
        placed = is_placed(tensor) if device is None else device.type == self.device.type
        crosses = placed != is_placed(tensor)
        if crosses and not (placed and queued):
            self.waits[_callers()] += 1
        layout = kwargs.get("memory_format", torch.preserve_format)
        result = tensor.to(None if placed else device, dtype, copy=crosses or "copy" in kwargs, memory_format=layout)
        return self._marked(name, result) if placed else result

    def _check(self, name, args, leaves):
        if name in ("numpy", "__array__"):
            raise TypeError(f"a tensor on {self.device} is no array")
        if name in ("__getitem__", "__setitem__") and is_placed(args[0]):
            leaves = args[2:]  # the indices may be the CPU's
        strangers = [each for each in leaves if isinstance(each, Tensor | np.ndarray) and each.ndim]
        if name != "new_tensor" and not all(map(is_placed, strangers)):
            raise RuntimeError(f"{name} got tensors of both {self.device} and the CPU")
        if name in UNORDERED and len(args[2].unique()) < args[2].numel():
            raise RuntimeError(f"{name} would round differently in every run")

    def _waits(self, name, args, leaves):
        if name in ("__getitem__", "__setitem__"):
            indices = [each for each in tree_leaves(args[1]) if isinstance(each, Tensor)]
            return any(each.dtype == torch.bool or not is_placed(each) for each in indices)
        repeats = name == "repeat_interleave" and sum(isinstance(each, Tensor) for each in leaves) > 1
        return name in READS | COUNTS | {"new_tensor"} or repeats

    def _marked(self, name, result):
        for tensor in (each for each in tree_leaves(result) if isinstance(each, Tensor)):
            if tensor.dtype == torch.float64 and self.device.type == "mps":
                raise TypeError("MPS has no float64")
            if tensor.dtype == torch.float16 and name != "half":
                self.halved.update(_callers())
            tensor.untyped_storage().placed = True
            self.used[name] += 1
        return result


def _callers():
    frame, names = sys._getframe(), []
    while frame := frame.f_back:
        if frame.f_globals.get("__name__", "").startswith("dcpp.") and "<locals>.<" not in frame.f_code.co_qualname:
            names.append(frame.f_code.co_qualname)
    return tuple(names)


def forget_models():
    for cached in (devices._best, loading._cached, weights._cached):
        cached.cache_clear()


@contextmanager
def gpu(kind):
    """PyTorch then finds one GPU, of the ``kind`` "cuda" or "mps". Yields its ``Gpu``."""
    start = torch.autocast.__init__

    def on_cpu(self, device_type, *args, **kwargs):
        start(self, "cpu", *args, **kwargs)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch.cuda, "is_available", lambda: kind == "cuda")
        patch.setattr(torch.cuda, "device_count", lambda: int(kind == "cuda"))
        patch.setattr(torch.backends.mps, "is_available", lambda: kind == "mps")
        patch.setattr(torch.autocast, "__init__", on_cpu)
        forget_models()
        try:
            with Gpu(kind) as mode:
                yield mode
        finally:
            forget_models()
