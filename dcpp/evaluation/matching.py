"""MOVIS's scores of consistency between views, with scikit-image's SIFT (BSD-3) as the matcher."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist
from skimage.color import rgb2gray
from skimage.feature import SIFT, match_descriptors

MATCHER = "SIFT (scikit-image)"
NEAR = 20  # pixels, of 256
RATIO = 0.8  # a match is this much nearer than the next best, or more (Lowe, 2004)


@dataclass(frozen=True, eq=False)
class Features:
    places: np.ndarray  # (N, 2)
    descriptors: np.ndarray  # (N, 128)

    @classmethod
    def of(cls, rgb: np.ndarray) -> "Features":
        """Of (H, W, 3) in [0, 1]. Furniture is plain, so faint features count too."""
        sift = SIFT(c_dog=0.005)
        try:
            sift.detect_and_extract(rgb2gray(rgb))
        except RuntimeError:  # its answer to a picture without features
            return cls(np.zeros((0, 2)), np.zeros((0, 128)))
        return cls(sift.positions, sift.descriptors)


def matches(a: Features, b: Features) -> np.ndarray:
    """(M, 2, 2): each mutual match's place in ``a``, and in ``b``."""
    if min(len(a.places), len(b.places)) < 2:
        return np.zeros((0, 2, 2))
    first, second = match_descriptors(a.descriptors, b.descriptors, "euclidean", max_ratio=RATIO).T
    return np.stack([a.places[first], b.places[second]], axis=1)


def consistency(true: np.ndarray, made: np.ndarray) -> dict[str, float]:
    """Hit Rate and Dist, from the input's ``matches`` with the true view and with the one that was made.

    Each true match is paired with the made one that is nearest in the input, if that is ``NEAR``. Dist is the pairs'
    mean gap in the target. A hit is a pair that is ``NEAR`` there too, and no made match hits twice.
    A score that has nothing to go on is left out.
    """
    if not len(true) or not len(made):
        return {"hit_rate": 0.0} if len(true) else {}
    apart = cdist(true[:, 0], made[:, 0])
    partners, paired = apart.argmin(axis=1), apart.min(axis=1) < NEAR
    gaps = np.linalg.norm(true[:, 1] - made[partners, 1], axis=1)
    scores = {"hit_rate": len(set(partners[paired & (gaps < NEAR)])) / len(true)}
    return scores | {"dist": float(gaps[paired].mean())} if paired.any() else scores
