"""Scores of one mesh against another, in one frame and with no alignment."""

import numpy as np
import trimesh
from scipy.spatial import KDTree

from dcpp.data.model import Part
from dcpp.data.render import MeshRenderer
from dcpp.geometry.likeness import overlap

POINTS = 30_000
FSCORE_DISTANCE = 0.02
CELLS = 128  # along the longest side of the box around both meshes


def mesh_scores(result: trimesh.Trimesh, truth: trimesh.Trimesh) -> dict[str, float]:
    """Chamfer distance (unsquared, the mean of both directions), volume IoU and F-score."""
    ours, theirs = (
        trimesh.sample.sample_surface(mesh, POINTS, seed=seed)[0] for seed, mesh in enumerate((result, truth))
    )
    there, back = _nearest(ours, theirs), _nearest(theirs, ours)
    precision, recall = (float((gaps < FSCORE_DISTANCE).mean()) for gaps in (there, back))
    return {
        "chamfer": float(there.mean() + back.mean()) / 2,
        "iou": volume_iou(result, truth),
        "fscore": 2 * precision * recall / (precision + recall) if precision else 0.0,
    }


def volume_iou(a: trimesh.Trimesh, b: trimesh.Trimesh) -> float:
    low, high = np.minimum(a.bounds[0], b.bounds[0]), np.maximum(a.bounds[1], b.bounds[1])
    step = (high - low).max() / CELLS
    centres = [np.arange(start + step / 2, end + step / 2, step) for start, end in zip(low, high, strict=True)]
    return overlap(_inside(a, centres, step), _inside(b, centres, step))


def _nearest(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    return KDTree(others, leafsize=32, compact_nodes=False, balanced_tree=False).query(points)[0]


def _inside(mesh: trimesh.Trimesh, centres: list[np.ndarray], step: float) -> np.ndarray:
    """(X, Y, Z) whether the mesh winds around each cell's centre.

    Rays along an axis count the faces that they enter and leave. Two axes of three decide, which forgives the holes
    that scans have.
    """
    renderer = MeshRenderer([Part(np.asarray(mesh.vertices), np.asarray(mesh.faces))])
    votes = np.zeros([len(along) for along in centres], np.int8)
    for axis, direction in enumerate(np.eye(3)):
        start = centres[axis][0] - step
        starts = np.meshgrid(*(start if i == axis else along for i, along in enumerate(centres)), indexing="ij")
        origins = np.stack(starts, axis=-1).reshape(-1, 3)
        crossings = np.zeros((len(origins), len(centres[axis]) + 1), np.int8)
        rays = np.arange(len(origins))
        while len(rays):
            hits = renderer.cast(origins, np.broadcast_to(direction, origins.shape))
            rays, origins = rays[hits.found], origins[hits.found]
            origins[:, axis] += hits.depth + step / 1000
            cells = np.searchsorted(centres[axis], origins[:, axis])
            crossings[rays, cells] += np.sign(mesh.face_normals[hits.faces, axis]).astype(np.int8)
        inside = np.moveaxis(votes, axis, -1)
        inside += crossings[:, :-1].cumsum(axis=1, dtype=np.int8).reshape(inside.shape) != 0
    return votes >= 2
