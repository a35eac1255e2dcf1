"""Batches for MOVIS: pairs of views of composed scenes. A sample depends only on the seed, its step and its number."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import Dataset

from dcpp.backbones.optics import Optics
from dcpp.backbones.scene import TIMESTEPS, Prompt, SceneBackbone
from dcpp.data.render import MeshRenderer, Render
from dcpp.data.scenes import PIECES, compose
from dcpp.diffusion.pictures import as_tensor
from dcpp.scenes.backbone import prompt_of
from dcpp.scenes.reprojection import PLANES, Reprojection, Sketch
from dcpp.training.recipe import Recipe
from dcpp.training.shoots import random_light

VIEWS = 8  # of a scene
SKETCH_SIZE, SKETCH_CELLS = 112, 22  # of the input that is reprojected, and of its solids: coarser than in use
TIMESTEP_DEVIATION = 200
LAYOUT_FIRST = ((0.4, 0.6), (1000, 500))  # shares of the run, and the timesteps' mean there
UNCONDITIONED = 0.05  # the share of samples with no condition, for a backbone that uses guidance


@dataclass(frozen=True, eq=False)
class SceneLesson:
    prompt: Prompt
    pictures: Tensor  # (N, 4, S, S) of the targets
    instances: Tensor  # (N, S, S)
    timesteps: Tensor  # (N,)
    noise: Tensor  # (N, C, s, s)
    conditioned: Tensor  # (N,) 1 or 0

    def to(self, device: torch.device | str) -> SceneLesson:
        return SceneLesson(*(value.to(device) for value in vars(self).values()))


@dataclass(frozen=True, eq=False)
class Sitting:
    """A scene from several cameras, and the first one's reprojection into each of the others, if that is wanted."""

    views: list[Render]
    sketches: list[Sketch]


def random_timestep(random: Generator, progress: float, schedule: bool) -> int:
    """Layout first, detail later: a truncated normal whose mean falls during the run."""
    if not schedule:
        return int(random.integers(TIMESTEPS))
    while not 0 <= (timestep := random.normal(np.interp(progress, *LAYOUT_FIRST), TIMESTEP_DEVIATION)) < TIMESTEPS:
        pass
    return int(timestep)


class SceneLessons(Dataset[SceneLesson]):
    """A step draws on a window of recent scenes, which slides on by the recipe's ``fresh_objects``."""

    def __init__(self, meshes: Sequence[Path], recipe: Recipe, backbone: SceneBackbone, parts: int) -> None:
        self.meshes, self.recipe, self.parts = meshes, recipe, parts
        self.size, self.guided = backbone.size, backbone.guidance != 1
        self.noise_shape = (backbone.channels, backbone.latent_size, backbone.latent_size)
        self._sittings: dict[int, Sitting] = {}

    def __getitem__(self, index: int) -> SceneLesson:
        recipe = self.recipe
        step, numbers = recipe.samples(index, self.parts)
        randoms = [np.random.default_rng([recipe.seed, step, number]) for number in numbers]
        newest = 4 + int(step * recipe.fresh_objects)
        self._sittings = {key: each for key, each in self._sittings.items() if key >= newest - recipe.window}
        sittings = []
        for random in randoms:
            key = int(random.integers(max(0, newest - recipe.window), newest))
            if key not in self._sittings:
                self._sittings[key] = self.sitting(np.random.default_rng([recipe.seed, key, 0, 1]))
            sittings.append(self._sittings[key])
        timesteps = [random_timestep(random, step / recipe.steps, recipe.scenes.schedule) for random in randoms]
        return self.lesson(sittings, randoms, timesteps, recipe.scenes.sketches)

    def sitting(self, random: Generator) -> Sitting:
        settings = self.recipe.scenes
        scene = compose(random, self.meshes, settings.procedural)
        renderer = MeshRenderer(scene.parts, random_light(random, rays=8000))
        fov = random.uniform(20, 70) if settings.backbone == "builtin" and random.random() < 0.2 else Optics.fov
        views = [renderer.render(scene.camera(random, self.size, fov)) for _ in range(VIEWS)]
        if not settings.sketches:
            return Sitting(views, [])
        first = renderer.render(views[0].camera.resized(SKETCH_SIZE, SKETCH_SIZE), antialias=False)
        reprojection = Reprojection(first, SKETCH_CELLS)
        return Sitting(views, [reprojection.sketch(view.camera) for view in views[1:]])

    def lesson(
        self, sittings: Sequence[Sitting], randoms: Sequence[Generator], timesteps: Sequence[int], sketched: float
    ) -> SceneLesson:
        samples = [
            _sample(each, random, random.random() < sketched) for each, random in zip(sittings, randoms, strict=True)
        ]
        inputs, targets, sketches = zip(*samples, strict=True)
        return SceneLesson(
            prompt_of(inputs, [target.camera for target in targets], sketches),
            as_tensor([target.rgba for target in targets]),
            torch.from_numpy(np.stack([target.instances for target in targets])).long(),
            torch.tensor(timesteps),
            torch.from_numpy(np.stack([random.standard_normal(self.noise_shape, np.float32) for random in randoms])),
            torch.tensor([float(not self.guided or random.random() >= UNCONDITIONED) for random in randoms]),
        )


def _sample(sitting: Sitting, random: Generator, sketched: bool) -> tuple[Render, Render, Sketch | None]:
    """An input, a target and maybe its sketch, with the colours in another order and the objects numbered anew."""
    first, second = (0, random.integers(1, VIEWS)) if sketched else random.choice(VIEWS, 2, replace=False)
    colours, shown = (
        random.permutation(3),
        np.bincount(sitting.views[first].instances.ravel(), minlength=PIECES[1] + 1) > 0,
    )
    numbers = np.r_[0, 1 + np.argsort(np.argsort(random.random(PIECES[1]) - shown[1:]))]  # hidden objects come last
    source, target = (
        Render(view.rgba[..., [*colours, 3]], view.depth, numbers[view.instances], view.camera)
        for view in (sitting.views[first], sitting.views[second])
    )
    if not sketched:
        return source, target, None
    sketch = sitting.sketches[second - 1]
    return source, target, Sketch(sketch.planes[..., [*colours, *range(3, PLANES)]], numbers[sketch.instances])
