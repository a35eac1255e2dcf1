"""A smooth change of a picture that brings it into line with the other views."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from PIL import Image

from dcpp.geometry.view import View

NODES = 65


@dataclass(frozen=True, eq=False)
class Bend:
    """It is tied to the camera's rays, so it holds when the picture is padded or scaled, or the world is moved."""

    box: np.ndarray  # (2, 2): two corners of what is bent, as (pixel - principal point) / focal length
    moves: np.ndarray  # (NODES, NODES, 2) float16: each node shows what lay so far right and down, in sides of the box

    @classmethod
    def from_json(cls, entry: Any) -> "Bend":
        """Raises ValueError, TypeError or KeyError unless ``to_json`` made the entry."""
        moves = np.frombuffer(base64.b64decode(entry["moves"]), "<f2").reshape(NODES, NODES, 2)
        box = np.array(entry["box"], float).reshape(2, 2)
        if not (np.abs(moves).max() < 1 and np.isfinite(box).all() and (box[1] > box[0]).all()):
            raise ValueError("out of range")
        return cls(box, moves)

    def to_json(self) -> dict[str, Any]:
        return {
            "box": self.box.ravel().tolist(),
            "moves": base64.b64encode(self.moves.astype("<f2").tobytes()).decode(),
        }

    def __call__(self, view: View) -> View:
        camera = view.camera
        low, high = self.box * (camera.fx, camera.fy) + (camera.cx, camera.cy)
        lines = (np.linspace(low, high, NODES) + 1e-3).round().clip(0, (camera.width, camera.height))
        nodes = np.stack(np.meshgrid(*lines.T), axis=-1)
        sources = nodes + self.moves * (high - low)
        boxes = np.concatenate([nodes[:-1, :-1], nodes[1:, 1:]], axis=-1).astype(int)
        corners = np.concatenate([sources[:-1, :-1], sources[1:, :-1], sources[1:, 1:], sources[:-1, 1:]], axis=-1)
        used = (boxes[..., 2:] > boxes[..., :2]).all(axis=-1)
        patches = list(zip(boxes[used].tolist(), corners[used].tolist(), strict=True))
        picture = Image.fromarray(view.rgba)
        bent = picture.transform(picture.size, Image.Transform.MESH, patches, Image.Resampling.BICUBIC)
        return replace(view, rgba=np.array(bent))


@dataclass(frozen=True, eq=False)
class Original:
    """A bent view's picture as it was supplied. The camera is the same."""

    rgba: np.ndarray
    bend: Bend


def bent_views(views: Sequence[View], bends: Sequence[Bend | None]) -> tuple[list[View], list[Original | None]]:
    """The views to fit and paint from, and the originals of those that were bent."""
    pairs = list(zip(views, bends, strict=True))
    originals = [Original(view.rgba, bend) if bend else None for view, bend in pairs]
    return [bend(view) if bend else view for view, bend in pairs], originals
