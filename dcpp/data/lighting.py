"""Light for the mesh renderer, fixed to the world: a soft white sky with ambient occlusion, and a lamp."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

GAMMA = 2.2


@dataclass(frozen=True)
class Light:
    """The defaults are the evaluation's sky. ``rays`` sets how finely occlusion is resolved."""

    sky: float = 0.8  # on a vertical wall
    sky_slope: float = 0.2  # added on a floor, taken away on a ceiling
    occlusion: float = 0.8  # the share of the sky that a fully enclosed point loses
    lamp: tuple[float, float, float] = (0.0, 0.0, 0.0)  # towards the lamp; its length is the strength
    gloss: float = 0.0
    rays: int = 1_000_000

    def shade(self, albedo: np.ndarray, normals: np.ndarray, rays: np.ndarray, open_sky: np.ndarray) -> np.ndarray:
        """sRGB (N, 3) of points with sRGB ``albedo`` (N, 3), seen along ``rays`` (N, 3)."""
        lamp = np.array(self.lamp, np.float32)
        light = self.sky + self.sky_slope * normals[:, 1] + np.maximum(normals @ lamp, 0)
        light *= 1 - self.occlusion * (1 - open_sky)
        colour = albedo * (np.maximum(light, 0) ** (1 / GAMMA))[:, None]
        if self.gloss:
            towards = rays / np.linalg.norm(rays, axis=1, keepdims=True)
            mirrored = towards - 2 * np.einsum("ni,ni->n", towards, normals)[:, None] * normals
            colour += (self.gloss * open_sky * np.maximum(mirrored @ lamp / np.linalg.norm(lamp), 0.5) ** 24)[:, None]
        return colour.clip(0, 1)


def openness(
    vertices: np.ndarray, faces: np.ndarray, blocked: Callable[[np.ndarray, np.ndarray], np.ndarray], rays: int
) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    """A function from points and normals (N, 3) to the share of the sky (N,) that they see.

    Rays leave random points on both sides of the faces. Their outcomes are averaged on a grid a little off the
    surface, which keeps the two sides apart and gives every view the same, noise-free answer.
    """
    random = np.random.default_rng(0)
    a, b, c = vertices.take(faces.T, axis=0)
    normals = np.cross(b - a, c - a)
    areas = np.linalg.norm(normals, axis=1)
    chosen = np.searchsorted(np.cumsum(areas, dtype=float), (np.arange(rays) + 0.5) / rays * areas.sum(dtype=float))
    a, b, c, normals = (array.take(chosen, axis=0) for array in (a, b, c, normals))
    normals *= (random.choice([-1, 1], rays) / areas[chosen])[:, None]
    root, share = np.sqrt(random.random((rays, 1), np.float32)), random.random((rays, 1), np.float32)
    points = a + root * (b - a) + root * share * (c - b)
    scatter = random.standard_normal((rays, 3), np.float32)
    cosine_weighted = normals + 0.99 * scatter / np.linalg.norm(scatter, axis=1, keepdims=True)

    extent = np.ptp(vertices, axis=0)
    # More rays buy smaller cells and more rays to a cell alike.
    cell = max(float(areas.sum() ** 0.5 / (4.5 * rays**0.25)), float(extent.max()) / 128)
    low, shape = vertices.min(axis=0) - 3 * cell, tuple((extent / cell).astype(int) + 7)

    def cells(points: np.ndarray, normals: np.ndarray) -> np.ndarray:
        return ((points - low) / cell + 1.5 * normals).T

    free = ~blocked(points + 0.02 * cell * normals, cosine_weighted)
    index = np.ravel_multi_index(tuple(np.rint(cells(points, normals)).astype(int)), shape)
    seen, cast = (
        ndimage.gaussian_filter(np.bincount(index, weights, int(np.prod(shape))).reshape(shape), 0.8, truncate=2.5)
        for weights in (free, np.ones(rays))
    )
    grid = ((seen + 1e-4) / (cast + 1e-4)).astype(np.float32)
    return lambda points, normals: ndimage.map_coordinates(grid, cells(points, normals), order=1, mode="nearest")
