"""The depth lifter's objective, its validation and its sample pictures."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn import functional

from dcpp.data.objects import Objects, split_meshes, validation_objects
from dcpp.errors import InputError
from dcpp.lifting.network import DepthNetwork
from dcpp.lifting.tiles import ALPHA, COLOUR, SIZE
from dcpp.lifting.weights import load_lifter, save_lifter
from dcpp.networks.layers import full_precision
from dcpp.options import TrainOptions
from dcpp.training.course import Course
from dcpp.training.lessons import Example, Lesson, Lessons
from dcpp.training.recipe import Recipe
from dcpp.training.shoots import random_cameras, shoot

LEVEL_WEIGHTS = (0.2, 0.25, 0.3, 0.4, 0.75)
SURFACE_WEIGHTS = (1.0, 0.6)  # the first surface and the last
SLOPE_WEIGHT = 1.0
VOTE_WEIGHT = 6.0
VALIDATION_LAYOUTS = {"two": (0, 2), "four": (0, 1, 2, 3)}


class DepthCourse(Course):
    """Laplace likelihood of both surfaces and a term on their slopes, at every level; and the vote's cross-entropy."""

    weights_name = "depth.safetensors"

    def __init__(self, recipe: Recipe, options: TrainOptions) -> None:
        super().__init__()
        if options.renders:
            raise InputError("The depth lifter learns from depths, which --renders lack. Train it with --meshes.")
        self.recipe = recipe
        self.meshes, self.held_out = split_meshes(options.meshes) if options.meshes else ([], [])
        if recipe.start_from:
            network = load_lifter(Path(recipe.start_from)).requires_grad_()
        else:
            network = DepthNetwork(recipe.network)
            network.trunk.load_state_dict(load_lifter().trunk.state_dict())  # frozen, so still as published
        network.trunk.requires_grad_(False)
        self.network: DepthNetwork = network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def trained(self) -> nn.Module:
        return self.network

    def lessons(self, parts: int) -> Lessons:
        return Lessons(Objects(self.meshes), self.recipe, parts * max(self.recipe.workers, 1))

    def validation(self) -> dict[str, list[Lesson]]:
        return validation_lessons(self.held_out, self.recipe.validation_objects)

    def picture(self, validation: dict[str, list[Lesson]]) -> Image.Image:
        return sample_picture(self.network, [validation["two"][0], validation["two"][-1]])

    def save(self, path: Path, steps: int) -> None:
        save_lifter(self.network, path, steps)

    def forward(self, lesson: Lesson) -> dict[str, Tensor]:
        prediction = self.network(lesson.batch)
        truth = torch.cat([lesson.offsets, lesson.known], dim=1)
        surfaces = truth.new_tensor(SURFACE_WEIGHTS).view(1, 2, 1, 1)
        loss = truth.new_zeros(())
        for estimate, weight in zip(prediction.estimates, LEVEL_WEIGHTS, strict=True):
            pooled = functional.avg_pool2d(truth, SIZE // estimate.shape[-1])
            known = pooled[:, 2:]
            shares = surfaces * known / (known.sum(dim=(2, 3), keepdim=True) + 0.03 * known[0].numel()) / len(known)
            error, log_doubt = estimate[:, :2] - pooled[:, :2] / known.clamp_min(1e-6), estimate[:, 2:]
            # Scaled by a root of the doubt (Seitzer et al.'s beta-NLL), or the hard pixels would be given up on.
            emphasis = ((log_doubt.detach() + 3) / 3).exp()
            loss = loss + weight * (shares * emphasis * (error.abs() * (-log_doubt).exp() + log_doubt + 4)).sum()
            size = known.shape[-1]
            for axis in (2, 3):  # the logarithm keeps occluding edges from drowning the rest
                both = shares.narrow(axis, 1, size - 1) * known.narrow(axis, 0, size - 1)
                loss = loss + weight * SLOPE_WEIGHT * (both * (error.diff(dim=axis).abs() * size / 2).log1p()).sum()

        fusion = self.network.fusion
        tables = fusion.tables(lesson.batch, prediction.estimates[-1], prediction.features)
        sets = [slice(*ends) for ends in pairwise(accumulate(lesson.batch.counts, initial=0))]
        with torch.no_grad(), full_precision(truth):
            points = [p.points(lesson.batch, tiles, estimate) for p, tiles in zip(lesson.probes, sets, strict=True)]
            inside = torch.stack([p.inside(each) for p, each in zip(lesson.probes, points, strict=True)])
        odds = torch.stack([fusion(lesson.batch, tables, *each) for each in zip(sets, points, strict=True)])
        vote = functional.binary_cross_entropy_with_logits(odds, inside)
        return {
            "loss": loss + VOTE_WEIGHT * vote,
            "depth_error": ((error[:, :1].abs() * known).sum(dim=(2, 3)) / known.sum(dim=(2, 3)).clamp_min(1)).mean(),
            "wrong_votes": ((odds > 0) != (inside > 0.5)).float().mean(),
        }


def validation_lessons(meshes: Sequence[Path], count: int) -> dict[str, list[Lesson]]:
    """Fixed lessons per layout, from held-out meshes, filled up with procedural objects."""
    random = np.random.default_rng(2**32)
    shoots = [shoot(model, random_cameras(random), random) for model in validation_objects(meshes, count, random)]
    groups = [shoots[start : start + 3] for start in range(0, count, 3)]
    return {
        name: [Lesson.of([Example.of(each, layout, random, varied=False) for each in group]) for group in groups]
        for name, layout in VALIDATION_LAYOUTS.items()
    }


@torch.no_grad()
def sample_picture(network: DepthNetwork, lessons: Sequence[Lesson]) -> Image.Image:
    """A column per tile: the picture, the true depth, the predicted depth (both lit from the side), the doubt."""

    def relief(depth: Tensor) -> Tensor:
        down, across = torch.gradient(depth * (SIZE / 2), dim=(2, 3))
        return ((1 + 0.5 * (across + down)) / (1 + across**2 + down**2).sqrt() * 0.75).expand(-1, 3, -1, -1)

    columns: list[Tensor] = []
    for lesson in lessons:
        planes, estimate = lesson.batch.planes, network(lesson.batch).estimates[-1]
        doubt = (estimate[:, 2:3] / 5 + 1.2).expand(-1, 3, -1, -1)
        rows = [relief(lesson.offsets[:, :1]), relief(estimate[:, :1]), doubt]
        picture = planes[:, COLOUR] + 1 - planes[:, ALPHA] / 2
        columns += torch.cat([picture, *(torch.where(lesson.known > 0, row, 1) for row in rows)], dim=2).unbind()
    return Image.fromarray((torch.cat(columns, dim=2).clamp(0, 1) * 255).byte().permute(1, 2, 0).cpu().numpy())
