"""The earlier object in memory, and the user's picture set against it."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from statistics import median

import numpy as np

from dcpp import predict, stages
from dcpp.editing.canvas import scaled
from dcpp.editing.change import Change, find_change
from dcpp.editing.drawing import Drawing
from dcpp.editing.earlier import SAME_INPUT, SAME_VIEW, Earlier, Saved, turn_between
from dcpp.editing.placing import drawn_anew, retouched
from dcpp.geometry.camera import Camera
from dcpp.geometry.view import View
from dcpp.inputs.pictures import same_shape
from dcpp.options import ModelOptions
from dcpp.surface.field import Surface
from dcpp.surface.hints import render_hint
from dcpp.surface.paint import Painter
from dcpp.targets import Orbit

REDRAWN = 5.0  # degrees within which a new drawing takes an input's place
SHARPEST = 1024  # the side of a view that is rendered to be painted on
STAND_INS = 4  # the views that stand in for an input that was painted over


@dataclass(frozen=True, eq=False)
class Subject:
    earlier: Earlier
    painter: Painter  # of the earlier surface and inputs
    orbit: Orbit  # of the views

    @classmethod
    def load(cls, earlier: Earlier, model: ModelOptions, stage: Callable[[str], None]) -> Subject:
        kept = {each: each.bent(each.read()) for each in earlier.inputs if each.intact}
        if earlier.fitted:
            surface = stages.load_surface(earlier.folder, model.device).surface
        else:
            surface = predict.predict(list(kept.values()), model, stage).surface
        inputs = [kept.get(each) or _stand_in(each, earlier, surface, list(kept.values())) for each in earlier.inputs]
        return cls(earlier, Painter(surface, inputs), _orbit([each.camera for each in earlier.views], surface))

    @property
    def inputs(self) -> Sequence[View]:
        return self.painter.views

    def picture(self, saved: Saved) -> View:
        """One of the result's pictures, as it was before the user changed it."""
        if saved.intact:
            return saved.read()
        return (
            self.inputs[self.earlier.inputs.index(saved)] if saved in self.earlier.inputs else self.seen(saved.camera)
        )

    def seen(self, camera: Camera) -> View:
        return View(render_hint(self.painter, camera).rgba, camera)

    def camera(self, azimuth: float, elevation: float | None) -> Camera:
        """As the views have it, by default at the elevation of the view that has that azimuth."""
        views = self.earlier.views
        if found := _at(views, azimuth, elevation, SAME_VIEW):
            return found[0].camera
        level = median(each.camera.elevation for each in views) if elevation is None else elevation
        return self.orbit.camera((azimuth, level), views[0].camera.width)

    def painted_over(self, drawing: Drawing, original: View) -> Change:
        """The change that a drawing makes to ``original``, whose frame it has."""
        return self._retouch(drawing, original.camera.resized(*drawing.size), original)

    def change(self, drawing: Drawing, azimuth: float, elevation: float | None, source: Saved | None) -> Change:
        """``source`` is the result's picture whose file the drawing was read from, if any."""
        views, inputs = self.earlier.views, self.earlier.inputs
        likely = [*_at(inputs, azimuth, elevation, SAME_INPUT), *_at(views, azimuth, elevation, SAME_VIEW)]
        originals: dict[View, Saved | None] = {self.picture(each): each for each in ([source] if source else likely)}
        if source is None and not any(each in views for each in likely):
            originals[self.seen(self.camera(azimuth, elevation))] = None
        found = retouched(drawing, list(originals))
        if found is None and source and same_shape(drawing.size, (source.camera.width, source.camera.height)):
            found = next(iter(originals)), source.camera.resized(*drawing.size)
        if found is None:
            level = median(view.camera.elevation for view in self.inputs) if elevation is None else elevation
            return self._anew(drawing, source.camera if source else self.camera(azimuth, level))
        original, camera = found
        if saved := originals[original]:
            rgba, shown = (saved.bent(View(each, camera)).rgba for each in (drawing.rgba, drawing.shown))
            drawing = replace(drawing, rgba=rgba, shown=shown)
            original = self.inputs[inputs.index(saved)] if saved in inputs else original
        return self._retouch(drawing, camera, original, not (saved is None or saved.intact or saved in views))

    def replaced_by(self, change: Change) -> int | None:
        """The input whose place the changed view takes."""
        return self._in_line(change.view.camera) if change.fresh else self._twin(change.view.camera)

    def _retouch(self, drawing: Drawing, camera: Camera, original: View, whole: bool = False) -> Change:
        """With ``whole``, the original is only a stand-in, and all of the drawing is kept."""
        if (twin := self._twin(camera)) is not None:
            base = self.inputs[twin]
        else:
            centre, frame = self.orbit.centre, original.camera
            finer = frame.pixel_width(centre) / min(view.camera.pixel_width(centre) for view in self.inputs)
            base = self.seen(scaled(frame, max(1, min(finer, SHARPEST / frame.width))))
        return find_change(drawing, camera, original, View(drawing.rgba, camera) if whole else base, fresh=False)

    def _anew(self, drawing: Drawing, camera: Camera) -> Change:
        guess, (low, high), redrawn = self.seen(camera), self.painter.surface.bounds(), self._in_line(camera)
        others = [view for index, view in enumerate(self.inputs) if index != redrawn]
        placed = drawn_anew(drawing, guess, others, (low + high) / 2, float((high - low).max()))
        return find_change(drawing, placed, guess, guess, fresh=True)

    def _twin(self, camera: Camera) -> int | None:
        """The input that was taken from the same place."""
        gaps = [np.linalg.norm(view.camera.position - camera.position) for view in self.inputs]
        return int(np.argmin(gaps)) if min(gaps) < 1e-5 * self.orbit.distance else None

    def _in_line(self, camera: Camera) -> int | None:
        cosines = [view.camera.forward @ camera.forward for view in self.inputs]
        return int(np.argmax(cosines)) if max(cosines) > math.cos(math.radians(REDRAWN)) else None


def _at(pictures: Sequence[Saved], azimuth: float, elevation: float | None, slack: float) -> list[Saved]:
    """Those at the angles, the nearest and most level first."""
    found = [each for each in pictures if each.is_at(azimuth, elevation, slack)]
    return sorted(
        found, key=lambda one: (round(turn_between(one.camera.azimuth, azimuth), 3), abs(one.camera.elevation))
    )


def _stand_in(lost: Saved, earlier: Earlier, surface: Surface, inputs: Sequence[View]) -> View:
    """An input that was painted over, as the nearest views still show it."""
    views = sorted(
        (each for each in earlier.views if each.intact), key=lambda v: -v.camera.forward @ lost.camera.forward
    )
    sources = [*inputs, *(each.read() for each in views[:STAND_INS])] or [lost.bent(lost.read())]
    return View(render_hint(Painter(surface, sources), lost.camera).rgba, lost.camera, lost.name)


def _orbit(cameras: Sequence[Camera], surface: Surface) -> Orbit:
    """About the point that the cameras look at; where they leave that open, the nearest to the object's middle."""
    middle = np.zeros(3) if all(camera.aimed for camera in cameras) else np.mean(surface.bounds(), axis=0)
    across = np.stack([np.eye(3) - np.outer(camera.forward, camera.forward) for camera in cameras])
    misses = np.concatenate([each @ (camera.position - middle) for each, camera in zip(across, cameras, strict=True)])
    centre = middle + np.linalg.lstsq(across.reshape(-1, 3), misses, rcond=1e-3)[0]
    return Orbit(centre, float(np.linalg.norm(cameras[0].position - centre)), cameras[0].fov)
