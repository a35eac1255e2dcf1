"""Hints like the depth lifter's, of any quality, made from the truth. So an injection does not depend on one lifter."""

from collections.abc import Sequence

import numpy as np
from numpy.random import Generator
from scipy import ndimage

from dcpp.diffusion.pictures import with_background
from dcpp.surface.paint import GRAZING
from dcpp.training.albums import Photo


def mimicked_hint(target: Photo, inputs: Sequence[Photo], random: Generator) -> tuple[np.ndarray, np.ndarray]:
    """A picture (S, S, 4), slightly bent and smoothly filled where no input sees it; and its confidence (S, S)."""
    size = len(target.rgba)
    seen = _seen(target, inputs) * random.choice([1, random.uniform(0.6, 1)])
    colour, alpha = target.rgba[..., :3].astype(np.float32), target.rgba[..., 3:].astype(np.float32)
    weighted = np.dstack([colour, np.ones_like(seen)]) * seen[..., None] ** 3
    near, far = (
        ndimage.gaussian_filter(weighted, (size * share, size * share, 0), truncate=3) for share in (0.02, 0.08)
    )
    usual = np.average(inputs[0].rgba[..., :3].reshape(-1, 3), axis=0, weights=inputs[0].rgba[..., 3].ravel() + 1e-6)
    spread = near + 0.02 * far + 1e-4 * np.append(usual, 1)
    fill = spread[..., :3] / spread[..., 3:]
    planes = np.dstack([(fill + (colour - fill) * seen[..., None]) * alpha / 255, alpha, seen])

    error = size * random.choice([0.002, 0.006, 0.015]) * (1.2 - ndimage.gaussian_filter(seen, size * 0.04))
    bend = ndimage.zoom(random.normal(size=(2, 7, 7)), (1, size / 7, size / 7), order=1) * error
    places = np.indices((size, size)) + bend
    bent = np.dstack([ndimage.map_coordinates(plane, places, order=1) for plane in planes.transpose(2, 0, 1)])
    rgba = np.dstack([bent[..., :3] * 255 / bent[..., 3:4].clip(min=1), bent[..., 3]]).clip(0, 255).round()
    return rgba.astype(np.uint8), with_background(bent[..., 4], rgba[..., 3])


def _seen(target: Photo, inputs: Sequence[Photo]) -> np.ndarray:
    """(S, S) how well any input sees each pixel's point."""
    assert target.depth is not None
    camera, covered = target.camera, target.depth > 0
    points = camera.position + camera.rays() * target.depth[..., None]
    normals = np.cross(*np.gradient(points, axis=(0, 1)))[covered]
    normals, points = normals / np.linalg.norm(normals, axis=1, keepdims=True).clip(min=1e-12), points[covered]
    unseen = np.ones(len(points))
    for photo in inputs:
        assert photo.depth is not None
        pixels, depths = photo.camera.project(points)
        columns, rows = pixels.clip(0, len(photo.depth) - 1).astype(int).T
        visible = depths - ndimage.maximum_filter(photo.depth, 2)[rows, columns] < 2 * depths / photo.camera.fx
        facing = -normals @ photo.camera.forward
        unseen *= 1 - visible * ((facing - GRAZING[0]) / (GRAZING[1] - GRAZING[0])).clip(0, 1)
    seen = np.zeros(covered.shape, np.float32)
    seen[covered] = 1 - unseen
    return ndimage.median_filter(seen, 3)
