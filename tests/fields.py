"""Surfaces and a painter given by formulas, which give the mesh chain exact answers, and readers for its files."""

import json
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
import trimesh

from dcpp.data.model import load_model
from dcpp.data.render import MeshRenderer
from dcpp.geometry.grid import Grid
from dcpp.surface.extract import extract_mesh
from dcpp.surface.field import Surface
from dcpp.surface.texture import textured_mesh


def surface_of(distance, nodes=56):
    """``distance`` of points (..., 3), sampled in a box of side 1.1 about the origin."""
    axis = np.linspace(-0.55, 0.55, nodes)
    values = distance(np.stack(np.meshgrid(axis, axis, axis, indexing="ij"), axis=-1))
    grid = Grid(torch.tensor(values, dtype=torch.float32), torch.full((3,), -0.55), 1.1 / (nodes - 1))
    return Surface(grid, grid.holding(torch.zeros_like(grid.values)))


def ball(points, radius, centre=(0, 0, 0)):
    return np.linalg.norm(points - centre, axis=-1) - radius


def snowman(points):
    """From y = -0.45 to 0.4, with a nose to z = 0.36 and an arm to x = 0.44; else within 0.3 of the Y axis."""
    parts = [(0.3, (0, -0.15, 0)), (0.18, (0, 0.22, 0)), (0.12, (0, 0.22, 0.24)), (0.12, (0.32, -0.1, 0))]
    return np.min([ball(points, *part) for part in parts], axis=0)


def colour_at(points):
    """(N, 3) from 0 to 255: red grows with x, green with y and blue with z."""
    return 127.5 + 250 * np.asarray(points)


@dataclass
class FormulaPainter:
    surface: Surface

    def paint(self, points, normals, pixel):
        return torch.tensor(colour_at(points) / 255), torch.ones(len(points))


@cache
def painted_snowman():
    surface = surface_of(snowman)
    return textured_mesh(extract_mesh(surface, 2000), FormulaPainter(surface), 1024)


def welded(path):
    """A mesh file's shape, joined up across the texture's seams."""
    mesh = trimesh.load_mesh(path)
    mesh.merge_vertices(merge_tex=True, merge_norm=True)
    return mesh


def photograph(path, camera):
    """The unlit render of a mesh file."""
    return MeshRenderer(load_model(path)).render(camera, antialias=False)


def assert_plain_material(path):
    """The Khronos validator passes dark and metallic materials. The defaults here are glTF's."""
    content = path.read_bytes()
    gltf = json.loads(content[20 : 20 + int.from_bytes(content[12:16], "little")])
    ((primitive,),) = (mesh["primitives"] for mesh in gltf["meshes"])
    assert set(primitive["attributes"]) == {"POSITION", "NORMAL", "TEXCOORD_0"}
    material = gltf["materials"][primitive["material"]]["pbrMetallicRoughness"]
    assert "baseColorTexture" in material
    assert material.get("baseColorFactor", [1] * 4) == [1] * 4
    assert material.get("metallicFactor", 1) == 0
    assert material.get("roughnessFactor", 1) == 1
