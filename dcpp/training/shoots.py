"""A shoot is one training object under one light, seen by seven cameras, with the truth that the lifter should find."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from dcpp.data.lighting import Light
from dcpp.data.model import Part
from dcpp.data.render import MeshRenderer, Render
from dcpp.geometry.camera import Camera
from dcpp.lifting.tiles import SIZE, Tile, tile_square
from dcpp.training.probes import carving
from dcpp.training.recipe import Recipe


@dataclass(frozen=True, eq=False)
class Shoot:
    """Tiles 0 to 3 are a quarter turn apart; 4 and 5 stand between them, and 6 looks steeply down or up."""

    tiles: list[Tile]
    depths: np.ndarray  # (7, 2, SIZE, SIZE) of the first and last surface; 0 on the background
    carvings: np.ndarray  # (7, 3, SIZE, SIZE), which tell the inside from the outside


def shoot(parts: list[Part], cameras: list[Camera], random: Generator) -> Shoot:
    """``parts`` fill the unit box."""
    drawn = random.random() < 0.1
    renderer = MeshRenderer(parts, None if drawn and random.random() < 0.6 else random_light(random))
    spare = random.choice([SIZE, 0, -0.12 * SIZE], p=[0.4, 0.55, 0.05])
    renders = [renderer.render(_cropped(camera, renderer.vertices, spare)) for camera in cameras]
    line = random.uniform(0.3, 1) * drawn
    tiles = [Tile.from_square(_outlined(r, line) if drawn else r.rgba, r.camera) for r in renders]
    depths = np.stack([(render.depth, _last_depth(renderer, render)) for render in renders])
    carvings = [
        carving(ends, render.rgba[..., 3] / np.float32(255), render.camera.distance / render.camera.fx)
        for ends, render in zip(depths, renders, strict=True)
    ]
    return Shoot(tiles, depths, np.stack(carvings))


def random_light(random: Generator, rays: int = 30_000) -> Light:
    lamp = random.normal((0, 0.8, 0.3), (0.8, 0.5, 0.8))
    strength = random.uniform(0.1, 0.9) * (random.random() < 0.5) + 1e-3
    x, y, z = lamp / np.linalg.norm(lamp) * strength
    sky = random.uniform(0.6, 1) - strength / 2
    gloss = random.uniform(0.05, 0.5) * (random.random() < 0.4)
    return Light(sky, sky * random.uniform(0, 0.5), random.uniform(0.5, 1), (x, y, z), gloss, rays=rays)


def random_cameras(random: Generator, drawings: float = Recipe.drawings) -> list[Camera]:
    """What users bring: a share of ``drawings`` without perspective; photos that are level, from above, or free."""
    kind = random.choice(4, p=[drawings, *(1 - drawings) * np.array([31, 26, 10]) / 67])
    elevation = [0, 0, random.uniform(10, 35), random.uniform(-25, 55)][kind]
    fov = [random.uniform(1.5, 3), random.triangular(8, 50, 56), random.uniform(38, 55), random.uniform(2, 55)][kind]
    distance = random.uniform(0.62, 0.8) / np.tan(np.radians(fov) / 2)
    start = 0 if random.random() < (0.6 if kind else 0.92) else random.uniform(0, 360)
    between = random.choice(4, 2, replace=False) * 90 + (45 if random.random() < 0.5 else random.uniform(15, 75, 2))
    azimuths = start + np.r_[0, 90, 180, 270, between]
    elevations = np.full(6, float(elevation))
    if random.random() < 0.12:
        azimuths, elevations = azimuths + random.normal(0, 12, 6), elevations + random.normal(0, 18, 6)
    steep = start, random.choice([90, 90, random.uniform(55, 90), random.uniform(-90, -55)])
    angles = [*zip(azimuths, elevations.clip(-90, 90), strict=True), steep]
    return [Camera.orbit(azimuth, tilt, distance, fov, SIZE) for azimuth, tilt in angles]


def _cropped(camera: Camera, vertices: np.ndarray, spare: float) -> Camera:
    """The tile's camera, if the picture has ``spare`` more pixels on every side: with few, the object is cut off."""
    pixels = camera.project(vertices)[0] + spare
    corner, side = tile_square(pixels.min(axis=0), pixels.max(axis=0), np.full(2, SIZE + 2 * spare))
    left, top = corner - spare
    return camera.cropped((left, top, left + side, top + side), SIZE, SIZE)


def _outlined(render: Render, strength: float) -> np.ndarray:
    """The picture with dark lines on its outline and wherever the depth jumps."""
    lines = np.abs(ndimage.laplace(render.depth)) > 0.04
    rgba = render.rgba.copy()
    rgba[lines, :3] = rgba[lines, :3] * (1 - strength)
    return rgba


def _last_depth(renderer: MeshRenderer, render: Render) -> np.ndarray:
    """(SIZE, SIZE) where each ray leaves the object for good, found by looking back along it."""
    covered, camera = render.depth > 0, render.camera
    rays, beyond = camera.rays()[covered], camera.distance + 1
    hits = renderer.cast(camera.position + beyond * rays, -rays)
    last, depths = render.depth.copy(), render.depth[covered]
    depths[hits.found] = beyond - hits.depth
    last[covered] = depths
    return last
