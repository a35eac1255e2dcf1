"""Runs the model on one object, by the same code as ``generate``, and scores what it makes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import trimesh
from torch import Tensor

from dcpp.data.gso import Scan
from dcpp.data.lighting import Light
from dcpp.data.render import MeshRenderer
from dcpp.errors import InputError
from dcpp.evaluation.lpips import Lpips
from dcpp.evaluation.protocol import SIZE, Case, ring
from dcpp.evaluation.report import Outcome, mean_scores
from dcpp.evaluation.shapes import mesh_scores
from dcpp.geometry.camera import Camera
from dcpp.geometry.likeness import on_white, psnr, ssim
from dcpp.geometry.reshoot import reshot
from dcpp.geometry.view import View
from dcpp.inputs.pictures import read_rgba
from dcpp.options import MeshOptions, ModelOptions
from dcpp.predict import Prediction, predict
from dcpp.progress import SILENT, Stopwatch
from dcpp.surface.extract import extract_mesh
from dcpp.surface.hints import render_hint
from dcpp.surface.paint import Painter


@dataclass(frozen=True)
class Truth:
    views: list[View]
    mesh: trimesh.Trimesh | None


def read_truth(scan: Scan, elevation: float) -> Truth:
    """The ring of views, published or else rendered here, and the mesh in their frame."""
    parts, cameras = scan.parts(), ring(elevation)
    if parts is not None and not scan.published:
        renderer = MeshRenderer(parts, Light())
        pictures = [renderer.render(camera).rgba for camera in cameras]
    else:
        pictures = [read_rgba(scan.picture(index)) for index in range(len(cameras))]
        if any(picture.shape[:2] != (SIZE, SIZE) for picture in pictures):
            raise InputError(f"{scan.folder} has pictures that are not {SIZE} px square. Use the published ones.")
    views = [
        View(rgba, camera, f"{scan.name} {i}") for i, (rgba, camera) in enumerate(zip(pictures, cameras, strict=True))
    ]
    meshes = [trimesh.Trimesh(part.vertices, part.faces, process=False) for part in parts or []]
    return Truth(views, sum(meshes[1:], meshes[0]) if meshes else None)


def _new_views(prediction: Prediction, inputs: Sequence[View], cameras: Sequence[Camera]) -> list[np.ndarray]:
    """What ``generate`` would write for these cameras."""
    made = prediction.backbone_views(cameras)
    if made is None:
        painter = Painter(prediction.surface, inputs)
        return [render_hint(painter, camera).rgba for camera in cameras]
    gaps = np.array([[np.linalg.norm(view.camera.position - each.position) for view in made] for each in cameras])
    if gaps.min(axis=1).max() > 0.02:
        raise InputError("This backbone's own views are not the protocol's. Score it with --lifter depth.")
    return [reshot(made[nearest], camera) for nearest, camera in zip(gaps.argmin(axis=1), cameras, strict=True)]


def score_object(
    scan: Scan, truth: Truth, cases: Sequence[Case], model: ModelOptions, lpips: Lpips | None
) -> list[Outcome]:
    """One outcome for each of ``cases``, which are all at the elevation of ``truth``."""
    wanted = [on_white(view.rgba) for view in truth.views]

    @cache
    def features(index: int) -> list[Tensor]:
        return lpips.features(wanted[index]) if lpips else []

    def scores(rgb: np.ndarray, its_features: list[Tensor], target: int) -> dict[str, float]:
        plain = {"psnr": psnr(rgb, wanted[target]), "ssim": ssim(rgb, wanted[target])}
        return plain | {"lpips": lpips.distance(its_features, features(target))} if lpips else plain

    outcomes, run = [], Stopwatch(SILENT)
    for case in cases:
        inputs = [truth.views[index] for index in case.inputs]
        prediction = predict(inputs, model, run.stage)
        run.stage("views")
        surface, cameras = prediction.surface, [truth.views[target].camera for target in case.targets]
        made = dict(zip(case.targets, map(on_white, _new_views(prediction, inputs, cameras)), strict=True))
        run.stage("compare")
        by_view = {target: scores(rgb, lpips.features(rgb) if lpips else [], target) for target, rgb in made.items()}
        copies = {target: case.nearest_input(target) for target in case.targets}
        shape = {} if truth.mesh is None else mesh_scores(extract_mesh(surface, MeshOptions.faces), truth.mesh)
        outcomes.append(
            Outcome(
                scan.name,
                case,
                scan.published,
                scores=mean_scores(by_view.values()) | shape,
                odd_views=mean_scores(row for target, row in by_view.items() if target % 2),
                baseline=mean_scores(scores(wanted[i], features(i), target) for target, i in copies.items()),
                strip=Outcome.strip_of(case, wanted, made),
            )
        )
    return outcomes
