"""The record that carries a finished mesh to the files."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class TexturedMesh:
    """One closed mesh. Where the atlas cuts it, a vertex has several places in the texture."""

    vertices: np.ndarray  # (V, 3)
    faces: np.ndarray  # (F, 3) into the vertices, anticlockwise from outside
    normals: np.ndarray  # (V, 3)
    colours: np.ndarray  # (V, 3) uint8, sRGB
    uv: np.ndarray  # (U, 2); v runs upwards, as in OBJ and trimesh
    uv_faces: np.ndarray  # (F, 3) into uv
    texture: np.ndarray  # (S, S, 3) uint8, sRGB
