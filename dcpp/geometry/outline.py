"""What an outline alone says about a shape."""

import numpy as np
from scipy import ndimage, sparse

from dcpp.geometry.lattice import laplacian


def outline_distance(alpha: np.ndarray) -> np.ndarray:
    """(H, W) signed distance to the outline in pixels, negative inside, from coverage ``alpha`` (H, W) in [0, 1]."""
    inside = alpha >= 0.5
    if inside.all() or not inside.any():
        return np.full(alpha.shape, -max(alpha.shape) if inside.all() else max(alpha.shape), np.float32)
    whole = np.where(
        inside, 0.5 - ndimage.distance_transform_edt(inside), ndimage.distance_transform_edt(~inside) - 0.5
    )
    return np.where(np.abs(whole) < 0.75, 0.5 - alpha, whole).astype(np.float32)


def inflation(inside: np.ndarray) -> np.ndarray:
    """(H, W) half the thickness, in pixels, of the mask ``inside`` blown up: √(3u), where -Δu = 1 inside it.

    A disc becomes nearly a ball and a stripe nearly a round limb.
    """
    height = np.zeros(inside.shape, np.float32)
    if inside.any():
        system = laplacian(inside)
        height[inside] = np.sqrt(3 * sparse.linalg.spsolve(system, np.ones(inside.sum()), permc_spec="MMD_AT_PLUS_A"))
    return height


def spread(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """``values`` (H, W, ...) with every pixel taken from the nearest ``known`` one."""
    if not known.any():
        return values
    return values[tuple(ndimage.distance_transform_edt(~known, return_distances=False, return_indices=True))]
