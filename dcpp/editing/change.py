"""What the user changed in a picture, told apart from what saving it changed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from dcpp.editing.canvas import differing, near, outline_points, scaled, solid, stretched, widened
from dcpp.editing.drawing import WHITE, Drawing, flattened
from dcpp.geometry.camera import Camera
from dcpp.geometry.outline import outline_distance, spread
from dcpp.geometry.reshoot import reshot
from dcpp.geometry.view import View

FINEST = 460  # pixels across the object, at which pictures are compared
SLACK = 0.006  # of the object's size, by which an outline may move without meaning to
WRONG = 0.05  # of a new drawing's area: outlines that differ by more are not of the same shape
LARGEST = 2048  # the side to which a picture is enlarged at most, to hold a sharper edit


@dataclass(frozen=True, eq=False)
class Change:
    """The masks (h, w) cover the frame of ``view``, at a size of their own."""

    view: View  # the object as it is to look
    painted: np.ndarray
    added: np.ndarray
    removed: np.ndarray
    fresh: bool  # a new drawing, of which every pixel is the user's

    @property
    def reshapes(self) -> bool:
        return bool(self.added.any() or self.removed.any())

    @property
    def corrects(self) -> bool:
        """Whether it is a new drawing that shows the earlier shape to be wrong as a whole."""
        return self.fresh and bool((self.added | self.removed).mean() > WRONG * solid(self.view.rgba).mean())

    @property
    def camera(self) -> Camera:
        """That of the masks."""
        return self.view.camera.resized(*self.painted.shape[::-1])

    def summary(self) -> str:
        at = f"azimuth {self.view.camera.azimuth:.4g}, elevation {round(self.view.camera.elevation, 1):zg}"
        if self.fresh:
            return f"{self.view.name} is taken as a new drawing at {at}: it is no copy of a picture at that angle."
        what = "outline" if self.reshapes else "colours" if self.painted.any() else None
        return f"{self.view.name} changes {f'the {what} of' if what else 'nothing in'} the view at {at}."


def find_change(drawing: Drawing, camera: Camera, original: View, base: View, fresh: bool) -> Change:
    """How the drawing, taken by ``camera``, departs from ``original``. All three cameras stand in one place.

    The changed parts are laid on ``base``, a clean picture of the earlier object, which also gives the frame.
    """
    drawn = View(drawing.rgba, camera)
    base = widened(base, base.camera.project(camera.position + camera.rays(outline_points(drawing.rgba)))[0])
    frame = scaled(base.camera, max(1, min(round(camera.fx / base.camera.fx, 2), LARGEST / base.camera.width)))
    extent = float(np.ptp(outline_points(base.rgba), axis=0).max(initial=1)) * frame.fx / base.camera.fx
    small = scaled(frame, min(1, FINEST / extent, camera.fx / frame.fx, original.camera.fx / frame.fx))
    slack = max(1.2, SLACK * extent * small.fx / frame.fx)

    before, after, shown = reshot(original, small), reshot(drawn, small), reshot(View(drawing.shown, camera), small)
    framed = np.full(shown.shape[:2], True) if fresh else shown[..., 3] == 255  # what a crop left out stays
    old = flattened(before, drawing.backdrop or WHITE)
    painted = differing(old, np.where(framed[..., None], shown, old))
    trusted = framed if drawing.backdrop is None or fresh else painted  # white on white is cut out wrongly
    depth = outline_distance(before[..., 3] / np.float32(255))
    gone = solid(before) & ~solid(after) & trusted
    if drawing.backdrop is not None and not fresh:  # the backdrop's colour within the object is paint, not a hole
        gone = ndimage.binary_propagation(gone & (depth > -slack - 2), mask=gone)
    added = near(solid(after) & trusted & (depth > slack), slack + 1) & solid(after) & ~solid(before)
    removed = near(gone & ~near(solid(before) & ~gone | solid(after) & framed, slack), slack + 1) & gone
    painted = near(painted & solid(before) & ~near(removed, 3) | added, 2)

    rgba = reshot(drawn, frame)
    if not fresh:
        inner = (stretched(depth, frame) < -slack) & (rgba[..., 3] < 255) & (drawing.backdrop is not None)
        colours = np.where(inner[..., None], reshot(View(drawing.shown, camera), frame), rgba)
        colours = spread(colours, solid(colours))
        outline = near(added | removed, slack + 1) & framed
        rgba = _laid(_laid(reshot(base, frame), colours, painted, frame, np.s_[:3]), rgba, outline, frame, np.s_[3:])
        rgba = _laid(rgba, colours, outline & ~solid(before), frame, np.s_[:3])
    return Change(View(rgba * (rgba[..., 3:] > 0), frame, drawing.name), painted, added, removed, fresh)


def _laid(under: np.ndarray, over: np.ndarray, mask: np.ndarray, frame: Camera, channels: slice) -> np.ndarray:
    share, result = stretched(mask, frame)[..., None], under.copy()
    result[..., channels] = (under[..., channels] * (1 - share) + over[..., channels] * share).round()
    return result
