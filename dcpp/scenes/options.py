"""The options of ``dcpp scene``."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from dcpp.errors import InputError
from dcpp.options import ModelOptions, Option, Options
from dcpp.scenes.recipe import SCENE_BACKBONES

SEGMENTER = "facebook/sam-vit-base"  # Apache-2.0
DEPTH_MODEL = "depth-anything/Depth-Anything-V2-Small-hf"  # Apache-2.0, unlike its larger sizes
SCENE_LIFTERS = ("depth", "none")


@dataclass(frozen=True)
class SceneOptions(Options):
    """What is known of the picture, and the models that estimate the rest."""

    depth: Annotated[Path | None, Option("The depth map: .npy or PNG. Default: from --depth-model.", "FILE")] = None
    instances: Annotated[
        Path | None, Option("An id per object, the lowest for the background. Default: from --segmenter.", "FILE")
    ] = None
    elevation: Annotated[
        float | None, Option("Positive from above. Default: estimated.", "DEG", (-90, 90), flag="--elevations")
    ] = None
    fov: Annotated[
        float | None, Option("The angle across the longer side. Default: from EXIF, or 49.", "DEG", (0.1, 170))
    ] = None
    distance: Annotated[
        float | None, Option("From the origin. With --elevations and --fov, the camera is exact.", "D", (1e-3, 1000))
    ] = None
    segmenter: Annotated[str, Option("A SAM model: its hub name or folder.", "MODEL")] = SEGMENTER
    depth_model: Annotated[str, Option("A monocular depth model: its hub name or folder.", "MODEL")] = DEPTH_MODEL

    @property
    def exact(self) -> bool:
        return None not in (self.elevation, self.fov, self.distance)


@dataclass(frozen=True)
class SceneModelOptions(ModelOptions):
    """What makes a scene's views."""

    backbone: Annotated[str, Option("The diffusion model; see dcpp models.", choices=SCENE_BACKBONES)] = "builtin"
    lifter: Annotated[
        str | None,
        Option(
            "depth reprojects the input's pixels; none leaves all to the backbone. Default: depth, but none for movis.",
            choices=SCENE_LIFTERS,
        ),
    ] = None
    conditioning: Annotated[str | None, Option("Scenes have no choice of it.", on_command_line=False)] = None
    symmetry: Annotated[bool, Option("Scenes assume none.", on_command_line=False)] = True


def check_scene_model(model: ModelOptions) -> None:
    """Refuses what only single objects have."""
    for flag, value, choices in (
        ("--backbone", model.backbone, SCENE_BACKBONES),
        ("--lifter", model.lifter or "depth", SCENE_LIFTERS),
    ):
        if value not in choices:
            raise InputError(f"{flag} {value} is not available for scenes. Choose from: {', '.join(choices)}.")
    if model.conditioning:
        raise InputError("--conditioning is not available for scenes. Leave it out.")
