"""The table ``[scenes]`` of a recipe. Imports no torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ScenesRecipe:
    """The three parts of MOVIS, each with a switch."""

    structure: bool = True  # depth and instances as input
    mask_task: bool = True
    schedule: bool = True
