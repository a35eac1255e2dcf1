"""Cameras for sketches with rough azimuths. Each way in which the pictures may have been made is fitted in turn, and
the likeliest is taken, so that a freer camera must earn its freedom."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property

import numpy as np
from scipy.special import log_expit

from dcpp.calibration import FAR
from dcpp.calibration.coherence import REACH, Misses, Outlines
from dcpp.calibration.colours import flatness, mismatch
from dcpp.calibration.prior import Guess, Impression
from dcpp.calibration.rig import AZIMUTH, ELEVATION, LOG_SPAN, NEARNESS, NUMBERS, ORIGIN, ORIGIN_Y, ROLL, Rig
from dcpp.calibration.sketches import Sketch
from dcpp.calibration.solve import Belief, Fit, solve
from dcpp.geometry.camera import spread_out

DEVIATION = 1.4  # of a Laplace distribution, over its mean error
STEEP = 65  # degrees of elevation beyond which the prior has seen nothing
USUAL_NEARNESS = 0.4  # the prior says little of the lens, and is drawn towards an ordinary one
FEW, DECIDING = 4, 8  # views: whose outlines may fit in several ways, and which stand for more
PLAINLY_TILTED = 15  # degrees
EXACT, INEXACT, ROUGH = 0.0005, 0.0015, 0.007  # misfits: of true outlines, from which art begins, and usual for art
ART = 1.2  # log-odds
TRUST = 0.7  # in the prior's log-odds, since it has seen only renders
FLAT, FLAT_ODDS = 0.7, 3.0  # pictures with this flatness give the prior no shading to read, and these odds of art
COLOUR = 200.0  # log-odds for a unit of mismatch
TRIED, NEAR = (5.0, 15.0, 25.0, 35.0), 4.0  # elevations that are tried besides the prior's, and the deviation from each
PAIR_REACH = 0.38
RESTARTS = 6  # of hand-held cameras


class Kind(Enum):
    DRAWN = "level, without perspective"
    LEVEL = "level, through one lens"
    TURNTABLE = "from one elevation, through one lens"
    HAND_HELD = "each from its own angles"


@dataclass(frozen=True, eq=False)
class Given:
    """What is known of the cameras. NaN stands for unknown."""

    azimuths: np.ndarray  # (V,) to within about 15 degrees
    elevations: np.ndarray  # (V,)
    lenses: np.ndarray  # (V, 3) as in ``Rig``
    nearness: float = np.nan

    def __getitem__(self, chosen: Sequence[int]) -> "Given":
        return Given(self.azimuths[chosen], self.elevations[chosen], self.lenses[chosen], self.nearness)


@dataclass(frozen=True, eq=False)
class Estimate:
    kind: Kind
    rig: Rig
    misfit: float = 0.0  # of the outlines, as in ``Fit``
    surprise: float = 0.0  # minus the log-probability of the rig, by its kind and the prior
    mismatch: float = 0.0  # of the colours

    @property
    def cost(self) -> float:
        """Outlines that fit exactly are worth more, the more views there are: two can nearly always be made to.

        A few views that do not fit are art, which is likely drawn level, and no better for fitting a little less badly.
        """
        count = len(self.rig.numbers)
        redundant = max(1.5 * count - 2, 3 * count - 8)
        misfit = min(self.misfit, INEXACT) if count <= FEW else self.misfit
        art = ART * (self.kind is Kind.DRAWN) * min(1, self.misfit / INEXACT)
        outlines = redundant / 2 * np.log1p((misfit / EXACT) ** 2) + (self.misfit / ROUGH) ** 2
        return float(self.surprise - art + outlines + COLOUR * self.mismatch)


@dataclass(frozen=True, eq=False)
class Problem:
    sketches: Sequence[Sketch]
    impression: Impression
    given: Given
    rays: int = 128  # of each outline

    def __getitem__(self, chosen: Sequence[int]) -> "Problem":
        return Problem([self.sketches[i] for i in chosen], self.impression[chosen], self.given[chosen], self.rays)

    def at(self, azimuths: Sequence[float]) -> "Problem":
        return replace(self, given=replace(self.given, azimuths=np.array(azimuths, float)))

    def best(self) -> Estimate:
        """With many views, a few decide how the pictures were made."""
        count, unknown = len(self.sketches), bool(np.isnan(self.given.elevations).any())
        if count > DECIDING:
            few = self[spread_out(list(self._start.backs), DECIDING)].best()
            return self.fitted(few.kind, False, float(np.median(few.rig.numbers[:, ELEVATION])))
        found = [self.fitted(Kind.TURNTABLE, thorough=count <= FEW)]
        if count <= FEW or not unknown or abs(found[0].rig.numbers[0, ELEVATION]) < PLAINLY_TILTED:
            found += [self.fitted(kind, thorough=count <= FEW) for kind in [Kind.DRAWN] + [Kind.LEVEL] * unknown]
        if unknown and 1 < count <= FEW:
            found += [self.fitted(Kind.TURNTABLE, False, elevation) for elevation in TRIED]
        best = min(found, key=lambda each: each.cost)
        if count > 2 and best.misfit > EXACT:
            best = min(best, self._hand_held(found[0].rig), key=lambda each: each.cost)
        return best

    def fitted(self, kind: Kind, thorough: bool = True, near: float | None = None) -> Estimate:
        """The outlines' convex hulls are fitted first, since thin parts and holes can catch on the wrong ones.

        A turntable's elevation is sought ``near`` the one given, or else near the prior's.
        """
        near = near if kind is Kind.TURNTABLE else None
        belief, surprise, steps = self._belief(kind, near), self._surprise(kind), 20 if thorough else 12
        if len(self.sketches) == 1:
            return Estimate(kind, belief.rig, 0, surprise)
        fit = solve(belief, self._outlines, solve(belief, self._hulls, steps=steps).z, steps)
        if thorough and fit.misfit > EXACT:
            fit = min(fit, solve(belief, self._outlines), key=lambda each: each.cost)
        if near is not None:  # by a Laplace distribution, since the prior is now and then far off
            guessed, error = (each[self._usual, ELEVATION].mean() for each in (self._guess.values, self._guess.errors))
            surprise += abs(near - guessed) / max(error, 5)
        return self._estimate(kind, fit, surprise)

    def _hand_held(self, steady: Rig) -> Estimate:
        """Free angles leave many false fits. It starts from the prior, a turntable's rig and the best of some hulls."""
        belief, random = self._belief(Kind.HAND_HELD), np.random.default_rng(0)
        hulls = solve(belief, self._hulls)
        for _ in range(RESTARTS):
            if hulls.misfit > EXACT:
                again = solve(belief, self._hulls, 0.7 * random.standard_normal(len(hulls.z)), 12)
                hulls = min(hulls, again, key=lambda each: each.cost)
        fits = (solve(belief, self._outlines, start) for start in (None, belief.z_of(steady), hulls.z))
        return self._estimate(Kind.HAND_HELD, min(fits, key=lambda each: each.cost), self._surprise(Kind.HAND_HELD))

    def _estimate(self, kind: Kind, fit: Fit, surprise: float) -> Estimate:
        colours = mismatch(self.sketches, fit.rig, self.given.azimuths) if len(self.sketches) <= DECIDING else 0
        return Estimate(kind, fit.rig, fit.misfit, surprise + float(fit.z @ fit.z) / 2, colours)

    def misses(self, rig: Rig) -> Misses:
        return self._outlines.misses(rig)

    @cached_property
    def _start(self) -> Rig:
        return self._belief(Kind.TURNTABLE).rig

    @cached_property
    def _outlines(self) -> Outlines:
        points = [sketch.landmarks(self._rays) for sketch in self.sketches]
        return Outlines.of(points, [sketch.distance for sketch in self.sketches], self._start, self.reach)

    @cached_property
    def _hulls(self) -> Outlines:
        points = [sketch.farthest(self._rays // 3) for sketch in self.sketches]
        return Outlines.of(points, [sketch.wrapped for sketch in self.sketches], self._start, self.reach)

    @property
    def reach(self) -> float:
        """A front and a back can be made to agree by nearly any cameras, if parts may stick far out towards them."""
        azimuths = self.given.azimuths
        return PAIR_REACH if len(azimuths) == 2 and abs((azimuths[1] - azimuths[0]) % 360 - 180) < 20 else REACH

    @property
    def _rays(self) -> int:
        return max(36, min(self.rays, 6 * self.rays // len(self.sketches)))

    @cached_property
    def _usual(self) -> np.ndarray:
        """(V,) the views of which the prior has seen the like, or else all."""
        usual = np.array([sketch.whole for sketch in self.sketches]) & ~(np.abs(self.given.elevations) > STEEP)
        return usual if usual.any() else ~usual

    @cached_property
    def _guess(self) -> Guess:
        """A view that is cut off is taken to be framed as the others are, and a steep one to be centred."""
        guess, usual = self.impression.guess(self.given.azimuths, self._usual), self._usual
        values, errors = guess.values.astype(float), guess.errors.astype(float)
        others = [(sketch, row) for sketch, row, known in zip(self.sketches, values, usual, strict=True) if known]
        origin = np.median([sketch.pixels(row[ORIGIN]) for sketch, row in others], axis=0)
        scale = np.median([row[LOG_SPAN] - np.log(sketch.unit) for sketch, row in others])
        for index in np.flatnonzero(~usual).tolist():
            sketch = self.sketches[index]
            placing = (0, 0, -0.1) if sketch.whole else (*sketch.place(origin), scale + np.log(sketch.unit))
            values[index] = *np.median(values[usual, :2], axis=0), *np.clip(placing, -1, 0.5)
            errors[index, 2:] = 0.2
        if np.median([flatness(sketch) for sketch in self.sketches]) > FLAT:
            errors[:, 2:] = errors[:, 2:].clip(min=0.03)
            return Guess(values, errors, guess.level.clip(min=FLAT_ODDS), guess.drawn.clip(min=FLAT_ODDS))
        return Guess(values, errors, guess.level, guess.drawn)

    def _surprise(self, kind: Kind) -> float:
        level, drawn = (TRUST * float(odds[self._usual].mean()) for odds in (self._guess.level, self._guess.drawn))
        if not np.isnan(self.given.elevations).any():  # only the lens is open
            drawn = float(log_expit(drawn) - log_expit(level) - log_expit(level - drawn - 1))
            return -float(log_expit(drawn if kind is Kind.DRAWN else -drawn)) + 4 * (kind is Kind.HAND_HELD)
        chances = {Kind.DRAWN: log_expit(drawn), Kind.LEVEL: log_expit(level) + log_expit(-drawn)}
        return -float(chances.get(kind, log_expit(-level) - 4 * (kind is Kind.HAND_HELD)))

    def _belief(self, kind: Kind, near: float | None = None) -> Belief:
        guess, given, count = self._guess, self.given, len(self.sketches)
        numbers = np.column_stack([guess.values, given.azimuths, np.zeros(count)])
        deviations = DEVIATION * guess.errors
        shared, own = np.zeros((2, count, NUMBERS))  # the deviations that all views have in common, and the others
        own[:, 2:5], shared[:, LOG_SPAN] = deviations[:, 2:], deviations[:, LOG_SPAN].min()
        numbers[:, :2], shared[:, :2] = (each[self._usual, :2].mean(axis=0) for each in (numbers, deviations))
        shared[:, :2] = shared[:, :2].clip(min=(5, 0.18))
        numbers[:, NEARNESS] = (0.65 * numbers[:, NEARNESS] + 0.35 * USUAL_NEARNESS).clip(0.06, 0.95)
        if near is not None:  # what the prior says of the origin holds only at its own elevation
            numbers[:, ELEVATION], shared[:, ELEVATION] = near, NEAR
            own[:, ORIGIN] = own[:, ORIGIN].clip(min=0.02)
        if kind is Kind.HAND_HELD:
            numbers[:, ELEVATION] = guess.values[:, ELEVATION]
            own[:, ELEVATION], own[:, AZIMUTH], own[:, ROLL] = deviations[:, ELEVATION].clip(min=4), 9, 1.5
        if kind in (Kind.DRAWN, Kind.LEVEL):
            numbers[:, ELEVATION] = shared[:, ELEVATION] = 0
        if kind is Kind.DRAWN or np.isfinite(given.nearness):
            numbers[:, NEARNESS], shared[:, NEARNESS] = np.nan_to_num(given.nearness, nan=1 / FAR), 0
        if kind is Kind.DRAWN and not np.nan_to_num(given.elevations).any():  # one height and one ground line
            usual = self._usual & [sketch.whole for sketch in self.sketches]
            heights = np.log([min(1, 1 / sketch.aspect) for sketch in self.sketches])
            numbers[usual, LOG_SPAN] = np.mean((numbers[:, LOG_SPAN] + heights)[self._usual]) - heights[usual]
            coarse = np.array([max(1, 200 / sketch.unit) for sketch in self.sketches])[usual]  # a box is whole pixels
            numbers[usual, ORIGIN_Y], own[usual, ORIGIN_Y], own[usual, LOG_SPAN] = 0, 0.002 * coarse, 0.003 * coarse
        stated = np.isfinite(given.elevations)
        numbers[stated, ELEVATION] = given.elevations[stated]
        shared[stated, ELEVATION] = own[stated, ELEVATION] = own[stated, ROLL] = 0
        spreads = np.column_stack([(shared[..., None] * np.eye(NUMBERS)).reshape(-1, NUMBERS), np.diag(own.ravel())])
        return Belief(Rig(numbers, given.lenses), spreads[:, spreads.any(axis=0)].reshape(count, NUMBERS, -1))
