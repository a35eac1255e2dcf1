"""Small facts about triangle meshes, on plain arrays: vertices (V, 3) and faces (F, 3)."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph


def face_vectors(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(F, 3) normals whose length is the face's area."""
    a, b, c = vertices.take(faces.T, axis=0)
    return np.cross(b - a, c - a) / 2


def unit(vectors: np.ndarray) -> np.ndarray:
    """(N, 3) of length 1. What has no direction points up."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.where(lengths > 0, vectors / np.maximum(lengths, 1e-300), (0, 1, 0))


def vertex_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(V, 3) the mean of the faces' normals, by area."""
    axes = face_vectors(vertices, faces).T
    return unit(np.stack([np.bincount(faces.ravel(), axis.repeat(3), len(vertices)) for axis in axes], axis=1))


def edges(faces: np.ndarray) -> np.ndarray:
    """(E, 2) for each edge of a closed manifold mesh, the corner that it leaves in either face, as 3 * face + k."""
    start, end = faces.ravel(), np.roll(faces, -1, axis=1).ravel()
    return np.argsort(np.minimum(start, end) * len(start) + np.maximum(start, end), kind="stable").reshape(-1, 2)


def neighbours(faces: np.ndarray) -> np.ndarray:
    """(F, 3) the face beyond the edge that leaves each corner."""
    one, other = edges(faces).T
    beyond = np.empty(faces.size, np.int64)
    beyond[one], beyond[other] = other // 3, one // 3
    return beyond.reshape(-1, 3)


def components(count: int, links: np.ndarray) -> np.ndarray:
    """(count,) the connected piece, numbered from 0, of each node of a graph with ``links`` (N, 2)."""
    graph = sparse.coo_array((np.ones(len(links), bool), tuple(links.T)), shape=(count, count))
    return csgraph.connected_components(graph, directed=False)[1].astype(np.int64)
