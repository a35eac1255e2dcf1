"""Bakes the painter's colours into a texture."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import torch
import trimesh
import xatlas

from dcpp.surface.textured import TexturedMesh

if TYPE_CHECKING:
    from dcpp.surface.paint import Painter


def textured_mesh(mesh: trimesh.Trimesh, painter: Painter, texture_size: int = 1024) -> TexturedMesh:
    """``mesh`` with a UV atlas, a texture ``texture_size`` texels square, and vertex colours."""
    points = torch.tensor(mesh.vertices, dtype=torch.float32)
    normals = painter.surface.normals(points)
    colours = (painter.paint(points, normals)[0] * 255).round().byte().numpy()
    _, uv_faces, uv = xatlas.parametrize(mesh.vertices, mesh.faces)
    texture = np.zeros((texture_size, texture_size, 3), np.uint8)
    places = (uv[uv_faces.ravel()] * (texture_size - 1)).astype(int)
    texture[texture_size - 1 - places[:, 1], places[:, 0]] = colours[mesh.faces.ravel()]
    from scipy import ndimage

    texture = texture[tuple(ndimage.distance_transform_edt(~texture.any(axis=2), None, False, True))]
    return TexturedMesh(mesh.vertices, mesh.faces, normals.numpy(), colours, uv, uv_faces.astype(int), texture)
