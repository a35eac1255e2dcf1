"""From cut-outs with rough angles to views: the bridge between the pictures' own pixels and ``dcpp.calibration``."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dcpp.calibration import reconcile
from dcpp.calibration.bends import Bend, Original, bent_views
from dcpp.calibration.estimate import EXACT, FEW, Estimate, Given, Kind, Problem
from dcpp.calibration.prior import Impression
from dcpp.calibration.sketches import Sketch
from dcpp.calibration.suspects import suspicions
from dcpp.geometry.camera import Camera, signed_turn
from dcpp.geometry.view import View
from dcpp.inputs.cutout import Cutout
from dcpp.inputs.holes import without_false_holes


@dataclass(frozen=True, eq=False)
class Framed:
    views: list[View]
    originals: list[Original | None]
    notes: list[str]
    suspicions: list[str]


def problem_of(
    cutouts: Sequence[Cutout], elevations: Sequence[float | None], fovs: Sequence[float | None], distance: float | None
) -> Problem:
    """Its azimuths are still to be set. ``distance``, in lengths of the object, serves where the lens is unknown."""
    sketches, lenses = [Sketch.of(cutout.rgba) for cutout in cutouts], np.full((len(cutouts), 3), np.nan)
    for row, sketch, cutout, fov in zip(lenses, sketches, cutouts, fovs, strict=True):
        if fov:
            lens = _lens(cutout, fov)
            row[:] = *sketch.place(np.array([lens.cx, lens.cy])), lens.fx / sketch.unit
    given = Given(np.zeros(len(cutouts)), np.array(elevations, float), lenses, 1 / (distance or np.nan))
    return Problem(sketches, Impression.of(sketches), given)


def frame(cutouts: Sequence[Cutout], problem: Problem, fovs: Sequence[float | None], guessed: bool) -> Framed:
    """Views of one object about the origin, about 1 across. Azimuths that were ``guessed`` are not doubted."""
    order = np.lexsort(([sketch.checksum for sketch in problem.sketches], problem.given.azimuths % 360)).tolist()
    back = np.argsort(order)
    ordered = problem[order]  # solved in an order of its own, so that the files' order cannot matter
    estimate = ordered.best()
    moves = reconcile.reconciling_moves(ordered.sketches, estimate.rig, ordered.reach)[back] if _art(estimate) else None
    estimate = replace(estimate, rig=estimate.rig[back])
    cameras = []
    for index, (cutout, sketch, fov) in enumerate(zip(cutouts, problem.sketches, fovs, strict=True)):
        camera = estimate.rig.camera(index, sketch, cutout.size)
        cameras.append(replace(_lens(cutout, fov), camera_to_world=camera.camera_to_world) if fov else camera)
    cutouts = without_false_holes(cutouts, cameras)
    views = [View(cutout.rgba, camera, cutout.name) for cutout, camera in zip(cutouts, cameras, strict=True)]
    notes, bends = _estimated(problem.given, estimate, views), list[Bend | None]([None] * len(views))
    for index, move in enumerate(() if moves is None else moves):
        if np.abs(move).max() > reconcile.LEAST_MOVE:
            bends[index] = reconcile.bend_of(move, problem.sketches[index], cameras[index])
            views[index] = _with_room(views[index], round(reconcile.LONGEST_MOVE / 2 * problem.sketches[index].unit))
    if any(bends):
        names = ", ".join(view.name for view, bend in zip(views, bends, strict=True) if bend)
        notes.append(f"The outlines do not quite agree, so the result lies between them. Bent to meet: {names}.")
    doubts = suspicions(problem, estimate, [view.name for view in views], guessed)
    return Framed(*bent_views(views, bends), notes, doubts)


def _art(estimate: Estimate) -> bool:
    """Many views that are not level are photos, which agree but for their cut-outs."""
    most = reconcile.MOST_VIEWS if estimate.kind in (Kind.DRAWN, Kind.LEVEL) else FEW
    least = EXACT if estimate.kind is Kind.DRAWN else reconcile.LEAST_MISFIT
    return len(estimate.rig.numbers) <= most and estimate.misfit > least


def _lens(cutout: Cutout, fov: float) -> Camera:
    return cutout.seen_by(Camera.orbit(0, 0, 1, fov, *cutout.picture_size)).camera


def _with_room(view: View, spare: int) -> View:
    width, height = view.camera.width + 2 * spare, view.camera.height + 2 * spare
    camera = view.camera.cropped((-spare, -spare, width - spare, height - spare), width, height)
    return replace(view, rgba=np.pad(view.rgba, ((spare, spare), (spare, spare), (0, 0))), camera=camera)


def _estimated(given: Given, estimate: Estimate, views: Sequence[View]) -> list[str]:
    """A line on what the user did not give."""
    cameras, found = [view.camera for view in views], []
    if open_ := [camera.elevation for camera, known in zip(cameras, given.elevations, strict=True) if np.isnan(known)]:
        ends = dict.fromkeys(f"{end:z.0f}" for end in (min(open_), max(open_)))
        found.append(f"elevation {' to '.join(ends)}")
    if np.isnan(given.lenses).any() and np.isnan(given.nearness):
        far = estimate.kind is Kind.DRAWN
        found.append("no perspective" if far else f"a distance of {cameras[0].distance:.1f} times the object's size")
    if estimate.kind is Kind.HAND_HELD:
        moved = max(
            abs(signed_turn(each.azimuth - stated)) for each, stated in zip(cameras, given.azimuths, strict=True)
        )
        found.append(f"azimuths up to {moved:.0f} degrees from those stated")
    return [f"Estimated: {', '.join(found)}. --elevations and --fov correct that."] if found else []
