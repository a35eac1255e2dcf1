"""The input's own pixels from another camera, with each object's solid behind them."""

from dataclasses import dataclass

import numpy as np
import torch

from dcpp.data.model import Part
from dcpp.data.render import MeshRenderer, Render
from dcpp.geometry.camera import Camera
from dcpp.geometry.edges import SUBPIXELS, beside_edges
from dcpp.geometry.sampling import sample_picture
from dcpp.geometry.topology import face_vectors, unit
from dcpp.scenes.solids import Sight, complete

CORNERS = 0.52 * np.array([[-1, -1], [-1, 1], [1, 1], [1, -1]], np.float32)  # of a pixel's facet; a little overlap
OUTWARDS = np.float32(np.argwhere(np.ones((5, 5, 5))) - 2)  # directions, whose farthest points frame a scene
STEEPEST = 8  # a facet's slope against the picture's plane
COLOUR, ALPHA, SEEN, SURE, SUPPORT, UP, DEPTH, PLANES = np.s_[:3], 3, 4, 5, 6, 7, 8, 9


@dataclass(frozen=True, eq=False)
class Sketch:
    """What geometry alone says of a view. Its planes are multiplied by alpha, and are 0 on the background.

    ``SEEN`` is the share that shows input pixels. ``SURE`` is the share whose rays meet a seen point, hidden or not,
    and so must be foreground. ``SUPPORT`` is the nearness to what was seen or to its mirror image, ``UP`` the upward
    part of the normal, and ``DEPTH`` is counted from the origin, in half widths of the picture there.
    """

    planes: np.ndarray  # (S, S, PLANES) float32
    instances: np.ndarray  # (S, S)

    @classmethod
    def blank(cls, size: int) -> "Sketch":
        return cls(np.zeros((size, size, PLANES), np.float32), np.zeros((size, size), np.int32))


class Reprojection:
    """``picture`` (H, W, 4) is the scene's picture at any resolution; by default its own."""

    def __init__(self, scene: Render, cells: int, picture: np.ndarray | None = None) -> None:
        picture = scene.rgba if picture is None else picture
        self._camera, self._sight = scene.camera.resized(*picture.shape[1::-1]), Sight(scene)
        self._picture = torch.tensor(picture).permute(2, 0, 1) / 255
        self._picture[ALPHA] += 1e-4
        self._picture[COLOUR] *= self._picture[ALPHA]
        solids, facets = complete(scene, cells), _facets(scene)
        self._shell = MeshRenderer([facets])
        self._solids = MeshRenderer([Part(each.vertices, each.faces) for each in solids]) if solids else None
        self._facet_owners = scene.instances[scene.instances > 0].repeat(2)
        self._ups = [np.abs(unit(face_vectors(m.vertices, m.faces))[:, 1]) for m in (self._shell, self._solids) if m]
        counts = [len(each.faces) for each in solids]
        self._owners = np.repeat([each.instance for each in solids], counts)
        self._slacks = np.repeat([1.5 * each.step for each in solids], counts)
        self._paint = np.concatenate([np.zeros((0, 4), np.float32), *(each.paint for each in solids)])
        points = np.concatenate([facets.vertices[::4], *(each.vertices[::3] for each in solids)]).astype(np.float32)
        self._corners = points[(OUTWARDS @ points.T).argmax(axis=1)]

    def sketch(self, camera: Camera) -> Sketch:
        """One ray per pixel, and four more where the object or its colour changes."""
        corners, margin = camera.project(self._corners)[0], 2 + camera.width // 25
        left, top = np.clip(corners.min(axis=0) - margin, 0, camera.width - 1).astype(int)
        right, bottom = np.clip(corners.max(axis=0) + margin, 1, camera.width).astype(int)
        window = np.s_[top:bottom, left:right]
        pixels = camera.pixels()[window]
        planes, instances = vars(Sketch.blank(camera.width)).values()
        values, owners = self._shoot(camera, pixels.reshape(-1, 2))
        planes[window], instances[window] = values.reshape(*pixels.shape[:2], -1), owners.reshape(pixels.shape[:2])
        edges = beside_edges(planes[window][..., 1] + 2 * instances[window], 0.15)
        more, _ = self._shoot(camera, (pixels[edges] + np.array(SUBPIXELS, np.float32)[:, None]).reshape(-1, 2))
        total = planes[window][edges] + more.reshape(len(SUBPIXELS), -1, PLANES).sum(axis=0)
        planes[window][edges] = total / (len(SUBPIXELS) + 1)
        return Sketch(planes, instances)

    def _shoot(self, camera: Camera, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The planes (N, PLANES) and the instances (N,) at ``pixels`` (N, 2)."""
        rays, eye = camera.rays(pixels), camera.position.astype(np.float32)
        planes, owners = np.zeros((PLANES, len(rays)), np.float32), np.zeros(len(rays), np.int32)
        depth, slack = np.full(len(rays), np.inf, np.float32), np.zeros(len(rays), np.float32)
        if self._solids:
            hits = self._solids.cast(eye, rays)
            at = np.flatnonzero(hits.found)
            paint = np.einsum("nk,nkc->cn", hits.weights, self._paint.take(self._solids.faces.take(hits.faces, 0), 0))
            planes[COLOUR, at], planes[SUPPORT, at], planes[UP, at] = paint[:3], paint[3], self._ups[1][hits.faces]
            depth[at], slack[at], owners[at] = hits.depth, self._slacks[hits.faces], self._owners[hits.faces]
            own_depth, pixel = self._sight.find(eye + hits.depth[:, None] * rays[at])
            on_surface = np.abs(own_depth - self._sight.depth.take(pixel)) < slack[at]
            planes[SEEN, at] = on_surface & (self._sight.instances.take(pixel) == owners[at])
        hits = self._shell.cast(eye, rays)
        planes[SURE] = hits.found
        first = hits.depth < (depth + slack)[hits.found]
        at, faces = np.flatnonzero(hits.found)[first], hits.faces[first]
        depth[at], owners[at] = hits.depth[first], self._facet_owners[faces]
        planes[SEEN, at], planes[UP, at] = 1, self._ups[0][faces]

        seen, covered = np.flatnonzero(planes[SEEN]), owners > 0
        sources = self._camera.project(eye + depth[seen, None] * rays[seen])[0]
        if len(seen):
            read = sample_picture(self._picture, torch.from_numpy(sources).float()).numpy()
            planes[COLOUR, seen] = np.where(read[ALPHA] > 0.02, read[COLOUR] / read[ALPHA], planes[COLOUR, seen])
        planes[SUPPORT, seen], planes[ALPHA] = 1, covered
        planes[DEPTH, covered] = (depth[covered] / camera.distance - 1) * (2 * camera.fx / camera.width)
        return planes.T, owners


def _facets(scene: Render) -> Part:
    """Two triangles for each foreground pixel, tilted as its neighbours on the same object suggest."""
    inside, camera = scene.instances > 0, scene.camera
    nearness = np.where(inside, 1 / np.where(inside, scene.depth, 1), 0).astype(np.float32)  # linear on any plane
    slopes = []
    for axis in (1, 0):
        sides = []
        for shift in (1, -1):
            same = (np.roll(scene.instances, shift, axis) == scene.instances)[inside]
            sides.append(np.where(same, shift * (nearness - np.roll(nearness, shift, axis))[inside], np.inf))
        gentler = np.where(np.abs(sides[0]) < np.abs(sides[1]), *sides)
        slopes.append(np.where(np.abs(gentler) < STEEPEST / camera.fx * nearness[inside], gentler, 0))
    depths = 1 / (nearness[inside, None] + np.stack(slopes, axis=1) @ CORNERS.T)
    corners = camera.position + depths[..., None] * camera.rays(camera.pixels()[inside][:, None] + CORNERS)
    faces = 4 * np.arange(len(corners))[:, None] + np.array([0, 1, 2, 0, 2, 3])
    return Part(corners.reshape(-1, 3), faces.reshape(-1, 3))
