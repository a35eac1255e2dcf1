"""From the distance grid to one closed mesh within a face budget."""

import fast_simplification
import mcubes
import numpy as np
import trimesh

from dcpp.surface.field import Surface


def extract_mesh(surface: Surface, faces: int = 20_000) -> trimesh.Trimesh:
    """A closed, outward mesh of at most ``faces`` triangles, in the surface's frame."""
    grid = surface.distance
    inside = np.pad(-grid.values.cpu().numpy() / grid.step, 1, constant_values=-1)
    vertices, triangles = mcubes.marching_cubes(inside, 0)
    if len(triangles) > faces:
        vertices, triangles = fast_simplification.simplify(vertices, triangles.astype(np.int64), target_count=faces)
    return trimesh.Trimesh((vertices - 1) * grid.step + grid.origin.cpu().numpy(), triangles, process=False)
