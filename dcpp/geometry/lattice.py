"""Linear systems on the set cells of a picture or a grid."""

import numpy as np
from scipy import sparse


def laplacian(cells: np.ndarray, free: bool = False) -> sparse.csr_array:
    """Minus the Laplacian among the set ``cells``, in order. Beyond them values are 0, unless ``free``."""
    count = int(cells.sum())
    number = np.full(cells.shape, -1)
    number[cells] = np.arange(count)
    first, second = (
        np.concatenate([np.moveaxis(number, axis, 0)[part].ravel() for axis in range(cells.ndim)])
        for part in (np.s_[:-1], np.s_[1:])
    )
    joined = (first >= 0) & (second >= 0)
    links = sparse.coo_array((np.ones(joined.sum()), (first[joined], second[joined])), shape=(count, count))
    links = links + links.T
    return (sparse.diags_array(links.sum(axis=0) if free else np.full(count, 2.0 * cells.ndim)) - links).tocsr()
