"""The UV atlas.

Each face is seen along one of the six axis directions; neighbours that share one make a chart, which is flattened by
dropping that axis. xatlas packs the charts. Its own way of finding them is far slower, and not linear in the faces.
"""

import numpy as np
import xatlas

from dcpp.geometry.topology import components, face_vectors, neighbours, unit
from dcpp.surface.raster import rasterise

# Per direction: to the right, upwards and towards the viewer
FRAMES = np.array(
    [
        [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
        [[-1, 0, 0], [0, 1, 0], [0, 0, -1]],
        [[0, 0, -1], [0, 1, 0], [1, 0, 0]],
        [[0, 0, 1], [0, 1, 0], [-1, 0, 0]],
        [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
        [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
    ],
    dtype=float,
)
LEAST_FACING = 0.3  # the cosine under which a face is too slanted for a direction
SMALL_CHART = 0.002  # of the whole area: smaller charts join their neighbours where they can
SLIVER = 1e-6  # a face's width, as a share of the object's, that single precision cannot tell from none
CELLS = 384  # the charts' area is this many cells squared while they are packed
PADDING = 2  # in cells, which leaves about a hundredth of the atlas's side between charts
MARGIN = 0.004  # of the side: a texture repeats, so its opposite borders are neighbours too


def unwrap(vertices: np.ndarray, faces: np.ndarray, texture_size: int) -> tuple[np.ndarray, np.ndarray]:
    """Places (U, 2) in the unit square, and the faces (F, 3) as indices into them, for a closed manifold mesh."""
    vectors = face_vectors(vertices, faces)
    areas, beyond = np.linalg.norm(vectors, axis=1), neighbours(faces)
    direction = _directions(vectors, areas, beyond)
    corners = (vertices - vertices.mean(axis=0))[faces] @ FRAMES[direction].mT * (CELLS / np.sqrt(areas.sum()))
    # xatlas leaves a face without area unplaced, so each becomes a small chart of its own
    slivers = np.flatnonzero(areas <= SLIVER * np.sqrt(areas.sum()) * np.ptp(vertices[faces], axis=1).max(axis=1))
    corners[slivers], direction[slivers] = np.eye(3), -1 - slivers
    chart = _without_overlaps(3 * corners, direction, beyond)
    _, first, uv_faces = np.unique(chart[:, None] * len(vertices) + faces, return_index=True, return_inverse=True)
    widening = max(1, CELLS / texture_size)  # in a small texture, gaps must still span a few texels
    uv = _packed(corners.reshape(-1, 3)[first, :2], uv_faces, chart, round(PADDING * widening))
    return uv + (1 - 2 * uv) * MARGIN * widening, uv_faces


def _charts(label: np.ndarray, beyond: np.ndarray) -> np.ndarray:
    """(F,) the connected pieces of faces with equal labels."""
    face, edge = np.nonzero(label[beyond] == label[:, None])
    return components(len(label), np.stack([face, beyond[face, edge]], axis=1))


def _directions(vectors: np.ndarray, areas: np.ndarray, beyond: np.ndarray) -> np.ndarray:
    """(F,) the direction that each face is seen from, chosen to make few charts with even borders."""
    allowed = unit(vectors) @ FRAMES[:, 2].T > LEAST_FACING
    for _ in range(8):
        vectors = (vectors + sum(vectors.take(side, axis=0) for side in beyond.T)) / 4
    direction = np.where(allowed, vectors @ FRAMES[:, 2].T, -np.inf).argmax(axis=1)
    for _ in range(3):
        chart = _charts(direction, beyond)
        size = np.bincount(chart, areas)[chart]
        loose = np.flatnonzero(size < SMALL_CHART * areas.sum())
        for _ in range(64):  # larger charts grow into the small ones, by a face at a time
            offers = size[beyond[loose]] * allowed[loose[:, None], direction[beyond[loose]]]
            taken = offers.max(axis=1) > size[loose]
            if not taken.any():
                break
            source = beyond[loose[taken], offers[taken].argmax(axis=1)]
            direction[loose[taken]], size[loose[taken]] = direction[source], size[source]
    return direction


def _without_overlaps(corners: np.ndarray, direction: np.ndarray, beyond: np.ndarray) -> np.ndarray:
    """(F,) charts. Where one winds over itself like a spiral stair, the covered faces make a chart of their own."""
    face, column, row = rasterise(corners[..., :2] - corners[..., :2].min())
    place = row * (column.max(initial=0) + 1) + column
    height, label = corners[..., 2].mean(axis=1), direction.copy()
    while True:
        chart = _charts(label, beyond)
        key = chart[face] * (place.max(initial=0) + 1) + place
        order = np.argsort(key)
        same = np.flatnonzero(np.diff(key[order]) == 0)
        if not len(same):
            return chart
        one, other = face[order[same]], face[order[same + 1]]
        label[np.where(height[one] < height[other], one, other)] += len(FRAMES)


def _packed(flat: np.ndarray, uv_faces: np.ndarray, chart: np.ndarray, padding: int) -> np.ndarray:
    atlas, options = xatlas.Atlas(), xatlas.PackOptions()
    atlas.add_uv_mesh(flat.astype(np.float32), uv_faces.astype(np.uint32), chart.astype(np.uint32)[:, None])
    options.texels_per_unit, options.padding = 1.0, padding
    options.rotate_charts = options.rotate_charts_to_axis = False  # upright and unmirrored, for retouching
    atlas.generate(pack_options=options)
    source, _, placed = atlas.get_mesh(0)
    uv = np.empty_like(flat)
    uv[source] = placed
    return uv
