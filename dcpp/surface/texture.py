"""Bakes the painter's colours into a texture."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
import trimesh
from scipy import ndimage

from dcpp.geometry.placement import beside
from dcpp.geometry.topology import vertex_normals
from dcpp.geometry.view import View
from dcpp.surface.atlas import unwrap
from dcpp.surface.raster import rasterise, spans
from dcpp.surface.textured import TexturedMesh

if TYPE_CHECKING:
    from dcpp.surface.paint import Painter

BATCH = 1 << 16  # points painted at a time
ATLAS_USE = 0.55  # the share of a texture that charts usually cover


def default_texture_size(mesh: trimesh.Trimesh, views: Sequence[View]) -> int:
    """1024, or 2048 if at 1024 the sharpest view would lose more than a third of its resolution."""
    centre = mesh.bounds.mean(axis=0)
    pixels_per_unit = max(view.camera.fx / np.linalg.norm(view.camera.position - centre) for view in views)
    return 2048 if pixels_per_unit * np.sqrt(mesh.area / ATLAS_USE) > 1.5 * 1024 else 1024


def textured_mesh(mesh: trimesh.Trimesh, painter: Painter, texture_size: int | None = None) -> TexturedMesh:
    """The closed ``mesh`` with a UV atlas, a texture ``texture_size`` texels square, and vertex colours."""
    vertices, faces = np.asarray(mesh.vertices), np.asarray(mesh.faces)
    texture_size = texture_size or default_texture_size(mesh, painter.views)
    uv, uv_faces = unwrap(vertices, faces, texture_size)
    places = (uv * (1, -1) + (0, 1)) * texture_size  # columns and rows
    paint = partial(_paint, painter, float(np.sqrt(mesh.area / ATLAS_USE)) / texture_size)
    texture = _bake(vertices[faces], places[uv_faces], _seams(uv_faces), paint, texture_size)
    return TexturedMesh(vertices, faces, _normals(vertices, faces, painter), paint(vertices), uv, uv_faces, texture)


def _bake(
    corners: np.ndarray, flat: np.ndarray, seams: np.ndarray, paint: Callable[[np.ndarray], np.ndarray], size: int
) -> np.ndarray:
    """(S, S, 3) from the faces' corners in space (F, 3, 3) and in the texture (F, 3, 2)."""
    texture, painted = np.zeros((size, size, 3), np.uint8), np.zeros((size, size), bool)
    face, column, row = rasterise(flat)
    to_space = _texel_to_space(corners, flat)
    for start in range(0, len(face), BATCH):
        part = slice(start, start + BATCH)
        across, down, zero = to_space.take(face[part], axis=0).swapaxes(0, 1)
        points = zero + (column[part, None] + 0.5) * across + (row[part, None] + 0.5) * down
        texture[row[part], column[part]] = paint(points)
    painted[row, column] = True

    # Texels that a chart's border only grazes take the border's colour, so both sides of a seam agree
    points, (column, row) = _along(np.concatenate([corners, flat], axis=2), seams, size)
    bare = ~painted[row, column]
    texture[row[bare], column[bare]] = paint(points[bare])
    painted[row, column] = True

    # The nearest colour runs on through the gaps, where filtering and mip-maps read
    row, column = ndimage.distance_transform_edt(~painted, return_distances=False, return_indices=True)
    return texture.reshape(-1, 3).take(row * size + column, axis=0)


def _texel_to_space(corners: np.ndarray, flat: np.ndarray) -> np.ndarray:
    """(F, 3, 3) matrices that take the row vector (column, row, 1) to the point on each face."""
    (x1, y1), (x2, y2) = (flat[:, 1:] - flat[:, :1]).transpose(1, 2, 0)[..., None]
    first, second = (corners[:, 1:] - corners[:, :1]).swapaxes(0, 1)
    area = x1 * y2 - x2 * y1
    area[area == 0] = np.inf
    across, down = (first * y2 - second * y1) / area, (second * x1 - first * x2) / area
    return np.stack([across, down, corners[:, 0] - flat[:, 0, :1] * across - flat[:, 0, 1:] * down], axis=1)


def _seams(uv_faces: np.ndarray) -> np.ndarray:
    """(F, 3) whether the edge that leaves each corner lies on a chart's border."""
    start, end, count = uv_faces, np.roll(uv_faces, -1, axis=1), uv_faces.size
    return ~np.isin(start * count + end, end * count + start)


def _along(corners: np.ndarray, edges: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Points (N, 3) and texels (2, N), half a texel apart on ``edges`` (F, 3), from places in both (F, 3, 5)."""
    start = corners[edges]
    run = np.roll(corners, -1, axis=1)[edges] - start
    counts = np.ceil(2 * np.linalg.norm(run[:, 3:], axis=1)) + 1
    edge, step = spans(np.zeros(len(counts)), counts)
    samples = start[edge] + ((step + 0.5) / counts[edge])[:, None] * run[edge]
    return samples[:, :3], samples[:, 3:].T.astype(np.int64).clip(0, size - 1)


@torch.no_grad()
def _paint(painter: Painter, texel: float, points: np.ndarray) -> np.ndarray:
    """(N, 3) uint8. A simplified face may lie under the surface, where no input sees it, so points step onto it."""
    surface, colours = painter.surface, np.empty((len(points), 3), np.uint8)
    for start in range(0, len(points), BATCH):
        near = beside(surface.distance.origin, points[start : start + BATCH])
        normals = surface.normals(near)
        rgb, _ = painter.paint(near - surface.distance(near)[:, None] * normals, normals, pixel=texel)
        colours[start : start + BATCH] = (rgb.clamp(0, 1) * 255).round().byte().cpu().numpy()
    return colours


@torch.no_grad()
def _normals(vertices: np.ndarray, faces: np.ndarray, painter: Painter) -> np.ndarray:
    """(V, 3) the surface's own normals, which hide the simplifying, wherever they are near the mesh's."""
    smooth = painter.surface.normals(beside(painter.surface.distance.origin, vertices)).cpu().numpy()
    own = vertex_normals(vertices, faces)
    return np.where((smooth * own).sum(axis=1, keepdims=True) > 0.85, smooth, own)
