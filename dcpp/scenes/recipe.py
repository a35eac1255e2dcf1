"""The table ``[scenes]`` of a recipe. Imports no torch."""

from dataclasses import dataclass, field

from dcpp.networks.shape import UNetShape

SCENE_BACKBONES = ("builtin", "movis")


@dataclass(frozen=True)
class ScenesRecipe:
    """The three parts of MOVIS, each with a switch, and what they are trained on."""

    backbone: str = "builtin"
    structure: bool = True  # depth and instances as input
    mask_task: bool = True  # the target's instance mask as a second output
    mask_weight: float = 0.1  # of that task's squared error
    schedule: bool = True  # timesteps that move from layout to detail; otherwise they are uniform
    sketches: float = 0.0  # the share of samples that come with the input's reprojection
    procedural: float = 0.3  # the share of pieces that are not from the mesh folder
    unet: UNetShape = field(default_factory=UNetShape)  # of a new built-in model

    def __post_init__(self) -> None:
        if self.backbone not in SCENE_BACKBONES:
            raise ValueError(f"backbone must be one of {', '.join(SCENE_BACKBONES)}, not {self.backbone!r}")
        if not (0 <= self.sketches <= 1 and 0 <= self.procedural <= 1 and self.mask_weight > 0):
            raise ValueError("sketches and procedural must be from 0 to 1, and mask_weight positive")
        if self.sketches and (self.backbone != "builtin" or not self.structure):
            raise ValueError("sketches need the builtin backbone, and structure")
