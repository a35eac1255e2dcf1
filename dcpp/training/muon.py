"""Muon (Jordan et al., 2024) for convolutions as well as matrices, with Adam for whatever is too small for it."""

from collections.abc import Callable, Iterable
from typing import Any

import torch
from torch import Tensor

NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)
ADAM_SIZE = 0.2  # the typical size of Adam's update; matching it lets one learning rate serve both
ADAM_BOOST = 3.0  # gains, biases and heads are few and have far to go


def orthogonalised(matrix: Tensor, steps: int = 5) -> Tensor:
    """``matrix`` with every singular value brought near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalised(matrix.T, steps).T
    a, b, c = NEWTON_SCHULZ
    x = matrix / (matrix.norm() + 1e-12)
    for _ in range(steps):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x


class Muon(torch.optim.Optimizer):
    def __init__(self, groups: Iterable[dict[str, Any]], lr: float, weight_decay: float) -> None:
        super().__init__(groups, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Callable[[], float] | None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for parameter in group["params"]:
                if parameter.grad is None:
                    continue
                state, gradient = self.state[parameter], parameter.grad
                if not state:
                    state.update(mean=torch.zeros_like(parameter), step=0)
                state["step"] += 1
                if parameter.ndim in (2, 4) and min(len(parameter), parameter[0].numel()) >= 16:
                    ahead = gradient.lerp(state["mean"].lerp_(gradient, 0.05), 0.95).flatten(1)
                    update = orthogonalised(ahead).view(parameter.shape) * (ADAM_SIZE * max(ahead.shape) ** 0.5)
                    parameter.mul_(1 - group["lr"] * group["weight_decay"])
                else:
                    square = state.setdefault("square", torch.zeros_like(parameter)).lerp_(gradient**2, 0.01)
                    mean = state["mean"].lerp_(gradient, 0.1) / (1 - 0.9 ** state["step"])
                    update = ADAM_BOOST * mean / ((square / (1 - 0.99 ** state["step"])).sqrt() + 1e-8)
                parameter.sub_(update, alpha=group["lr"])
