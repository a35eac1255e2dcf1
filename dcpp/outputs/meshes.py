"""The mesh as GLB, OBJ, PLY and STL."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image
from trimesh.visual import TextureVisuals
from trimesh.visual.material import PBRMaterial

from dcpp.outputs.layout import MESHES
from dcpp.outputs.transforms import write_png
from dcpp.surface.textured import TexturedMesh

STL_LONGEST_MM = 100.0  # the size of an STL when no height is given
Y_UP_TO_Z_UP = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]])  # the front then faces -Y


def write_mesh(folder: Path, mesh: TexturedMesh, kind: str = "glb", height_mm: float | None = None) -> Path:
    """Writes the files that ``layout.MESHES`` lists for ``kind``, and returns the first.

    GLB, OBJ and PLY keep the mesh's frame; with a height they are scaled about its origin, to metres.
    STL is Z up and in millimetres, and stands on the origin.
    """
    path = folder / MESHES[kind][0]
    if kind == "stl":
        _write_stl(path, mesh, height_mm)
        return path
    if height_mm is not None:
        mesh = replace(mesh, vertices=mesh.vertices * (height_mm / 1000 / np.ptp(mesh.vertices[:, 1])))
    {"glb": _write_glb, "obj": _write_obj, "ply": _write_ply}[kind](path, mesh)
    return path


def _write_glb(path: Path, mesh: TexturedMesh) -> None:
    source = np.zeros(len(mesh.uv), np.int64)  # glTF has one index for place and texture, so seams split vertices
    source[mesh.uv_faces] = mesh.faces
    material = PBRMaterial(
        name="surface",
        baseColorTexture=Image.fromarray(mesh.texture),
        baseColorFactor=[255] * 4,
        metallicFactor=0.0,
        roughnessFactor=1.0,
    )
    split = trimesh.Trimesh(
        mesh.vertices[source],
        mesh.uv_faces,
        vertex_normals=mesh.normals[source],
        visual=TextureVisuals(mesh.uv, material),
        process=False,
    )
    scene = trimesh.Scene()
    scene.add_geometry(split, node_name="mesh", geom_name="mesh")
    path.write_bytes(trimesh.exchange.gltf.export_glb(scene, include_normals=True))


def _write_obj(path: Path, mesh: TexturedMesh) -> None:
    """Written here because trimesh would split the vertices at the seams, and an editor would find the mesh open."""
    _, material, texture = MESHES["obj"]
    corners = np.stack([mesh.faces, mesh.uv_faces, mesh.faces], axis=2).reshape(-1, 9) + 1
    with path.open("w") as file:
        file.write(f"mtllib {material}\no mesh\n")
        np.savetxt(file, mesh.vertices, "v %.9g %.9g %.9g")
        np.savetxt(file, mesh.uv, "vt %.6f %.6f")
        np.savetxt(file, mesh.normals, "vn %.4f %.4f %.4f")
        file.write("usemtl surface\ns 1\n")
        np.savetxt(file, corners, "f" + " %d/%d/%d" * 3)
    path.with_name(material).write_text(f"newmtl surface\nKa 0 0 0\nKd 1 1 1\nKs 0 0 0\nillum 1\nmap_Kd {texture}\n")
    write_png(path.with_name(texture), mesh.texture)


def _write_ply(path: Path, mesh: TexturedMesh) -> None:
    coloured = trimesh.Trimesh(
        mesh.vertices, mesh.faces, vertex_normals=mesh.normals, vertex_colors=mesh.colours, process=False
    )
    path.write_bytes(trimesh.exchange.ply.export_ply(coloured, vertex_normal=True))


def _write_stl(path: Path, mesh: TexturedMesh, height_mm: float | None) -> None:
    vertices = mesh.vertices @ Y_UP_TO_Z_UP.T
    low, sides = vertices.min(axis=0), np.ptp(vertices, axis=0)
    scale = STL_LONGEST_MM / sides.max() if height_mm is None else height_mm / sides[2]
    standing = trimesh.Trimesh((vertices - low - sides * (0.5, 0.5, 0)) * scale, mesh.faces, process=False)
    path.write_bytes(trimesh.exchange.stl.export_stl(standing))
