"""Recognising a plain backdrop from a picture's border: one colour, or a gentle gradient."""

from dataclasses import dataclass

import numpy as np

_BAND = 0.03  # of the picture's sides
_TOLERANCE = 10.0  # of 255
_PLAIN_SHARE = 0.6  # of the border; the rest may be the object
_SAMPLES = 4000


@dataclass(frozen=True, eq=False)
class Backdrop:
    """A colour that is quadratic in the position."""

    coefficients: np.ndarray  # (6, 3)
    noise: float  # what 19 in 20 of its pixels stay within, of 255

    @property
    def colour(self) -> np.ndarray:
        """(3,) in the middle of the picture."""
        return self.coefficients[0].clip(0, 255)

    def colours(self, box: tuple[float, ...], size: tuple[int, int]) -> np.ndarray:
        """(H, W, 3) float32 for the part ``box`` of the picture, in fractions of its sides, drawn at ``size``."""
        x, y = (np.linspace(box[axis], box[axis + 2], size[axis], dtype=np.float32) for axis in (0, 1))
        return (_terms(*np.meshgrid(x, y)) @ self.coefficients.astype(np.float32)).clip(0, 255)


def find_backdrop(rgb: np.ndarray) -> Backdrop | None:
    """The backdrop of a picture (H, W, 3), or None if its border is not mostly plain."""
    height, width = rgb.shape[:2]
    # A band looks past a frame line; the outermost pixels still show the backdrop of a tight crop.
    for depth in (max(1, round(_BAND * min(height, width))), 1):
        border = np.ones((height, width), bool)
        border[depth:-depth, depth:-depth] = False
        rows, columns = np.nonzero(border)
        chosen = np.random.default_rng(0).permutation(len(rows))[:_SAMPLES]
        rows, columns = rows[chosen], columns[chosen]
        backdrop = _fitted(_terms(columns / width, rows / height), rgb[rows, columns].astype(float))
        if backdrop is not None:
            return backdrop
    return None


def _terms(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    x, y = x - 0.5, y - 0.5
    return np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1)


def _fitted(terms: np.ndarray, colours: np.ndarray) -> Backdrop | None:
    flat = np.zeros((6, 3))
    flat[0] = np.median(colours, axis=0)
    errors = np.abs(colours - flat[0]).max(axis=1)
    coefficients = flat
    if np.quantile(errors, _PLAIN_SHARE) > 1.5:
        for _ in range(12):  # least trimmed squares
            kept = errors <= max(np.quantile(errors, _PLAIN_SHARE), _TOLERANCE / 2)
            coefficients = np.linalg.lstsq(terms[kept], colours[kept], rcond=1e-3)[0]
            errors = np.abs(colours - terms @ coefficients).max(axis=1)
    typical = float(np.quantile(errors, _PLAIN_SHARE))
    if typical > _TOLERANCE:
        return None
    return Backdrop(coefficients, float(np.quantile(errors[errors <= 3 * typical + 2], 0.95)))
