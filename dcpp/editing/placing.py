"""The camera of the user's picture: that of the picture which it was made from, or one that fits the inputs."""

import itertools
from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy import ndimage
from scipy.optimize import least_squares

from dcpp.editing.canvas import contrast, differing, is_cut_off, outline_points, scaled
from dcpp.editing.drawing import WHITE, Drawing, flattened
from dcpp.geometry.camera import Camera
from dcpp.geometry.outline import outline_distance
from dcpp.geometry.reshoot import reshot
from dcpp.geometry.view import View
from dcpp.inputs.pictures import same_shape

KEPT_IN_PLACE, KEPT_IF_MOVED = 0.5, 0.6  # the share of a picture that a retouched copy must still show
SAMPLES = 400  # of an outline
IN_FRAME = 0.012  # of the object's size: a new drawing that fits the inputs so well is left where it is
GUESS_WEIGHT = 0.03  # of the earlier shape's word on a new drawing's place, against 1 for an input's

Placing = np.ndarray  # (3,) a scale and an offset, which take the drawing's pixels to those of another picture


def retouched(drawing: Drawing, originals: Sequence[View]) -> tuple[View, Camera] | None:
    """The one of ``originals`` that the drawing is a changed copy of, perhaps resized or cropped, and its camera."""
    distance = outline_distance(drawing.rgba[..., 3] / np.float32(255))
    in_place = [
        (max(shares := _kept_in_place(drawing, distance, each)), sum(shares), each)
        for each in originals
        if same_shape(drawing.size, each.rgba.shape[1::-1])
    ]
    if found := [each for each in in_place if each[0] >= KEPT_IN_PLACE]:
        original = max(found, key=lambda each: each[1])[2]
        return original, original.camera.resized(*drawing.size)
    moved = [(*fit, each) for each in originals for fit in _moved(drawing, distance, each)]
    share, placing, original = max(moved, key=lambda each: each[0], default=(0, np.zeros(3), originals[0]))
    return (original, _camera(drawing, original.camera, placing)) if share >= KEPT_IF_MOVED else None


def drawn_anew(drawing: Drawing, guess: View, inputs: Sequence[View], centre: np.ndarray, size: float) -> Camera:
    """The camera of a drawing with a crop and a scale of its own. ``guess`` is the earlier result from its angle.

    Its outline may be wrong, so the inputs decide: a plane through two cameras that touches the object does so in
    both pictures. What that leaves open comes from matching the height and the middle of the guess.
    """
    camera, points = guess.camera, _sampled(outline_points(np.pad(drawing.rgba, ((1, 1), (1, 1), (0, 0)))) - 1, 2000)
    (low, high), (own_low, own_high) = _box(outline_points(guess.rgba)), _box(points)
    scale, extent = (high - low)[1] / (own_high - own_low)[1], float((high - low).max())
    start = np.array([scale, *((low + high) - scale * (own_low + own_high)) / 2])
    tangents = [each for view in inputs if (each := _tangents(camera, view, centre, size))]

    def misfit(placing: Placing) -> np.ndarray:
        rays = camera.rays(_placed(points, placing))
        return np.array([each(rays) for each in tangents]).ravel() / size

    def misfit_and_drift(placing: Placing) -> np.ndarray:
        drift = _placed(np.stack([own_low, own_high]), placing - start).ravel() / extent
        return np.concatenate([misfit(placing), GUESS_WEIGHT * drift])

    if tangents and same_shape(drawing.size, (camera.width, camera.height)):
        whole = np.array([camera.width / drawing.size[0], 0, 0])
        if np.abs(misfit(whole)).max() < IN_FRAME:
            return camera.resized(*drawing.size)
    units = np.array([scale, extent, extent])
    fit = least_squares(lambda step: misfit_and_drift(start + step * units), np.zeros(3), loss="soft_l1", f_scale=0.01)
    return _camera(drawing, camera, start + fit.x * units)


def _tangents(
    camera: Camera, other: View, centre: np.ndarray, size: float
) -> Callable[[np.ndarray], np.ndarray] | None:
    """Given the camera's rays through an outline, by how much (2,) its two ends miss those that ``other`` shows."""
    along, towards = other.camera.position - camera.position, centre - camera.position
    if np.linalg.norm(along) < 0.05 * np.linalg.norm(towards) or is_cut_off(other):
        return None
    along = along / np.linalg.norm(along)
    across = towards - along * (towards @ along)
    if (reach := float(np.linalg.norm(across))) < 0.7 * size:  # the line between the cameras meets the object
        return None

    def ends(rays: np.ndarray) -> np.ndarray:
        turns = np.arctan2(rays @ np.cross(along, across), rays @ across)
        return reach * np.array([turns.min(), turns.max()])

    theirs = ends(other.camera.rays(outline_points(other.rgba)))
    return lambda rays: ends(rays) - theirs


def _kept_in_place(drawing: Drawing, distance: np.ndarray, original: View) -> tuple[float, float]:
    """The shares of the original's outline, and of its edges of colour, that the drawing shows where they were."""
    whole = np.array([original.camera.width / drawing.size[0], 0, 0])
    outline = _share(distance, _sampled(outline_points(original.rgba)), whole)
    camera = scaled(original.camera, min(1, 512 / original.camera.width, 1 / whole[0]))
    before = flattened(reshot(original, camera), drawing.backdrop or WHITE)
    after = reshot(View(drawing.shown, original.camera.resized(*drawing.size)), camera)
    edges = contrast(before) > 30
    return outline, float((edges & ~differing(before, after)).sum() / max(edges.sum(), 1))


def _moved(drawing: Drawing, distance: np.ndarray, original: View) -> Iterator[tuple[float, Placing]]:
    """Placings that lay the outlines on each other, each with the share that then coincides.

    An edit seldom moves more than one side of the object's box, so the starts match the boxes at each corner.
    """
    points, own = _sampled(outline_points(original.rgba)), outline_points(drawing.rgba)
    if not len(points) or not len(own):
        return
    box, own_box = _box(points), _box(own)
    scales = [*(np.ptp(box, axis=0) / np.ptp(own_box, axis=0).clip(1)), 1.0]
    for scale, x, y in itertools.product(scales, (0, 1), (0, 1)):
        start = np.array([scale, *(box[[x, y], [0, 1]] - scale * own_box[[x, y], [0, 1]])])
        units = np.array([scale / np.ptp(box, axis=0).max(), 1, 1])
        fit = least_squares(
            lambda placing: _gaps(distance, points, placing), start, x_scale=units, loss="cauchy", max_nfev=15
        )
        if 0.8 < fit.x[0] / scale < 1.25:
            yield _share(distance, points, fit.x), fit.x


def _gaps(distance: np.ndarray, points: np.ndarray, placing: Placing) -> np.ndarray:
    """(N,) from ``points`` of another picture to the drawing's outline, in units of the error to expect."""
    own = (points - placing[1:]) / placing[0]
    error = max(0.7, 0.7 * placing[0], 0.002 * np.ptp(points, axis=0).max())
    return ndimage.map_coordinates(distance, own.T[::-1] - 0.5, float, order=1, mode="nearest") * placing[0] / error


def _share(distance: np.ndarray, points: np.ndarray, placing: Placing) -> float:
    return float(np.mean(np.abs(_gaps(distance, points, placing)) < 1)) if len(points) else 0.0


def _camera(drawing: Drawing, camera: Camera, placing: Placing) -> Camera:
    left, top, right, bottom = _placed(np.array([(0, 0), drawing.size]), placing).ravel().tolist()
    return camera.cropped((left, top, right, bottom), *drawing.size)


def _placed(points: np.ndarray, placing: Placing) -> np.ndarray:
    return placing[0] * points + placing[1:]


def _box(points: np.ndarray) -> np.ndarray:
    return np.stack([points.min(axis=0), points.max(axis=0)])


def _sampled(points: np.ndarray, count: int = SAMPLES) -> np.ndarray:
    return points[:: max(1, len(points) // count)]
