"""Azimuths from the pictures themselves, where they stand in a usual layout.

A layout is judged by the prior's guess of the turn between each two views, by how well the outlines can be made to
fit it, and by whether neighbouring views then agree in colour, which is what tells left from right.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from dcpp.calibration.estimate import EXACT, FEW, Kind, Problem
from dcpp.calibration.network import SIDE, TURNS
from dcpp.calibration.sketches import Sketch
from dcpp.geometry.camera import spread_out

JUDGED = 6  # views, at most, by outline and colour
WEIGHTS = (1.8, -0.8, -0.3, -58.0)  # by logistic regression, on three views of held-out training objects
CLEAR_LEAD = 0.05  # of the best layout over the next
LIKELY = -1.9  # the mean log-probability of a layout's turns, below which it does not fit
OPPOSITE = -1.0  # the same for a pair


def usual_layout(problem: Problem) -> list[float] | None:
    """The azimuths of the usual layout that fits best, or None if none fits or two fit alike."""
    count = len(problem.sketches)
    if count == 2:  # a side view cannot be told from a three-quarter view, so only a back is recognised
        return [0.0, 180.0] if _turns(problem.at([0, 180])) > OPPOSITE else None
    if count <= 4:
        options = [[0.0, *rest] for rest in itertools.permutations((90.0, 180.0, 270.0), count - 1)]
    else:
        options = [[sign * 360 * index / count % 360 for index in range(count)] for sign in (1, -1)]
    best = best_layout(problem, options)
    if best is None or not _fits(problem.at(best)):
        return None
    front = _front(problem.sketches, best) if count <= 4 else 0
    return [(azimuth - best[front]) % 360 for azimuth in best]


def best_layout(problem: Problem, options: Sequence[list[float]]) -> list[float] | None:
    """Of two or more lists of azimuths, the one that fits clearly better than the others, if one does."""
    (best, option), (second, _), *_ = sorted(zip(odds(problem, options), options, strict=True), reverse=True)
    return option if best - second >= CLEAR_LEAD else None


def odds(problem: Problem, options: Sequence[Sequence[float]]) -> list[float]:
    """The log-odds of each list of azimuths, up to a constant. Colours count only if all have neighbours to compare."""
    figures = np.array([_figures(problem.at(each)) for each in options])
    figures[..., -1] *= figures[..., -1].all()
    return list((figures @ WEIGHTS).max(axis=1))


def _figures(problem: Problem) -> list[list[float]]:
    """What ``WEIGHTS`` weigh, for each kind of cameras that is tried."""
    turns, around = _turns(problem), np.radians(problem.given.azimuths)
    few = problem[spread_out(list(np.column_stack([np.cos(around), np.sin(around)])), JUDGED)]
    fits = (few.fitted(kind, thorough=False) for kind in [Kind.TURNTABLE] + [Kind.LEVEL] * (len(around) <= FEW))
    return [[turns, np.log1p((each.misfit / EXACT) ** 2), each.surprise, each.mismatch] for each in fits]


def _fits(problem: Problem) -> bool:
    """The prior is unsure of small turns, but the outlines of a ring of many views can settle it."""
    ring = len(problem.sketches) > FEW
    return _turns(problem) > LIKELY or (ring and problem.fitted(Kind.TURNTABLE, thorough=False).misfit < 2 * EXACT)


def _turns(problem: Problem) -> float:
    """The mean log-probability of the turns between each two views."""
    azimuths = problem.given.azimuths
    apart = (
        (azimuths - azimuths[:, None])[..., None] * (TURNS / 360) - np.arange(TURNS) + TURNS / 2
    ) % TURNS - TURNS / 2
    each = ((1 - np.abs(apart)).clip(min=0) * problem.impression.turns()).sum(axis=-1)
    return float(each[np.triu_indices(len(azimuths), 1)].mean())


def _front(sketches: Sequence[Sketch], azimuths: Sequence[float]) -> int:
    """The first view, unless those across from it are wider and more symmetric: then the busier of those."""
    across = [index for index, azimuth in enumerate(azimuths) if azimuth % 180]
    along = [index for index, azimuth in enumerate(azimuths) if not azimuth % 180]
    symmetry = [np.mean([_symmetry(sketches[index]) for index in axis]) for axis in (along, across)]
    busiest = max(across, key=lambda index: _detail(sketches[index]))
    areas = [sketches[index].square[..., 3].mean() * sketches[index].aspect for index in (0, busiest)]
    return busiest if areas[1] > 1.1 * areas[0] and symmetry[1] > symmetry[0] + 0.03 else 0


def _symmetry(sketch: Sketch) -> float:
    alpha = sketch.square[..., 3]
    return float(np.minimum(alpha, alpha[:, ::-1]).sum() / max(1, np.maximum(alpha, alpha[:, ::-1]).sum()))


def _detail(sketch: Sketch) -> float:
    """How busy the upper half is."""
    upper = sketch.square[: SIDE // 2].astype(int)
    inner = np.minimum(upper[:, 1:, 3], upper[:, :-1, 3]) > 250
    return float((np.abs(np.diff(upper, axis=1)).sum(axis=-1) * inner).sum() / max(1, inner.sum()))
