"""The cameras that make the outlines coherent and stay near a prior, by damped Gauss-Newton steps."""

from dataclasses import dataclass

import numpy as np

from dcpp.calibration.coherence import Misses, Outlines
from dcpp.calibration.rig import NUMBERS, Rig

OUTLIER = 0.01  # a gap beyond this counts ever less
FLOOR = 0.0003  # the misfit below which outlines say no more
EVIDENCE = 6.0  # of each view's outline, in independent measurements


@dataclass(frozen=True, eq=False)
class Belief:
    """A Gaussian over a rig's numbers: they are ``rig.numbers + spreads @ z``, where z is standard normal."""

    rig: Rig
    spreads: np.ndarray  # (V, 7, Z)

    def at(self, z: np.ndarray) -> Rig:
        return self.rig.holding(self.rig.numbers + self.spreads @ z)

    def z_of(self, rig: Rig) -> np.ndarray:
        """The smallest z that comes nearest to the rig."""
        spreads = self.spreads.reshape(-1, self.spreads.shape[-1])
        return np.linalg.lstsq(spreads, (rig.numbers - self.rig.numbers).ravel(), rcond=None)[0]


@dataclass(frozen=True, eq=False)
class Fit:
    rig: Rig
    z: np.ndarray
    misses: Misses
    misfit: float  # the root of the rays' mean squared gap, in which outliers count less

    @classmethod
    def of(cls, belief: Belief, z: np.ndarray, outlines: Outlines) -> "Fit":
        rig = belief.at(z)
        misses = outlines.misses(rig)
        total = OUTLIER**2 * np.log1p(np.bincount(misses.rays, misses.gaps**2) / OUTLIER**2).sum()
        return cls(rig, z, misses, float(np.sqrt(total / outlines.points[..., 0].size)))

    @property
    def cost(self) -> float:
        """Minus the log-probability. How exact the outlines are is unknown, which makes it the misfit's logarithm."""
        return float(EVIDENCE * len(self.rig.numbers) * np.log1p((self.misfit / FLOOR) ** 2) + self.z @ self.z) / 2


def solve(belief: Belief, outlines: Outlines, start: np.ndarray | None = None, steps: int = 20) -> Fit:
    """From the belief's mean, or from the z ``start``."""
    spreads = belief.spreads.reshape(-1, belief.spreads.shape[-1])
    fit = Fit.of(belief, np.zeros(spreads.shape[1]) if start is None else start, outlines)
    damping, identity, system = 0.01, np.eye(spreads.shape[1]), None
    for _ in range(steps):
        if system is None:
            weight = EVIDENCE / outlines.points.shape[1] / (FLOOR**2 + fit.misfit**2)
            curvature, slope = _normal_equations(fit.misses, fit.rig, weight / (1 + fit.misses.squares / OUTLIER**2))
            system = spreads.T @ curvature @ spreads + identity, spreads.T @ slope + fit.z
        curvature, slope = system
        step = np.linalg.solve(curvature + damping * (np.diag(curvature.diagonal()) * 0.1 + 30 * identity), slope)
        tried = Fit.of(belief, fit.z - step, outlines)
        if tried.cost < fit.cost:
            gain, fit, system, damping = fit.cost - tried.cost, tried, None, damping / 3
            if gain < 0.01:
                break
        else:
            damping = max(8 * damping, 0.02)
    return fit


def _normal_equations(misses: Misses, rig: Rig, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The curvature (7V, 7V) and slope (7V,) of half the weighted squared gaps, as each point slides along its ray."""
    count, rates = len(misses.rays), rig.rates
    seen, there, here = misses.pulls(rig)
    by_view = np.zeros((count, len(rates), NUMBERS), np.float32)
    by_view[np.arange(count), misses.others] = np.einsum("ni,naij,nj->na", there, rates[misses.others], seen)
    by_view[np.arange(count), misses.owners] = -np.einsum("ni,naij,nj->na", here, rates[misses.owners], misses.points)
    rows, roots = by_view.reshape(count, len(rates) * NUMBERS), np.sqrt(weights)
    rows *= roots[:, None]
    firsts = np.flatnonzero(np.diff(misses.rays, prepend=-1))
    slides = here[:, 2].astype(np.float32)
    taken_up = (
        np.add.reduceat(rows * slides[:, None], firsts) / np.sqrt(np.add.reduceat(slides**2, firsts) + 0.1)[:, None]
    )
    return (rows.T @ rows - taken_up.T @ taken_up).astype(float), (roots * misses.gaps) @ rows
