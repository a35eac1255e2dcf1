"""Linear systems on the set cells of a picture or a grid."""

import numpy as np
from scipy import sparse


def laplacian(cells: np.ndarray, free: bool = False, weights: np.ndarray | None = None) -> sparse.csr_array:
    """Minus the Laplacian among the set ``cells``, in order. Beyond them values are 0, unless ``free``.

    ``weights`` are the strengths of the links along each axis.
    """
    count = int(cells.sum())
    number = np.full(cells.shape, -1)
    number[cells] = np.arange(count)
    first, second = (
        np.concatenate([np.moveaxis(number, axis, 0)[part].ravel() for axis in range(cells.ndim)])
        for part in (np.s_[:-1], np.s_[1:])
    )
    joined = (first >= 0) & (second >= 0)
    weights = np.ones(cells.ndim) if weights is None else weights
    strengths = np.repeat(weights, [cells.size - cells.size // side for side in cells.shape])[joined]
    links = sparse.coo_array((strengths, (first[joined], second[joined])), shape=(count, count))
    links = links + links.T
    return (sparse.diags_array(links.sum(axis=0) if free else np.full(count, 2 * weights.sum())) - links).tocsr()
