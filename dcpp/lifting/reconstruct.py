"""From posed views to the fitted surface."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from dcpp.devices import chosen_device
from dcpp.errors import InputError
from dcpp.geometry.grid import Grid, blur
from dcpp.geometry.view import View
from dcpp.lifting.depth import lift
from dcpp.lifting.weights import shared_lifter
from dcpp.surface.crumbs import swept
from dcpp.surface.field import Surface
from dcpp.surface.fit import fit
from dcpp.surface.redistance import redistanced

NODES = 208  # along the object's longest side


def reconstruct(
    views: Sequence[View],
    *,
    checkpoint: Path | None = None,
    device: str = "cpu",
    seed: int = 0,
    detail: float = 1.0,
    stage: Callable[[str], None] = lambda name: None,
) -> Surface:
    """Lifts the views and fits the result to them. ``detail`` scales the resolution; the views' order is immaterial."""
    views = sorted(views, key=lambda view: (-view.trust, round(view.camera.azimuth, 3), view.camera.elevation))
    stage("lift")
    odds = lift(views, shared_lifter(checkpoint, chosen_device(device)), round(NODES * detail / 2))
    if not (odds.values > 0).any():
        raise InputError("The pictures have no shape in common. Check their angles and their cut-outs.")
    surface = _surface_of(odds)
    stage("fit")
    surface = fit(surface, views, seed)
    return replace(surface, distance=swept(surface.distance))


def _surface_of(odds: Grid) -> Surface:
    """The surface where the odds are even, on a grid twice as fine. The slower they change, the greater its doubt."""
    distance, steepness = redistanced(odds.holding(-odds.values))
    doubt = 1 / blur(steepness.values).clamp_min(0.02 / odds.step)
    smooth = blur(distance.values, 4)
    smooth = 2 * smooth - blur(smooth, 4)  # gives back what blurring shrinks
    smooth = distance.values + (smooth - distance.values).clamp(-doubt, doubt)
    fine = distance.holding(smooth).resampled(odds.step / 2)
    return Surface(fine.holding(blur(fine.values)), odds.holding(doubt).resampled(2 * odds.step))
