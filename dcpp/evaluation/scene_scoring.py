"""Composes one scene, runs the model on it by the same code as ``scene``, and scores what it makes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from dcpp.backbones.scene import SceneBackbone
from dcpp.data.lighting import Light
from dcpp.data.render import MeshRenderer, Render
from dcpp.data.scenes import compose
from dcpp.evaluation.lpips import Lpips
from dcpp.evaluation.matching import Features, consistency, matches
from dcpp.evaluation.scene_report import RANGE, TURNS, SceneOutcome
from dcpp.geometry.camera import Camera
from dcpp.geometry.likeness import on_white, outline_iou, overlap, psnr, ssim
from dcpp.options import ModelOptions
from dcpp.scenes.views import Scenery, SceneView

SIZE = 256
SEED = 2**33  # no recipe's scenes come from it
LEAST_PIXELS = 50  # of an object that counts, in the input and in the true view
STILL_THERE = 0.5  # the IoU that an object needs under its own id


def score_scene(
    number: int, meshes: Sequence[Path], backbone: SceneBackbone | None, model: ModelOptions, lpips: Lpips | None
) -> SceneOutcome:
    """One input and a target for each case, made with and without reprojection unless the options choose."""
    random = np.random.default_rng([SEED, number])
    scene = compose(random, meshes)
    renderer, at = MeshRenderer(scene.parts, Light(rays=60_000)), scene.camera(random, SIZE)
    cameras = {RANGE: scene.camera(random, SIZE)}
    for case, turn in TURNS.items():
        cameras[case] = Camera.orbit(at.azimuth + turn * (-1) ** number, at.elevation, at.distance, at.fov, SIZE)
    source, truths = renderer.render(at), [renderer.render(camera) for camera in cameras.values()]
    lifters = [model.lifter] if model.lifter else ["depth", "none"] if backbone else ["depth"]
    made = {
        lifter: list(Scenery(source, backbone, replace(model, lifter=lifter)).views(list(cameras.values())))
        for lifter in lifters
    }
    scores = {
        (case, lifter): _picture_scores(view, truth, source)
        for lifter, views in made.items()
        for case, view, truth in zip(cameras, views, truths, strict=True)
    }
    given, wanted = Features.of(on_white(source.rgba)), on_white(truths[0].rgba)
    true_matches, features = matches(given, Features.of(wanted)), lpips.features(wanted) if lpips else []
    for lifter, (view, *_) in made.items():
        rgb = on_white(view.rgba)
        scores[RANGE, lifter] |= consistency(true_matches, matches(given, Features.of(rgb)))
        scores[RANGE, lifter] |= {"lpips": lpips.distance(lpips.features(rgb), features)} if lpips else {}
    tiles = [source.rgba]
    for index in (0, 1):
        tiles += [truths[index].rgba, *(views[index].rgba for views in made.values())]
    strip = on_white(np.hstack(tiles))
    return SceneOutcome(f"scene {number}", scores, Image.fromarray((255 * strip).round().astype(np.uint8)))


def object_ious(made: np.ndarray, true: np.ndarray, given: np.ndarray) -> list[float]:
    """Of instance maps: the IoU of each object that both the input and the true view show."""
    shown = (
        each for each in np.unique(given[given > 0]) if min((given == each).sum(), (true == each).sum()) >= LEAST_PIXELS
    )
    return [overlap(made == each, true == each) for each in shown]


def _picture_scores(view: SceneView, truth: Render, source: Render) -> dict[str, float]:
    made, wanted = on_white(view.rgba), on_white(truth.rgba)
    scores = {"psnr": psnr(made, wanted), "ssim": ssim(made, wanted), "iou": outline_iou(view.rgba, truth.rgba)}
    if ious := object_ious(view.instances, truth.instances, source.instances):
        scores |= {"object_iou": float(np.mean(ious)), "kept": float(np.mean(np.array(ious) >= STILL_THERE))}
    return scores
