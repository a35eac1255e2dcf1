"""The objective of MOVIS: the diffusion loss, and the squared error of the target's instance mask."""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from dcpp.backbones.scene import TIMESTEPS, SceneBackbone
from dcpp.data.objects import split_meshes
from dcpp.errors import InputError
from dcpp.options import TrainOptions
from dcpp.scenes.builtin import BuiltinScenes
from dcpp.scenes.weights import load_scene_model, save_scene_model
from dcpp.training.course import Course, sample_sheet
from dcpp.training.recipe import Recipe
from dcpp.training.scene_lessons import SceneLesson, SceneLessons


class ScenesCourse(Course):
    weights_name = "scene.safetensors"

    def __init__(self, recipe: Recipe, options: TrainOptions) -> None:
        super().__init__()
        if options.renders:
            raise InputError("Scenes are composed from meshes, not from --renders. Give a folder with --meshes.")
        self.recipe, self.settings = recipe, recipe.scenes
        self.meshes, self.held_out = split_meshes(options.meshes) if options.meshes else ([], [])
        name, start = self.settings.backbone, Path(recipe.start_from) if recipe.start_from else None
        if name == "builtin" and not (start or options.backbone_weights):
            self.settings.unet.check_size(BuiltinScenes.size, "scenes.unet")
            self.model: SceneBackbone = BuiltinScenes(self.settings.unet)
        else:
            self.model = load_scene_model(name, start, options.backbone_weights)
        self.model.structure, self.model.sketched = self.settings.structure, self.settings.sketches > 0
        self.model.eval().requires_grad_(False)
        self.trained().requires_grad_()

    def trained(self) -> nn.Module:
        return self.model.denoiser()

    def lessons(self, parts: int) -> SceneLessons:
        return SceneLessons(self.meshes, self.recipe, self.model, parts)

    def forward(self, lesson: SceneLesson) -> dict[str, Tensor]:
        return self._worked(lesson)[0]

    def validation(self) -> dict[str, list[SceneLesson]]:
        """From pure noise, which is where the layout is decided."""
        random, lessons = np.random.default_rng(2**32), SceneLessons(self.held_out, self.recipe, self.model, 1)
        sittings, at_once = (
            [lessons.sitting(random) for _ in range(self.recipe.validation_objects)],
            self.model.views_at_once,
        )
        groups = [sittings[start : start + at_once] for start in range(0, len(sittings), at_once)]
        kinds = {"held_out": 0} | ({"reprojected": 1} if self.model.sketched else {})
        return {
            name: [lessons.lesson(each, [random] * len(each), [TIMESTEPS - 1] * len(each), share) for each in groups]
            for name, share in kinds.items()
        }

    def picture(self, validation: dict[str, list[SceneLesson]]) -> Image.Image:
        """A column per target: the input, the clean estimate and the truth."""

        def rows(lesson: SceneLesson) -> list[Tensor]:
            made = self.model.decode(*self._worked(lesson)[1], lesson.prompt.counts)[0]
            return [lesson.prompt.pictures, made, lesson.pictures]

        return sample_sheet(rows(group[0]) for group in validation.values())

    def save(self, path: Path, steps: int) -> None:
        save_scene_model(self.model, path, steps)

    def _worked(self, lesson: SceneLesson) -> tuple[dict[str, Tensor], tuple[Tensor, Tensor]]:
        """The figures, and the estimates of the picture's latent and of the mask's."""
        model, sigma = self.model, self.model.sigma_at(lesson.timesteps)
        with torch.no_grad():
            clean, true_mask = model.encode(lesson.pictures, lesson.instances, lesson.prompt.counts)
        kept = lesson.conditioned
        conditions = [each * kept.view(-1, *[1] * (each.ndim - 1)) for each in model.embed(lesson.prompt)]
        estimate, mask = model.denoise(clean + sigma.view(-1, 1, 1, 1) * lesson.noise, sigma, conditions)
        diffusion = ((estimate - clean).square().mean(dim=(1, 2, 3)) * model.loss_weight(sigma)).mean()
        mask_error = (mask - true_mask).square().mean()
        loss = diffusion + self.settings.mask_weight * self.settings.mask_task * mask_error
        return {"loss": loss, "diffusion": diffusion, "mask": mask_error}, (estimate, mask)
