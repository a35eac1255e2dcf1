"""Bends a front and a back that do not quite agree until they have one outline.

From afar, opposite views show the same outline, mirrored. Drawings never do exactly, and what only one of them covers
would be carved away or come out as a fin. Each is moved half of the way, smoothly (Thirion's demons, on the distance
to the outlines).
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from PIL import Image
from scipy import ndimage

from dcpp.geometry.outline import outline_distance
from dcpp.geometry.view import View
from dcpp.inputs.cutout import SOLID

CELLS = 160  # across the plane through the origin on which the outlines are compared
SPAN = 1.25  # that plane's side; the object is 1 across
LIKENESS = (0.75, 0.985)  # of the outlines: below, they show something else; above, nothing needs mending
NEAREST = 20.0  # to a camera nearer than this, outlines rightly differ by perspective
LONGEST_MOVE = 0.04
SMOOTHNESS = (12, 12, 8, 8, 8, 5, 5, 5, 5, 3, 3, 3, 3, 2, 2, 2)  # of each round's move, in cells
PATCH = 12  # pixels that are moved as one


def reconciled(views: Sequence[View], notes: list[str]) -> list[View]:
    """The views, with each opposite pair brought to one outline. They must be of one object about the origin."""
    result, free = list(views), {index for index, view in enumerate(views) if _whole_and_far(view)}
    for i, j in itertools.combinations(range(len(views)), 2):
        one, other = views[i], views[j]
        if not {i, j} <= free or one.camera.forward @ other.camera.forward > -0.999:
            continue
        across = one.camera.camera_to_world[:3, :2].T * (SPAN / CELLS)  # (2, 3): one cell along either axis
        plane = (np.moveaxis(np.indices((CELLS, CELLS)), 0, -1) - (CELLS - 1) / 2) @ across
        mine, theirs = _coverage(one, plane), _coverage(other, plane)
        likeness = np.minimum(mine, theirs).sum() / np.maximum(mine, theirs).sum()
        if LIKENESS[0] < likeness < LIKENESS[1]:
            move = _meeting(outline_distance(mine), outline_distance(theirs))
            result[i], result[j] = _bent(one, move, across), _bent(other, -move, across)
            free -= {i, j}
            notes.append(
                f"The outlines of {one.name} and {other.name} overlap by {likeness:.0%}; both were bent to meet."
            )
    return result


def _whole_and_far(view: View) -> bool:
    alpha = view.rgba[..., 3]
    return view.camera.distance > NEAREST and max(alpha[[0, -1]].max(), alpha[:, [0, -1]].max()) < SOLID


def _coverage(view: View, plane: np.ndarray) -> np.ndarray:
    """(CELLS, CELLS) the view's alpha at the points of the ``plane``."""
    shrink = max(1, round(view.camera.fx / view.camera.distance * SPAN / CELLS))
    alpha = np.asarray(Image.fromarray(view.rgba[..., 3]).reduce(shrink), np.float32) / 255
    pixels, _ = view.camera.project(plane.reshape(-1, 3))
    return ndimage.map_coordinates(alpha, pixels.T[::-1] / shrink - 0.5, order=1).reshape(CELLS, CELLS)


def _meeting(mine: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """The move u (2, CELLS, CELLS), in cells, for which ``mine`` at x + u has the outline of ``theirs`` at x - u."""
    cells = np.indices(mine.shape, np.float32)
    move, limit = np.zeros_like(cells), LONGEST_MOVE / SPAN * CELLS
    for sigma in SMOOTHNESS:
        a, b = (
            ndimage.map_coordinates(distance, cells + way * move, order=1, mode="nearest")
            for distance, way in ((mine, 1), (theirs, -1))
        )
        slope = np.array(np.gradient(a + b))
        near = np.exp(-np.minimum(a**2, b**2) / 2)
        sums = np.concatenate([near * (b - a) * slope, [near * (slope**2).sum(axis=0)]])
        sums = ndimage.gaussian_filter(sums, (0, sigma, sigma), truncate=3)
        move += (sums[:2] / (sums[2] + 0.5 / sigma)).clip(-sigma / 3, sigma / 3)
        move *= limit / np.maximum(np.hypot(*move), limit)
    return move


def _bent(view: View, move: np.ndarray, across: np.ndarray) -> View:
    """The view that shows, at each point of the plane, what was ``move`` (2, CELLS, CELLS) away from it."""
    spare = round(LONGEST_MOVE * view.camera.fx / view.camera.distance)
    width, height = view.camera.width + 2 * spare, view.camera.height + 2 * spare
    camera = view.camera.cropped((-spare, -spare, width - spare, height - spare), width, height)
    columns, rows = (np.arange(0, side + PATCH, PATCH) for side in (width, height))
    rays = camera.rays(np.stack(np.meshgrid(columns, rows), axis=-1).reshape(-1, 2))
    points = camera.position - rays * (camera.position @ camera.forward)
    cells = (points @ np.linalg.pinv(across)).T + (CELLS - 1) / 2
    points += np.stack([ndimage.map_coordinates(each, cells, order=1, mode="nearest") for each in move]).T @ across
    sources = view.camera.project(points)[0].reshape(len(rows), len(columns), 2)
    corners = np.concatenate([sources[:-1, :-1], sources[1:, :-1], sources[1:, 1:], sources[:-1, 1:]], axis=-1)
    boxes = [(x, y, x + PATCH, y + PATCH) for y in rows[:-1].tolist() for x in columns[:-1].tolist()]
    patches = list(zip(boxes, corners.reshape(-1, 8).tolist(), strict=True))
    picture = Image.fromarray(view.rgba).transform(
        (width, height), Image.Transform.MESH, patches, Image.Resampling.BICUBIC
    )
    return replace(view, rgba=np.array(picture), camera=camera)
