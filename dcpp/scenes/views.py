"""New views of a scene: the reprojection, the backbone's view, and the two made one at full resolution."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from dcpp.backbones.scene import SceneBackbone
from dcpp.data.render import Render
from dcpp.geometry.camera import Camera
from dcpp.geometry.outline import spread
from dcpp.options import ModelOptions
from dcpp.scenes.backbone import prompt_of, sampled
from dcpp.scenes.maps import picked
from dcpp.scenes.reprojection import ALPHA, COLOUR, SEEN, SURE, Reprojection, Sketch

CELLS = 48  # along an object's solid
BENEFIT = 0.1  # of the doubt, that the sketch has where it is finer than the backbone's pixels


@dataclass(frozen=True, eq=False)
class SceneView:
    rgba: np.ndarray  # (S, S, 4) uint8, sRGB, straight alpha
    instances: np.ndarray  # (S, S) uint8; 0 where alpha is under a half
    camera: Camera


class Scenery:
    """One scene, ready to be seen from anywhere. Without a ``backbone`` the views are the reprojection's alone.

    ``picture`` (H, W, 4) is the scene's picture at a higher resolution than its depth and instances.
    """

    def __init__(
        self, scene: Render, backbone: SceneBackbone | None, options: ModelOptions, picture: np.ndarray | None = None
    ) -> None:
        self.backbone, self.options = backbone, options
        reprojected = options.lifter == "depth" or (options.lifter is None and (backbone is None or backbone.sketched))
        self.reprojection = Reprojection(scene, CELLS, picture) if reprojected else None
        self._small = squared(scene, backbone.size) if backbone else scene

    @torch.inference_mode()
    def views(self, cameras: Sequence[Camera]) -> Iterator[SceneView]:
        backbone, reprojection = self.backbone, self.reprojection
        at_once = backbone.views_at_once if backbone else 1
        for start in range(0, len(cameras), at_once):
            some = cameras[start : start + at_once]
            if backbone is None:
                assert reprojection is not None
                sketch = reprojection.sketch(some[0])
                yield _view(_straight(_planes(sketch)), _planes(sketch)[ALPHA], sketch.instances, some[0])
                continue
            small = [camera.resized(backbone.size, backbone.size) for camera in some]
            hints = [reprojection.sketch(each) if reprojection and backbone.sketched else None for each in small]
            prompt = prompt_of([self._small] * len(small), small, hints)
            answers = sampled(backbone, prompt, self.options.steps, self.options.seed)
            for camera, hint, made, owners in zip(some, hints, *answers, strict=True):
                sketch = reprojection.sketch(camera) if reprojection else Sketch.blank(camera.width)
                yield _corrected(sketch, hint, made, owners, camera) if hint else _pasted(sketch, made, owners, camera)


def squared(scene: Render, size: int) -> Render:
    """The scene in the middle of a square of ``size`` pixels."""
    side = max(shape := scene.depth.shape)
    width, height = (max(1, round(each * size / side)) for each in shape[::-1])
    left, top = (size - width) // 2, (size - height) // 2
    margins = (top, size - height - top), (left, size - width - left)
    picture = Image.fromarray(scene.rgba).resize((width, height), Image.Resampling.BOX)
    rgba = np.pad(np.asarray(picture), (*margins, (0, 0)))
    depth, instances = (np.pad(picked(each, (width, height)), margins) for each in (scene.depth, scene.instances))
    camera = scene.camera.resized(width, height).cropped((-left, -top, size - left, size - top), size, size)
    return Render(rgba, depth, instances, camera)


def _pasted(sketch: Sketch, made: Tensor, owners: np.ndarray, camera: Camera) -> SceneView:
    """The view of a backbone that had no hint, under whatever pixels of the input the sketch shows."""
    planes, large, zoom = _planes(sketch), _enlarged(made, camera.width), camera.width / made.shape[-1]
    colour = _straight(large).lerp(_straight(planes), torch.where(large[ALPHA] < 0.5, planes[SURE], planes[SEEN]))
    owners = np.where(planes[SEEN] > 0.5, sketch.instances, picked(owners, sketch.instances.shape))
    return _view(colour, _crisp(large[ALPHA], zoom).maximum(planes[SURE]), owners, camera)


def _corrected(sketch: Sketch, hint: Sketch, made: Tensor, owners: np.ndarray, camera: Camera) -> SceneView:
    """The sketch, changed as the backbone changed ``hint``, its small copy. The input's own pixels stay."""
    planes, given, zoom = _planes(sketch), _planes(hint), camera.width / made.shape[-1]
    was, now = given[ALPHA], made[ALPHA]
    guessed = was.minimum(now) * (was - given[SEEN])
    changes = [(was - now).relu(), (now - was).relu(), was, *(_straight(made) - _straight(given)) * guessed, guessed]
    large = _enlarged(torch.stack([*changes, *made]), camera.width)
    removed, added, was, tint, made = *large[:3], large[3:6] / (large[6] + BENEFIT), large[7:]
    kept, grown = _crisp(1 - removed / (was + BENEFIT), zoom), _crisp(added / (1 - was + BENEFIT), zoom)
    old = (planes[ALPHA] * kept).maximum(planes[SURE]).maximum(planes[SEEN])
    alpha = old + (1 - planes[ALPHA]) * grown
    colour = _straight(made).lerp(
        _straight(planes) + tint * (1 - planes[SEEN] / planes[ALPHA].clamp(min=1e-3)), old / alpha.clamp(min=1e-3)
    )
    if hint.instances.any():
        owners = spread(hint.instances, hint.instances > 0)
    return _view(
        colour, alpha, np.where(sketch.instances, sketch.instances, picked(owners, sketch.instances.shape)), camera
    )


def _view(colour: Tensor, alpha: Tensor, owners: np.ndarray, camera: Camera) -> SceneView:
    rgba = (
        torch.cat([colour * (alpha > 0.002), alpha[None]])
        .clamp_(0, 1)
        .mul_(255)
        .round_()
        .byte()
        .permute(1, 2, 0)
        .numpy()
    )
    return SceneView(np.ascontiguousarray(rgba), (owners * (rgba[..., 3] > 127)).astype(np.uint8), camera)


def _planes(sketch: Sketch) -> Tensor:
    return torch.from_numpy(sketch.planes[..., : SURE + 1]).permute(2, 0, 1).contiguous()


def _straight(planes: Tensor) -> Tensor:
    return planes[COLOUR] / planes[ALPHA].clamp(min=1e-3)


def _enlarged(planes: Tensor, size: int) -> Tensor:
    return functional.interpolate(planes[None], size, mode="bilinear", antialias=size < planes.shape[-1])[0]


def _crisp(share: Tensor, zoom: float) -> Tensor:
    """An enlarged coverage, with an edge that is a pixel wide again."""
    return ((share - 0.5) * max(2 * zoom, 1) + 0.5).clamp_(0, 1)
