"""Scores estimated cameras against exact ones: ``python -m dcpp.evaluation.calibration GSO_FOLDER``."""

import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import trimesh
from PIL import Image
from scipy.spatial import KDTree

from dcpp.data.gso import find_scans
from dcpp.data.lighting import Light
from dcpp.data.render import MeshRenderer
from dcpp.errors import InputError
from dcpp.evaluation.protocol import DISTANCE, FOV
from dcpp.evaluation.shapes import POINTS
from dcpp.geometry.camera import Camera, signed_turn
from dcpp.geometry.view import View
from dcpp.inputs.posed import PosedInputs, Posing, read_inputs
from dcpp.options import MeshOptions, ModelOptions
from dcpp.progress import SILENT

ELEVATIONS, LENSES = (0, 7.5, 15, 22.5, 30), (6, 15, 24, 33, 42, 50)  # thirty objects get every pairing once
SIDES = ("front", "left", "back", "right")
CASES = {"four": slice(None), "two": slice(None, None, 2)}


def shots(renderer: MeshRenderer, index: int) -> list[View]:
    """The four sides of the object of that number, each from 200 to 400 px across, with their exact cameras."""
    elevation, fov = ELEVATIONS[index % len(ELEVATIONS)], LENSES[index % len(LENSES)]
    distance, views = DISTANCE * np.tan(np.radians(FOV / 2)) / np.tan(np.radians(fov / 2)), []
    for turn, across in enumerate(np.random.default_rng(index).uniform(200, 400, 4)):
        camera = Camera.orbit(90 * turn, elevation, distance, fov, 256)
        pixels = camera.project(renderer.vertices)[0]
        scale = across / np.ptp(pixels, axis=0).max()
        low, size = pixels.min(axis=0) - 8 / scale, np.ceil(np.ptp(pixels, axis=0) * scale + 16).astype(int)
        camera = camera.cropped((*low, *(low + size / scale)), *size.tolist())
        views.append(View(renderer.render(camera).rgba, camera, SIDES[turn]))
    return views


def as_supplied(views: Sequence[View], names: Sequence[str]) -> PosedInputs:
    """What dcpp makes of the pictures, each cropped to its box and saved under that name, with no camera option."""
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{name}.png") for name in names]
        for view, path in zip(views, paths, strict=True):
            picture = Image.fromarray(view.rgba)
            picture.crop(picture.getbbox()).save(path, compress_level=1)
        return read_inputs(paths, Posing())


def layout_verdict(views: Sequence[View], index: int) -> str:
    """Of the front, one side and the back, shuffled and with names that give no angle."""
    random = np.random.default_rng(index)
    chosen = [views[each] for each in random.permutation([0, random.choice([1, 3]), 2])]
    try:
        found = as_supplied(chosen, "abc").views
    except InputError:
        return "asked"
    turns = np.array([one.camera.azimuth - true.camera.azimuth for one, true in zip(found, chosen, strict=True)])
    return "right" if np.abs(signed_turn(turns - turns[0])).max() < 30 else "wrong"


def surface_points(views: Sequence[View]) -> np.ndarray:
    """(POINTS, 3) on the mesh that the views give, without the backbone."""
    from dcpp.predict import predict
    from dcpp.surface.extract import extract_mesh

    mesh = extract_mesh(predict(views, ModelOptions(steps=0), SILENT.stage).surface, MeshOptions.faces)
    return np.asarray(trimesh.sample.sample_surface(mesh, POINTS, seed=0)[0])


def placed_chamfer(points: np.ndarray, truth: np.ndarray) -> float:
    """The Chamfer distance after the best scale and shift, which estimated cameras leave open. Nothing is turned."""
    points = (points - points.mean(axis=0)) * truth.std(axis=0).sum() / points.std(axis=0).sum() + truth.mean(axis=0)
    for _ in range(12):
        ours, theirs = points[::10], truth[::10]
        here = np.concatenate([ours, ours[KDTree(ours).query(theirs)[1]]])
        there = np.concatenate([theirs[KDTree(theirs).query(ours)[1]], theirs])
        scale = np.sqrt(there.var(axis=0).sum() / here.var(axis=0).sum())
        points = (points - here.mean(axis=0)) * scale + there.mean(axis=0)
    return float(KDTree(truth).query(points)[0].mean() + KDTree(points).query(truth)[0].mean()) / 2


def camera_figures(views: Sequence[View]) -> tuple[PosedInputs, dict[str, float]]:
    start = time.process_time()
    posed = as_supplied(views, [view.name for view in views])
    errors = [abs(one.camera.elevation - true.camera.elevation) for one, true in zip(posed.views, views, strict=True)]
    return posed, {"elevation error": float(np.mean(errors)), "CPU seconds": time.process_time() - start}


def main(root: Path) -> None:
    rows, verdicts = [], []
    for index, scan in enumerate(find_scans(root)):
        if scan.published or not (parts := scan.parts()):
            raise InputError(f"{scan.folder} holds no textured scan. Give a folder in GSO's own layout.")
        (part,), row = parts, dict[str, float]()
        views = shots(MeshRenderer(parts, Light()), index)
        truth = trimesh.sample.sample_surface(trimesh.Trimesh(part.vertices, part.faces), POINTS, seed=1)[0]
        for case, chosen in CASES.items():
            posed, figures = camera_figures(views[chosen])
            for name, used in (("Chamfer", posed.views), ("Chamfer, exact", views[chosen])):
                figures[name] = placed_chamfer(surface_points(used), truth)
            row |= {f"{case} views: {name}": value for name, value in figures.items()}
        rows.append(row)
        verdicts.append(layout_verdict(views, index))
        print(scan.name, *(f"{value:.4f}" for value in row.values()), verdicts[-1], flush=True)
    for name in rows[0]:
        values = [row[name] for row in rows]
        print(f"{name}: mean {np.mean(values):.4f}, median {np.median(values):.4f}, most {max(values):.4f}")
    print("layouts:", *(f"{verdicts.count(each)} {each}" for each in ("right", "asked", "wrong")))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
