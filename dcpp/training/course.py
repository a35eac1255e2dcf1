"""What the training loop needs to know of an objective."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor, nn
from torch.utils.data import Dataset

SHOWN = 8  # targets of a lesson, in a sample picture


class Course(nn.Module, ABC):
    """Made from a recipe and the machine's options. A lesson is anything with a method ``to(device)``."""

    weights_name: str

    @abstractmethod
    def trained(self) -> nn.Module:
        """What learns. Its state is kept for resuming, and averaged over the steps."""

    def groups(self) -> list[tuple[list[nn.Parameter], float]]:
        """The parameters, each group with its multiple of the learning rate."""
        return [(list(self.trained().parameters()), 1.0)]

    @abstractmethod
    def lessons(self, parts: int) -> Dataset[Any]:
        """Item ``step * parts + part`` is that part of a step's batch. It depends on nothing else but the recipe."""

    @abstractmethod
    def forward(self, lesson: Any) -> dict[str, Tensor]:
        """``loss``, and other figures for the log."""

    @abstractmethod
    def validation(self) -> dict[str, list[Any]]:
        """Fixed lessons from objects that are not trained on, under the names that the log gives them."""

    @abstractmethod
    def picture(self, validation: dict[str, list[Any]]) -> Image.Image:
        """Something to judge the progress by."""

    @abstractmethod
    def save(self, path: Path, steps: int) -> None: ...


def sample_sheet(lessons: Iterable[Sequence[Tensor]]) -> Image.Image:
    """A column for each of a lesson's first targets. A lesson is rows of pictures (N, 3 or 4, S, S) from -1 to 1."""
    columns = [column for rows in lessons for column in torch.cat([row[:SHOWN, :3].float() for row in rows], dim=2)]
    return Image.fromarray((torch.cat(columns, dim=2).clamp(-1, 1) * 127.5 + 128).byte().permute(1, 2, 0).cpu().numpy())
