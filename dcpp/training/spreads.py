"""Batches for DreamComposer++: inputs and targets from albums. A sample depends only on the seed and its number."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from scipy import ndimage
from torch import Tensor
from torch.utils.data import Dataset

from dcpp.backbones.base import Backbone
from dcpp.diffusion.pictures import as_tensor
from dcpp.geometry.camera import Camera, signed_turn
from dcpp.geometry.poses import Poses
from dcpp.networks.shape import MOST_SAMPLES
from dcpp.training.albums import Album, Photo
from dcpp.training.mimic import mimicked_hint
from dcpp.training.recipe import Recipe

BACKGROUND_RAYS = 0.12  # the chance of a ray far from the object, against one near it


@dataclass(frozen=True, eq=False)
class Spread:
    """N inputs and T targets, of several objects."""

    inputs: Tensor  # (N, 4, S, S)
    input_poses: Poses
    targets: Tensor  # (T, 4, S, S)
    target_poses: Poses
    usable: Tensor  # (T, N) whether an input shows a target's object
    main: Tensor  # (T,) into the inputs
    sigma: Tensor  # (T,)
    noise: Tensor  # (T, C, s, s)
    rays: Tensor  # (T, R) into the s² pixels: those that the lifter learns from
    ray_weights: Tensor  # (T, R), which undo their uneven choice
    jitter: Tensor  # (K,) from 0 to 1, for the samples along every ray
    hints: Tensor | None  # (T, 5, S, S) like the depth lifter's: a picture and its confidence

    def to(self, device: torch.device | str) -> Spread:
        values = (getattr(self, field.name) for field in fields(self))
        return Spread(*(None if value is None else value.to(device) for value in values))  # type: ignore[arg-type]


class Spreads(Dataset[Spread]):
    """A step draws on a window of recent albums, which slides on by the recipe's ``fresh_objects``."""

    def __init__(self, album: Callable[[Generator], Album], recipe: Recipe, backbone: Backbone, parts: int) -> None:
        self.album, self.recipe, self.backbone, self.parts = album, recipe, backbone, parts
        self._albums: dict[int, Album] = {}

    def __getitem__(self, index: int) -> Spread:
        recipe = self.recipe
        step, numbers = recipe.samples(index, self.parts)
        oldest, randoms = (
            int(step * recipe.fresh_objects),
            [np.random.default_rng([recipe.seed, step, n]) for n in numbers],
        )
        # At first the window is short, so that the run starts at once.
        keys = [oldest + int(random.integers(min(recipe.window, 4 + 2 * oldest))) for random in randoms]
        self._albums = {key: album for key, album in self._albums.items() if key >= oldest}
        for key in set(keys) - set(self._albums):
            self._albums[key] = self.album(np.random.default_rng([recipe.seed, key, 0, 1]))
        shared = np.random.default_rng([recipe.seed, step, 0, 2])
        mimicked = recipe.views.stage == 2 and shared.random() < recipe.views.depth_hints
        return self.spread([self._albums[key] for key in keys], randoms, mimicked, shared.random(MOST_SAMPLES))

    def spread(
        self, albums: Sequence[Album], randoms: Sequence[Generator], mimicked: bool, jitter: np.ndarray
    ) -> Spread:
        inputs: list[Photo] = []
        owners: list[int] = []
        rows: list[dict[str, Any]] = []
        for number, (album, random) in enumerate(zip(albums, randoms, strict=True)):
            own, targets = self._photos(album, random, mimicked)
            sigma = self.backbone.random_sigma(random)
            for target in targets:
                nearest = np.argmax([round(photo.camera.forward @ target.camera.forward, 5) for photo in own])
                main = len(inputs) + (0 if self.backbone.optics.ring else int(nearest))
                hint = mimicked_hint(target, own, random) if mimicked else None
                rows.append(self._drawn(target, random) | {"photo": target, "main": main, "sigma": sigma, "hint": hint})
                rows[-1]["owner"] = number
            inputs, owners = inputs + own, owners + [number] * len(own)

        def column(name: str, kind: torch.dtype = torch.float32) -> Tensor:
            return torch.tensor(np.array([row[name] for row in rows]), dtype=kind)

        def pictures(photos: Sequence[Photo]) -> tuple[Tensor, Poses]:
            return as_tensor([photo.rgba for photo in photos]), Poses.of([photo.camera for photo in photos])

        hints = None
        if mimicked:
            colours, confidences = zip(*(row["hint"] for row in rows), strict=True)
            hints = torch.cat([as_tensor(colours), torch.from_numpy(np.stack(confidences))[:, None]], dim=1)
        return Spread(
            *pictures(inputs),
            *pictures([row["photo"] for row in rows]),
            column("owner")[:, None] == torch.tensor(owners),
            column("main", torch.long),
            column("sigma"),
            column("noise"),
            column("rays", torch.long),
            column("ray_weights"),
            torch.from_numpy(jitter).float(),
            hints,
        )

    def _photos(self, album: Album, random: Generator, mimicked: bool) -> tuple[list[Photo], list[Photo]]:
        """A sample's inputs and its targets: one, or a whole ring when the backbone makes that at once."""
        settings, optics = self.recipe.views, self.backbone.optics
        cameras = _inputs(album.inputs, int(random.choice(settings.inputs)), random)
        others = [camera for camera in album.targets if not any(camera is each for each in cameras)] or album.targets
        targets = optics.targets(cameras[0], [others[int(random.integers(len(others)))]])
        if settings.stage == 1:
            targets = [targets[random.integers(len(targets))]]
        if settings.stage == 0:
            cameras = cameras[:1] if optics.ring else [max(cameras, key=lambda each: each.forward @ targets[0].forward)]
        # Another order of the colours is another object, to a network that learns from pixels.
        order = [*random.permutation(3), 3] if optics.any_lens else [0, 1, 2, 3]
        photos = [Photo(p.rgba[..., order], p.camera, p.depth) for p in map(album.photo, cameras + targets)]
        return photos[: len(cameras)], photos[len(cameras) :]

    def _drawn(self, target: Photo, random: Generator) -> dict[str, Any]:
        """A target's noise, and its rays: most of them on or near the object."""
        size, count = self.backbone.latent_size, self.recipe.views.rays
        noise = random.standard_normal((self.backbone.channels, size, size), np.float32)
        if not count:
            return {"noise": noise, "rays": np.arange(size**2), "ray_weights": np.ones(size**2)}
        covered = target.rgba[..., 3].reshape(size, -1, size, len(target.rgba) // size).any(axis=(1, 3))
        chances = ndimage.maximum_filter(covered, size // 8).ravel() + BACKGROUND_RAYS
        chances /= chances.sum()
        rays = np.searchsorted(chances.cumsum(), (np.arange(count) + random.random(count)) / count).clip(
            max=size**2 - 1
        )
        return {"noise": noise, "rays": rays, "ray_weights": 1 / (chances[rays] * size**2)}


def _inputs(cameras: Sequence[Camera], count: int, random: Generator) -> list[Camera]:
    """Any camera, the one most opposite to it, and then others: half the time as far from the rest as can be."""
    chosen, even = [cameras[int(random.integers(len(cameras)))]], random.random() < 0.5 or count > 3
    while len(chosen) < min(count, len(cameras)):
        free = [camera for camera in cameras if not any(camera is each for each in chosen)]
        if len(chosen) == 1 or even:
            gaps = [min(abs(signed_turn(camera.azimuth - each.azimuth)) for each in chosen) for camera in free]
            chosen.append(free[int(np.argmax(gaps + random.uniform(0, 1, len(free))))])
        else:
            chosen.append(free[random.integers(len(free))])
    return chosen
