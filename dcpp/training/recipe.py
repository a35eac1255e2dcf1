"""A recipe: the TOML file that says what to train and how. Imports no torch."""

import math
import tomllib
from collections.abc import Collection
from dataclasses import dataclass, field, fields, replace
from pathlib import Path

import dcpp_models

from dcpp.backbones.catalogue import BACKBONES
from dcpp.errors import InputError
from dcpp.lifting.shape import Shape
from dcpp.networks.shape import InjectionShape, TriplaneShape, UNetShape
from dcpp.scenes.recipe import ScenesRecipe
from dcpp.tables import from_table

COURSES = {
    "depth": "dcpp.training.depth:DepthCourse",
    "views": "dcpp.training.views:ViewsCourse",
    "scenes": "dcpp.training.scenes:ScenesCourse",
}


@dataclass(frozen=True)
class ViewsRecipe:
    """The table ``[views]``: DreamComposer++ on one backbone."""

    backbone: str = "builtin"
    stage: int = 1  # 0 trains the backbone on single views, 1 the lifter, 2 the lifter and the injection
    inputs: tuple[int, ...] = (2, 3)  # a sample's number of inputs is one of these
    azimuths: int = 36  # on each of a mesh's two rings
    rays: int = 0  # per target, that the lifter learns from; with 0, all
    lifting_weight: float = 0.1  # of the lifter's own loss in stage 2
    injection_rate: float = 1.0  # the injection's learning rate over the lifter's
    depth_hints: float = 0.0  # the share of stage 2's steps whose hints imitate the depth lifter's
    frozen: bool = True  # the backbone, in stage 2
    unet: UNetShape = field(default_factory=UNetShape)  # of a new built-in backbone
    triplane: TriplaneShape = field(default_factory=TriplaneShape)
    injection: InjectionShape = field(default_factory=InjectionShape)

    def __post_init__(self) -> None:
        _check_choice("backbone", self.backbone, BACKBONES)
        _check_choice("stage", self.stage, (0, 1, 2))
        if not self.inputs or not all(1 <= count <= self.azimuths for count in self.inputs):
            raise ValueError("inputs must be from 1 to the number of azimuths")
        if not (0 <= self.depth_hints <= 1 and min(self.rays, self.lifting_weight, self.injection_rate) >= 0):
            raise ValueError("depth_hints must be from 0 to 1; rays, lifting_weight and injection_rate not negative")


@dataclass(frozen=True)
class Recipe:
    objective: str = "depth"
    steps: int = 15_000
    minutes: float = math.inf  # the schedule is shortened to end within this much training time
    tiles: int = 12  # of the depth objective, per step, process and accumulated part
    drawings: float = 0.33  # the share of the depth objective's objects that are seen level and without perspective
    batch: int = 16  # of the other objectives: samples per step, over all processes and accumulated parts
    accumulate: int = 1  # parts that each process works through before a step
    optimiser: str = "muon"
    learning_rate: float = 4.5e-4
    weight_decay: float = 0.1
    warmup_steps: int = 30
    decay_share: float = 0.6  # the last part of the run, in which the learning rate falls to zero
    average_steps: int = 200  # the reach of the weight average that is saved
    bfloat16: bool = True
    fresh_objects: float = 1.0  # rendered per step and process
    window: int = 400  # recent objects that a step draws on, per worker; 5 MB each
    workers: int = 0  # processes that make the data; with 0 the training process does
    seed: int = 0
    save_every: int = 250
    validation_objects: int = 48
    start_from: str = ""  # weights to go on from, relative to the recipe; they bring their own network shapes
    network: Shape = field(default_factory=Shape)  # the depth lifter's
    views: ViewsRecipe = field(default_factory=ViewsRecipe)
    scenes: ScenesRecipe = field(default_factory=ScenesRecipe)

    def __post_init__(self) -> None:
        _check_choice("objective", self.objective, COURSES)
        _check_choice("optimiser", self.optimiser, ("muon", "adamw"))
        if not 0 <= self.drawings <= 1:
            raise ValueError(f"drawings must be from 0 to 1, not {self.drawings}")
        may_be_zero = ("drawings", "weight_decay", "warmup_steps", "workers", "seed")
        for option in fields(self):
            value = getattr(self, option.name)
            if option.type in (int, float) and not (value > 0 or (value == 0 and option.name in may_be_zero)):
                raise ValueError(f"{option.name} must be positive, not {value}")

    def rate_at(self, step: int, progress: float) -> float:
        """The learning rate of ``step``, with the share ``progress`` of the run done."""
        return self.learning_rate * min(1, (step + 1) / (self.warmup_steps + 1), (1 - progress) / self.decay_share)

    def samples(self, index: int, parts: int) -> tuple[int, range]:
        """The step of lesson ``index``, and which of its samples the lesson holds."""
        step, part = divmod(index, parts)
        return step, range(part, self.batch, parts)


def find_recipe(name: Path) -> Path:
    """The file itself or, for a bare name such as ``depth``, the built-in recipe."""
    builtin = dcpp_models.FOLDER / f"{name.name}.toml"
    return builtin if not name.is_file() and len(name.parts) == 1 and builtin.is_file() else name


def read_recipe(path: Path) -> Recipe:
    try:
        recipe = from_table(Recipe, tomllib.loads(path.read_text(encoding="utf-8-sig")))
        return replace(recipe, start_from=str(path.parent / recipe.start_from)) if recipe.start_from else recipe
    except (OSError, ValueError) as error:
        raise InputError(f"{path} is not a recipe: {error}. See models/depth.toml for an example.") from error


def _check_choice(name: str, value: object, choices: Collection[object]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(str, choices))}, not {value!r}")
