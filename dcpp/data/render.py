"""The mesh renderer: rays cast by Embree, on the CPU."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from embreex import mesh_construction, rtcore_scene

from dcpp.data.lighting import Light, openness
from dcpp.data.model import Part
from dcpp.geometry.camera import Camera
from dcpp.geometry.edges import SUBPIXELS, beside_edges
from dcpp.geometry.topology import face_vectors, unit, vertex_normals

CREASE_COSINE = 0.8  # a vertex normal further than this from its face's belongs to a crease, and is not used
EDGE_STEP = 24  # neighbours whose brightness plus alpha differs by this much, of 255, are sampled again


@dataclass(frozen=True, eq=False)
class Render:
    rgba: np.ndarray  # (H, W, 4) uint8, sRGB, straight alpha
    depth: np.ndarray  # (H, W) float32, along the camera's axis; 0 on the background
    instances: np.ndarray  # (H, W) int32; 0 on the background
    camera: Camera


@dataclass(frozen=True, eq=False)
class Hits:
    found: np.ndarray  # (N,) bool, per ray; the other fields have a row per ray that found a face
    depth: np.ndarray  # (M,) in lengths of the ray
    faces: np.ndarray  # (M,)
    weights: np.ndarray  # (M, 3) barycentric


class MeshRenderer:
    """Renders a model from any camera. Without a ``light`` the colours are the texture's own."""

    def __init__(self, parts: Sequence[Part], light: Light | None = None) -> None:
        starts = np.cumsum([0, *(len(part.vertices) for part in parts)])
        self.vertices = np.concatenate([part.vertices for part in parts]).astype(np.float32)
        self.faces = np.concatenate([p.faces + at for p, at in zip(parts, starts, strict=False)]).astype(np.int32)
        self._scene = rtcore_scene.EmbreeScene(robust=True)
        mesh_construction.TriangleMesh(self._scene, self.vertices, self.faces)
        self._part_of_face = np.repeat(np.arange(len(parts)), [len(part.faces) for part in parts])
        self._instances = np.array([part.instance for part in parts], dtype=np.int32)
        self._uv = _per_vertex([part.uv for part in parts], parts, (0.0, 0.0))
        tinted = any(part.colours is not None for part in parts)
        self._tint = _per_vertex([part.colours for part in parts], parts, (1.0, 1.0, 1.0)) if tinted else None
        self._texels = np.concatenate([part.texture.reshape(-1, 3) for part in parts])
        self._texture_sizes = np.array([part.texture.shape[1::-1] for part in parts], dtype=np.int32)
        self._texture_starts = np.cumsum([0, *self._texture_sizes.prod(axis=1)])
        self._light = light
        if light is not None:
            self._corner_normals = _corner_normals(self.vertices, self.faces)
            self._openness = openness(self.vertices, self.faces, self.blocked, light.rays)

    def cast(self, origins: np.ndarray, rays: np.ndarray) -> Hits:
        """The first face on each of ``rays`` (N, 3) from ``origins`` (N, 3) or (3,)."""
        result = self._scene.run(*_embree_rays(origins, rays), output=1)
        found = result["primID"] >= 0
        u, v = result["u"][found], result["v"][found]
        return Hits(found, result["tfar"][found], result["primID"][found], np.stack([1 - u - v, u, v], axis=1))

    def blocked(self, origins: np.ndarray, rays: np.ndarray) -> np.ndarray:
        """(N,) whether each ray meets anything."""
        return np.asarray(self._scene.run(*_embree_rays(origins, rays)) >= 0)

    def render(self, camera: Camera, antialias: bool = True) -> Render:
        """One ray per pixel, and with ``antialias`` four more where the colour or the outline changes."""
        corners, _ = camera.project(self.vertices)
        shape = (camera.height, camera.width)
        rgba, depth, instances = np.zeros((*shape, 4), np.uint8), np.zeros(shape, np.float32), np.zeros(shape, np.int32)
        left, top = np.clip(corners.min(axis=0) - 1, 0, shape[::-1]).astype(int)
        right, bottom = np.clip(corners.max(axis=0) + 2, 0, shape[::-1]).astype(int)
        window = np.s_[top:bottom, left:right]
        pixels = camera.pixels()[window]
        hits, colours = self._shoot(camera, pixels.reshape(-1, 2))
        found = hits.found.reshape(pixels.shape[:2])
        rgba[window] = (colours + 0.5).reshape(*found.shape, 4)
        depth[window][found] = hits.depth
        instances[window][found] = self._instances[self._part_of_face[hits.faces]]
        if antialias:
            edges = beside_edges(rgba[window] @ np.array([0.25, 0.5, 0.25, 1], np.float32), EDGE_STEP)
            _, samples = self._shoot(camera, (pixels[edges] + np.array(SUBPIXELS, np.float32)[:, None]).reshape(-1, 2))
            total = samples.reshape(len(SUBPIXELS), -1, 4).sum(axis=0) + rgba[window][edges]
            total[:, :3] /= np.maximum(total[:, 3:] / 255, 1)
            total[:, 3] /= len(SUBPIXELS) + 1
            rgba[window][edges] = total + 0.5
        return Render(rgba, depth, instances, camera)

    def _shoot(self, camera: Camera, pixels: np.ndarray) -> tuple[Hits, np.ndarray]:
        """The hits through ``pixels`` (N, 2) and their RGBA (N, 4) out of 255."""
        rays = camera.rays(pixels)
        hits = self.cast(camera.position, rays)
        colour = self._albedo(hits)
        if self._light is not None:
            rays = rays[hits.found]
            normals = _interpolate(hits.weights, self._corner_normals.take(hits.faces, axis=0))
            normals *= -np.sign(np.einsum("ni,ni->n", normals, rays))[:, None]  # both sides of a face are lit
            points = camera.position.astype(np.float32) + hits.depth[:, None] * rays
            colour = self._light.shade(colour, normals, rays, self._openness(points, normals))
        rgba = np.zeros((len(pixels), 4), np.float32)
        rgba[hits.found] = np.column_stack([colour, np.ones(len(colour), np.float32)]) * 255
        return hits, rgba

    def _albedo(self, hits: Hits) -> np.ndarray:
        """(M, 3) in [0, 1]: the texture, repeated and read bilinearly, times the vertex colours."""
        corners, part = self.faces.take(hits.faces, axis=0), self._part_of_face[hits.faces]
        uv = _interpolate(hits.weights, self._uv.take(corners, axis=0))
        (width, height), start = self._texture_sizes.take(part, axis=0).T, self._texture_starts[part]
        x, y = uv[:, 0] * width.astype(np.float32) - 0.5, (1 - uv[:, 1]) * height.astype(np.float32) - 0.5
        left, top = np.floor(x), np.floor(y)
        columns = [
            ((left.astype(np.int32) + step) % width, share) for step, share in enumerate((left + 1 - x, x - left))
        ]
        colour = np.zeros((len(uv), 3), np.float32)
        for step, row_share in enumerate((top + 1 - y, y - top)):
            row = start + (top.astype(np.int32) + step) % height * width
            for column, share in columns:
                colour += self._texels.take(row + column, axis=0) * (share * row_share / 255)[:, None]
        return colour if self._tint is None else colour * _interpolate(hits.weights, self._tint.take(corners, axis=0))


def _embree_rays(origins: np.ndarray, rays: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.array(np.broadcast_to(origins, rays.shape), np.float32, order="C"), np.ascontiguousarray(rays, np.float32)


def _interpolate(weights: np.ndarray, corners: np.ndarray) -> np.ndarray:
    return np.einsum("nk,nkc->nc", weights, corners)


def _per_vertex(values: Sequence[np.ndarray | None], parts: Sequence[Part], default: tuple[float, ...]) -> np.ndarray:
    filled = [np.tile(default, (len(p.vertices), 1)) if v is None else v for v, p in zip(values, parts, strict=True)]
    return np.concatenate(filled).astype(np.float32)


def _corner_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(F, 3, 3) unit normals, smooth except across creases."""
    exact = vertices.astype(float)
    smooth = vertex_normals(exact, faces).astype(np.float32).take(faces, axis=0)
    flat = unit(face_vectors(exact, faces)).astype(np.float32)
    return np.where(np.einsum("fki,fi->fk", smooth, flat)[..., None] > CREASE_COSINE, smooth, flat[:, None])
