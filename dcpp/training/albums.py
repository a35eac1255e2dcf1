"""An album is one training object as a backbone sees it: cameras to choose from, and the picture of each."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
from numpy.random import Generator

from dcpp.backbones.optics import Optics
from dcpp.data.model import Part
from dcpp.data.render import MeshRenderer
from dcpp.diffusion.staging import Staging
from dcpp.errors import InputError
from dcpp.geometry.camera import OBJAVERSE_FOV, Camera
from dcpp.geometry.reshoot import reshot
from dcpp.geometry.view import View
from dcpp.inputs.pictures import read_rgba
from dcpp.inputs.transforms import read_folder
from dcpp.training.shoots import random_light

RING_TOLERANCE = np.cos(np.radians(2))
SAME_LENS = 0.5  # degrees


@dataclass(frozen=True, eq=False)
class Photo:
    rgba: np.ndarray  # (S, S, 4)
    camera: Camera
    depth: np.ndarray | None = None  # (S, S), of a mesh


class Album(Protocol):
    inputs: list[Camera]
    targets: list[Camera]

    def photo(self, camera: Camera) -> Photo: ...


class MeshAlbum:
    """Two rings at random elevations, as in the paper, rendered when asked for. Inputs come from the first."""

    def __init__(self, parts: list[Part], optics: Optics, azimuths: int, random: Generator) -> None:
        distance, size = optics.distance, 1.0
        if optics.any_lens:
            distance = random.choice([1.5, 1 / random.uniform(0.03, 0.8), 30], p=[0.45, 0.35, 0.2])
            size = random.choice([1, random.uniform(0.8, 1.1)])
        light = None if random.random() < 0.06 else random_light(random, rays=8000)
        self._renderer = MeshRenderer([part.moved(size) for part in parts], light)
        start = random.choice([0, random.uniform(0, 360)])
        levels = random.choice([0, random.uniform(10, 35), random.uniform(-10, 45)], p=[0.3, 0.5, 0.2])
        first, second = (
            [optics.camera(start + 360 * step / azimuths, level, distance) for step in range(azimuths)]
            for level in (levels, random.uniform(-40, 70))
        )
        self.inputs, self.targets = first, first + second[::2]
        self._photos: dict[tuple[float, float], Photo] = {}

    def photo(self, camera: Camera) -> Photo:
        key = round(camera.azimuth, 3) % 360, round(camera.elevation, 3)
        if key not in self._photos:
            render = self._renderer.render(camera)
            self._photos[key] = Photo(render.rgba, camera, render.depth)
        return self._photos[key]


class RenderAlbum:
    """Renders of an object in the unit box: with a ``transforms.json``, or as Zero-1-to-3 published them."""

    def __init__(self, folder: Path, optics: Optics) -> None:
        self.folder = folder
        views = read_folder(folder).views if (folder / "transforms.json").is_file() else _zero123_views(folder)
        staging = Staging(np.zeros(3), 1.0, optics)
        self._views, self._framings = views, [_framed(view.camera, staging) for view in views]
        self.inputs = self.targets = [told for _, told in self._framings]

    def photo(self, camera: Camera) -> Photo:
        cosines = [own.forward @ camera.forward for own in self.inputs]
        if max(cosines) < RING_TOLERANCE:
            raise InputError(
                f"{self.folder} has no view at azimuth {camera.azimuth:.1f}, elevation {camera.elevation:.1f}, "
                "which this backbone's ring needs. Render that ring, or train with --meshes."
            )
        nearest = self.inputs.index(camera) if camera in self.inputs else int(np.argmax(cosines))
        taken, told = self._framings[nearest]
        return Photo(reshot(self._views[nearest], taken), told)


def find_renders(folder: Path) -> list[Path]:
    """The folders in and below ``folder`` that each hold one object's renders."""
    found = {path.parent for path in folder.rglob("transforms.json")}
    found |= {path.parent for path in folder.rglob("000.npy") if path.with_suffix(".png").is_file()}
    if not found:
        raise InputError(
            f"{folder} holds no renders. Give folders with a transforms.json, or with 000.png and 000.npy."
        )
    return sorted(found)


def _framed(camera: Camera, staging: Staging) -> tuple[Camera, Camera]:
    """The upright camera that a render is taken again with, and the one that the backbone is told of.

    Through a backbone's own lens the render keeps its true distance, which teaches the change of that. Any other is
    framed as ``generate`` frames an input.
    """
    at, optics = staging.staged(camera), staging.optics
    if optics.any_lens or optics.ring or abs(camera.fov - optics.fov) > SAME_LENS:
        return at, staging.told(at)
    true = Camera.orbit(at.azimuth, at.elevation, at.distance, optics.fov, optics.size)
    return true, true


def _zero123_views(folder: Path) -> list[View]:
    """Each picture has a world-to-camera matrix (3, 4) beside it, in a world with Z up."""
    views = []
    for path in sorted(folder.glob("*.npy")):
        try:
            matrix = np.load(path, allow_pickle=False).astype(float)
            if matrix.shape not in ((3, 4), (4, 4)) or not np.isfinite(matrix).all() or not matrix[:3, 3].any():
                raise ValueError("no camera outside the object")
            x, y, z = -matrix[:3, :3].T @ matrix[:3, 3]
        except (ValueError, EOFError) as error:
            raise InputError(f"{path} is not a camera matrix of 3 by 4. Render the object again.") from error
        rgba = read_rgba(path.with_suffix(".png"))
        azimuth, elevation = np.degrees([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
        distance = float(np.linalg.norm([x, y, z]))
        views.append(View(rgba, Camera.orbit(azimuth, elevation, distance, OBJAVERSE_FOV, *rgba.shape[1::-1])))
    return views
