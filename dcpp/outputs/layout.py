"""The names of the files in an output folder."""

from collections.abc import Iterable

RECORD = "run.json"
TRANSFORMS = "transforms.json"
SURFACE = "surface.npz"
VIDEO = "turntable.mp4"
PAGE = "index.html"
ESTIMATED = {"depth": "estimated/depth.npy", "instances": "estimated/instances.png"}  # of a scene
MESHES = {
    "glb": ("mesh.glb",),
    "obj": ("mesh.obj", "mesh.mtl", "mesh_texture.png"),
    "ply": ("mesh.ply",),
    "stl": ("mesh.stl",),
}


def numbered(folder: str, count: int) -> list[str]:
    """``views/000.png`` and so on."""
    return [picture_name(folder, index) for index in range(count)]


def picture_name(folder: str, index: int) -> str:
    return f"{folder}/{index:03d}.png"


def mesh_files(formats: Iterable[str]) -> list[str]:
    return [name for kind in formats for name in MESHES[kind]]
