"""Steps that differ between the CPU and a GPU.

A GPU works through a queue. Reading a value back, or learning how many a mask selects, waits until that is empty.
"""

import torch
from numpy.typing import ArrayLike
from torch import Tensor


def beside(like: Tensor, values: ArrayLike) -> Tensor:
    """As ``like.new_tensor(values)``, which would wait for the GPU."""
    return torch.tensor(values, dtype=like.dtype).to(like.device, non_blocking=like.is_cuda)


def covering(wanted: Tensor) -> Tensor:
    """Indices that include all those set in ``wanted`` (N,). A GPU has done the rest sooner than it has found them."""
    return torch.arange(len(wanted), device=wanted.device) if wanted.is_cuda else wanted.nonzero()[:, 0]


def add_at(totals: Tensor, axis: int, index: Tensor, amounts: Tensor) -> Tensor:
    """As ``totals.index_add_``, which on a GPU adds the amounts of one place in a different order every time."""
    if not totals.is_cuda:
        return totals.index_add_(axis, index, amounts)
    totals.movedim(axis, 0).index_put_((index,), amounts.movedim(axis, 0), accumulate=True)
    return totals
