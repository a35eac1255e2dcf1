"""Silhouette coherence (Hernández et al., 2007): the ray through any point of one outline touches the object, so some
point of it lies within all the other outlines.

That includes the epipolar tangencies of every two views, and the mirrored outlines of opposite ones.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dcpp.calibration.rig import Rig
from dcpp.calibration.sketches import Distances

REACH = 0.75  # along a ray, either way from the origin's depth
PARTNERS = 7  # the most views that each is compared with
SLACK = 0.0004  # what an outline is sure to
_SEARCHES = (np.linspace(-1, 1, 49), *(np.linspace(-1, 1, 7) / 24 / 3.5**level for level in range(3)))


@dataclass(frozen=True, eq=False)
class Misses:
    """Each time that the best point of a ray lies off where another view wants it, in order of the rays."""

    rays: np.ndarray  # (N,) indices
    owners: np.ndarray  # (N,) the rays' views
    points: np.ndarray  # (N, 4) as (x, y, z, 1) of those views
    others: np.ndarray  # (N,) the views in which they miss
    places: np.ndarray  # (N, 2) there
    gaps: np.ndarray  # (N,) by how much
    slopes: np.ndarray  # (N, 2) of the gaps, by place

    @property
    def squares(self) -> np.ndarray:
        """(N,) the sum of the squared gaps of each one's ray."""
        return np.bincount(self.rays, self.gaps**2)[self.rays]

    def pulls(self, rig: Rig) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The points (N, 4) as the other views have them, and the gaps' slopes (N, 4) by those and by ``points``."""
        transfers = (rig.matrices @ rig.inverses[:, None])[self.owners, self.others]
        seen = (transfers @ self.points[..., None])[..., 0]
        along = -(self.slopes * self.places).sum(axis=1)
        there = np.column_stack([self.slopes, np.zeros_like(along), along]) / seen[:, 3:].clip(min=0.05)
        return seen, there, (there[:, None] @ transfers)[:, 0]


@dataclass(frozen=True, eq=False)
class Outlines:
    """Points on the outlines of two or more views, and the distances to those outlines."""

    points: np.ndarray  # (V, M, 2)
    distances: Distances
    partners: np.ndarray  # (V, P)
    reach: float

    @classmethod
    def of(
        cls, points: Sequence[np.ndarray], grids: Sequence[np.ndarray], rig: Rig, reach: float = REACH
    ) -> "Outlines":
        """Each view's partners lie at all angles from it, up to the most opposite."""
        cosines = (rig.backs @ rig.backs.T).round(6) + 3 * np.eye(len(grids))
        ranks = np.linspace(0, len(grids) - 2, min(PARTNERS, len(grids) - 1)).round().astype(int)
        partners = np.argsort(cosines, kind="stable")[:, ranks].astype(np.int32)
        return cls(np.stack(points), Distances(grids), partners, reach)

    def misses(self, rig: Rig) -> Misses:
        count, each = self.points.shape[:2]
        transfers = rig.matrices[self.partners] @ rig.inverses[:, None]  # (V, P, 4, 4)
        starts = (
            np.einsum("vpij,vmj->ivmp", transfers[..., :2], self.points)
            + transfers[..., 3].transpose(2, 0, 1)[:, :, None]
        )
        starts = starts.reshape(4, count * each, -1, 1).astype(np.float32)
        strides = transfers[..., 2].transpose(2, 0, 1)[..., None].astype(np.float32)
        rays, best, nearness = np.arange(count * each), np.zeros(count * each), rig.nearness
        for level, offsets in enumerate(_SEARCHES):  # ever finer, about the best point so far
            owners = rays // each
            near = nearness[owners, None]
            nearer = np.minimum((best[:, None] + self.reach * offsets).clip(-self.reach, self.reach), 0.8 / near)
            z = (nearer / (1 - near * nearer)).astype(np.float32)
            x, y, w = (starts[axis, rays] + strides[axis, owners] * z[:, None] for axis in (0, 1, 3))
            w = w.clip(min=0.05)
            x, y = x / w, y / w
            read = self.distances if level else self.distances.rough
            gaps = read(self.partners[owners, :, None], x, y) - (SLACK if level else -0.003)
            squares = np.square(gaps.clip(min=0)).sum(axis=1)
            left = np.flatnonzero(squares.min(axis=1) > 0)
            chosen = squares[left].argmin(axis=1)
            rays, best = rays[left], nearer[left, chosen]
        gaps, x, y = (values[left, :, chosen] for values in (gaps, x, y))
        missed, partner = np.nonzero(gaps > 0)
        owners, places = rays[missed] // each, np.column_stack([x[missed, partner], y[missed, partner]])
        points = np.column_stack([self.points.reshape(-1, 2)[rays], z[left, chosen], np.ones(len(rays))])[missed]
        others = self.partners[owners, partner]
        slopes = self.distances.slopes(others, places)
        return Misses(rays[missed], owners, points, others, places, gaps[missed, partner].astype(float), slopes)
