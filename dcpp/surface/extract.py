"""From the distance grid to one closed mesh within a face budget."""

import fast_simplification
import mcubes
import numpy as np
import trimesh
from manifold3d import Manifold, Mesh
from scipy import ndimage

from dcpp.errors import DcppError
from dcpp.geometry.topology import components, edges, face_vectors, vertex_normals
from dcpp.surface.crumbs import least_volume
from dcpp.surface.field import Surface

FEWEST_FACES = 20
CLEARANCE = 0.01  # in grid steps: how far values are kept from zero, so that no two vertices meet on a node
SPLIT_SHARE = 0.2  # of the budget, for dividing the longest edges
ATTEMPTS = 4  # of simplifying, before the grid is made coarser


def extract_mesh(surface: Surface, faces: int = 20_000) -> trimesh.Trimesh:
    """A closed, outward mesh of at most ``faces`` triangles, in the surface's frame, without cavities or crumbs."""
    if faces < FEWEST_FACES:
        raise ValueError(f"A mesh needs {FEWEST_FACES} faces or more, not {faces}.")
    grid = surface.distance
    depth, corner = _cropped(grid.values.detach().cpu().numpy())
    depth, origin, step = depth / -grid.step, grid.origin.cpu().numpy() + grid.step * corner, grid.step
    # Every tunnel and part costs faces. If there are too many for the budget, a coarser grid has fewer.
    while (found := _within_budget(*_isosurface(depth), faces)) is None:
        depth, origin, step = _coarser(depth), origin + step / 2, step * 2
    return trimesh.Trimesh(origin + step * found[0], found[1], process=False)


def _cropped(distance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The part of the grid that holds the object and one node more, and the index of its first node."""
    inside = distance < 0
    if not inside.any():
        raise DcppError("The fitted surface is empty. Check that the angles and the cut-outs are right.")
    spans = [np.flatnonzero(inside.any(axis=others)) for others in ((1, 2), (0, 2), (0, 1))]
    window = tuple(slice(max(span[0] - 1, 0), span[-1] + 2) for span in spans)
    return distance[window], np.array([side.start for side in window])


def _coarser(depth: np.ndarray) -> np.ndarray:
    """Half the nodes on each axis, each as deep as the deepest of its eight, so that thin parts do not vanish."""
    even = np.pad(depth, [(0, count % 2) for count in depth.shape], mode="edge")
    x, y, z = (count // 2 for count in even.shape)
    return even.reshape(x, 2, y, 2, z, 2).max(axis=(1, 3, 5)) / 2


def _isosurface(depth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Vertices, in grid steps, and outward faces of the solid where ``depth`` is positive, with its cavities filled."""
    depth = np.pad(depth, 1, constant_values=-1)
    spaces, _ = ndimage.label(depth <= 0)
    depth = np.maximum(np.abs(depth, out=depth), CLEARANCE, out=depth)
    np.negative(depth, out=depth, where=spaces == spaces[0, 0, 0])
    vertices, faces = mcubes.marching_cubes(depth, 0)
    return _without_crumbs(vertices - 1, faces.astype(np.int64))


def _within_budget(vertices: np.ndarray, faces: np.ndarray, budget: int) -> tuple[np.ndarray, np.ndarray] | None:
    count = min(len(faces), budget)
    for _ in range(ATTEMPTS):
        if len(faces) > budget:
            vertices, faces = fast_simplification.simplify(
                vertices, faces, target_count=int(budget * (1 - SPLIT_SHARE))
            )
        vertices, faces = _repaired(vertices, faces)
        if not len(faces):
            break
        if len(faces) <= budget:
            vertices, faces = _split(vertices, faces, count)
            return _parted(vertices, faces), faces
    return None


def _split(vertices: np.ndarray, faces: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Halves the longest edges until there are ``count`` faces.

    Simplifying leaves a flat side with a few huge faces, on which vertex colours would show nothing.
    """
    random = np.random.default_rng(0)
    while (spare := (count - len(faces)) // 2) > 0:
        corners = edges(faces)
        lengths = np.linalg.norm(np.subtract(*vertices.take(faces.take(corners.T), axis=0)), axis=1)
        long = np.flatnonzero(lengths >= lengths.max() * 0.6)
        corners = corners[random.permutation(long[np.argsort(-lengths[long])[:spare]])]
        first = np.full(len(faces), len(corners))  # a face is split once a round, on the first of its edges
        np.minimum.at(first, corners // 3, np.arange(len(corners))[:, None])
        corners = corners[(first[corners // 3] == np.arange(len(corners))[:, None]).all(axis=1)]
        middle = len(vertices) + np.arange(len(corners)).repeat(2)
        vertices = np.concatenate([vertices, vertices[faces.take(corners)].mean(axis=1)])
        face, corner = np.divmod(corners.ravel(), 3)
        faces = np.concatenate([faces, faces[face]])
        faces[face, corner] = faces[np.arange(-len(face), 0), (corner + 1) % 3] = middle
    return vertices, faces


def _repaired(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Simplifying can pinch thin places together. This splits them again, and drops what has collapsed."""
    mesh = Manifold(Mesh(vertices.astype(np.float32), faces.astype(np.uint32))).to_mesh()
    return _without_crumbs(np.array(mesh.vert_properties, float), np.array(mesh.tri_verts, np.int64))


def _without_crumbs(vertices: np.ndarray, faces: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    if not len(faces):
        return vertices, faces
    piece = components(len(vertices), np.concatenate([faces[:, :2], faces[:, 1:]]))[faces[:, 0]]
    volumes = np.bincount(piece, np.einsum("fi,fi->f", vertices[faces[:, 0]], face_vectors(vertices, faces))) / 3
    least = least_volume(np.ptp(vertices, axis=0).max(), volumes.max())
    faces = faces[volumes[piece] > max(least, 0)]
    used = np.bincount(faces.ravel(), minlength=len(vertices)) > 0
    return vertices[used], (np.cumsum(used) - 1)[faces]


def _parted(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The vertices, with any that share a place moved apart: STL has no indices, and its readers would weld them."""
    _, place, counts = np.unique(vertices.round(3), axis=0, return_inverse=True, return_counts=True)
    shared = np.flatnonzero(counts[place] > 1)
    if len(shared):
        reach = np.random.default_rng(0).uniform(0.01, 0.02, (len(shared), 1))
        vertices[shared] -= reach * vertex_normals(vertices, faces)[shared]
    return vertices
