"""A model is a list of coloured triangle meshes; this module holds the record and reads it from files."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image

from dcpp.errors import InputError

MESH_SUFFIXES = (".glb", ".gltf", ".obj", ".ply", ".stl", ".off")
GREY = (200, 200, 200)


def plain(colour: Sequence[float] | np.ndarray = GREY) -> np.ndarray:
    """A texture of one colour."""
    return np.array(colour, dtype=np.uint8).reshape(1, 1, 3)


@dataclass(frozen=True, eq=False)
class Part:
    """Triangles with one texture."""

    vertices: np.ndarray  # (V, 3)
    faces: np.ndarray  # (F, 3)
    uv: np.ndarray | None = None  # (V, 2); v runs upwards, as in OBJ and trimesh
    texture: np.ndarray = field(default_factory=plain)  # (H, W, 3) uint8, sRGB
    colours: np.ndarray | None = None  # (V, 3) in [0, 1], multiplied with the texture
    instance: int = 1

    def moved(self, matrix: np.ndarray | float = 1.0, offset: np.ndarray | Sequence[float] | float = 0.0) -> "Part":
        """The part with every vertex x at ``matrix @ x + offset``; a number or three stand for a diagonal matrix."""
        turned = self.vertices @ np.transpose(matrix) if np.ndim(matrix) == 2 else self.vertices * matrix
        return replace(self, vertices=turned + np.asarray(offset))


def bounds(parts: Sequence[Part]) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest corner of the parts' box."""
    vertices = np.concatenate([part.vertices for part in parts])
    return vertices.min(axis=0), vertices.max(axis=0)


def in_unit_box(parts: Sequence[Part]) -> list[Part]:
    """The parts with their box centred on the origin and its longest side 1."""
    low, high = bounds(parts)
    scale = 1 / float((high - low).max())
    return [part.moved(scale, -(low + high) / 2 * scale) for part in parts]


def find_meshes(folder: Path) -> list[Path]:
    """Every mesh file in and below ``folder``, sorted."""
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in MESH_SUFFIXES)
    if not paths:
        raise InputError(f"{folder} holds no mesh. Give a folder with {', '.join(MESH_SUFFIXES)} files.")
    return paths


def load_model(path: Path) -> list[Part]:
    """The file's meshes where its scene places them, numbered as instances 1, 2, ..."""
    try:
        placed = trimesh.load_scene(path, process=False).dump()
    except Exception as error:  # trimesh's parsers raise whatever the damage happens to cause
        raise InputError(f"{path} cannot be read as a mesh ({error}). Export it again as GLB or OBJ.") from error
    meshes = [mesh for mesh in placed if isinstance(mesh, trimesh.Trimesh) and mesh.area > 0]
    if not meshes:
        raise InputError(f"{path} holds no triangles. Give a mesh, not a point cloud or an empty scene.")
    return [_part(mesh, instance) for instance, mesh in enumerate(meshes, start=1)]


def _part(mesh: trimesh.Trimesh, instance: int) -> Part:
    part = Part(np.asarray(mesh.vertices), np.asarray(mesh.faces), instance=instance)
    visual = mesh.visual
    if isinstance(visual, trimesh.visual.TextureVisuals):
        material = visual.material
        pbr = isinstance(material, trimesh.visual.material.PBRMaterial)
        image: Image.Image | None = material.baseColorTexture if pbr else getattr(material, "image", None)
        if image is not None and visual.uv is not None:
            return replace(part, uv=np.asarray(visual.uv), texture=np.asarray(image.convert("RGB")))
        return replace(part, texture=plain(material.main_color[:3]))
    if isinstance(visual, trimesh.visual.ColorVisuals) and visual.defined:
        return replace(part, colours=visual.vertex_colors[:, :3] / 255, texture=plain((255, 255, 255)))
    return part
