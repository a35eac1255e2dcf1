"""A recipe: the TOML file that says what to train and how."""

import math
import tomllib
from dataclasses import dataclass, field, fields, replace
from pathlib import Path

import dcpp_models

from dcpp.errors import InputError
from dcpp.lifting.shape import Shape


@dataclass(frozen=True)
class Recipe:
    steps: int = 15_000
    minutes: float = math.inf  # the schedule is shortened to end within this much training time
    tiles: int = 12  # per step and process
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
    start_from: str = ""  # weights to go on from, relative to the recipe; they bring their own network shape
    network: Shape = field(default_factory=Shape)

    def __post_init__(self) -> None:
        may_be_zero = ("weight_decay", "warmup_steps", "workers", "seed")
        for option in fields(self):
            value = getattr(self, option.name)
            if type(value) is not option.type and not (option.type is float and type(value) is int):
                raise ValueError(f"{option.name} must be of type {getattr(option.type, '__name__', '')}, not {value!r}")
            if option.type in (int, float) and not (value > 0 or (value == 0 and option.name in may_be_zero)):
                raise ValueError(f"{option.name} must be positive, not {value}")

    def rate_at(self, step: int, progress: float) -> float:
        """The learning rate of ``step``, with the share ``progress`` of the run done."""
        return self.learning_rate * min(1, (step + 1) / (self.warmup_steps + 1), (1 - progress) / self.decay_share)


def find_recipe(name: Path) -> Path:
    """The file itself or, for a bare name such as ``depth``, the built-in recipe."""
    builtin = dcpp_models.FOLDER / f"{name.name}.toml"
    return builtin if not name.is_file() and len(name.parts) == 1 and builtin.is_file() else name


def read_recipe(path: Path) -> Recipe:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        if unknown := sorted(set(table) - {option.name for option in fields(Recipe)}):
            raise ValueError(f"there is no setting {unknown[0]!r}")
        recipe = Recipe(**{**table, "network": Shape.from_table(table.get("network", {}))})
        return replace(recipe, start_from=str(path.parent / recipe.start_from)) if recipe.start_from else recipe
    except (OSError, ValueError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not a recipe: {error}. See models/depth.toml for an example.") from error
