"""Finds the picture or the angle that does not belong, and words the mend."""

from collections.abc import Sequence

import numpy as np

from dcpp.calibration.colours import strangeness
from dcpp.calibration.estimate import Estimate, Kind, Problem
from dcpp.calibration.layouts import odds
from dcpp.geometry.camera import signed_turn

STRANGE = 0.75  # the share of a view's colours that no other view has
MISFIT, RELIEF = 0.006, 3.0  # a misfit that wants explaining, and by how much leaving one view out must lessen it
SWAPPED, ALIKE = 3.0, 1.5  # log-odds: by which a mend must lead, and within which a rival fits about as well


def suspicions(problem: Problem, estimate: Estimate, names: Sequence[str], guessed: bool) -> list[str]:
    """At most one line. In azimuths that were ``guessed``, left and right have been judged already."""
    if len(names) < 2:
        return []
    if guessed:
        return _stranger(problem, estimate, names) or _three_quarters(problem, names)
    return _swapped(problem, names) or _stranger(problem, estimate, names)


def _swapped(problem: Problem, names: Sequence[str]) -> list[str]:
    azimuths = problem.given.azimuths % 360
    off_side = np.abs(azimuths % 180 - 90)
    if off_side.min() > 70:
        return []
    mends = [-azimuths % 360]
    if off_side.min() < 15 and ((off_side >= 15) & (off_side < 70)).any():  # the side views alone
        mends.append(np.where(off_side < 15, mends[0], azimuths))
    lead, mend = _best_rival(problem, mends)
    if lead < SWAPPED:
        return []
    changed = [name for name, old, new in zip(names, azimuths, mend, strict=True) if abs(old - new) > 40]
    listed = ", ".join(changed[:4]) + " ..." * (len(changed) > 4)
    return [
        f"Left and right seem to be swapped for {listed}: azimuth 90 is the view that faces the picture's left. "
        f"Try {_option(mend)}."
    ]


def _three_quarters(problem: Problem, names: Sequence[str]) -> list[str]:
    """Two three-quarter views mirror each other as opposite views do, so with a third they pass for right angles."""
    azimuths = problem.given.azimuths
    if len(azimuths) != 3:
        return []
    middle = int(np.count_nonzero((azimuths - azimuths[:, None]) % 180, axis=1).argmax())
    turns = signed_turn(azimuths - azimuths[middle])
    lead, rival = _best_rival(problem, [turns / 2 % 360, 180 + 1.5 * turns])  # the third as the front, or the back
    if lead < -ALIKE:
        return []
    pair = " and ".join(name for index, name in enumerate(names) if index != middle)
    return [
        f"{pair} were taken for opposite views, but may be three-quarter views. "
        f"If so, give the angles: {_option(rival)} fits about as well."
    ]


def _best_rival(problem: Problem, rivals: Sequence[np.ndarray]) -> tuple[float, list[float]]:
    """The likeliest of other azimuths, after its lead over the problem's own in log-odds."""
    options = [each.tolist() for each in (problem.given.azimuths, *rivals)]
    own, *others = odds(problem, options)
    return max(zip((other - own for other in others), options[1:], strict=True))


def _option(azimuths: Sequence[float]) -> str:
    return f"--azimuths {' '.join(f'{each:g}' for each in azimuths)}"


def _stranger(problem: Problem, estimate: Estimate, names: Sequence[str]) -> list[str]:
    strange, count = strangeness(problem.sketches), len(names)
    if count == 2:
        unlike = f"{names[0]} and {names[1]} have next to no colour in common. Check that they show one object."
        return [unlike] if strange.min() > STRANGE else []
    mend = "Leave it out, or check its angle and its cut-out."
    if strange.max() > STRANGE > 2 * np.sort(strange)[-2]:
        return [f"{names[int(strange.argmax())]} seems to show another object: its colours are not the others'. {mend}"]
    if count < 4 or estimate.misfit < MISFIT * (4 / count) ** 0.5:
        return []
    misses = problem.misses(estimate.rig)
    blame = np.bincount(np.concatenate([misses.owners, misses.others]), np.tile(misses.gaps, 2), count)
    worst = np.argsort(-blame)[: 4 if count == 4 else 2]
    rest = [
        problem[[i for i in range(count) if i != left_out]].fitted(Kind.TURNTABLE, thorough=False).misfit
        for left_out in worst
    ]
    best, second = np.sort(rest)[:2]
    if RELIEF * best < min(estimate.misfit, 1.5 * second):
        return [f"{names[worst[np.argmin(rest)]]} seems to show another object: its outline does not fit. {mend}"]
    return []
