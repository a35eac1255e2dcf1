"""Real drawings and photos, from files to mesh. ``pytest -s`` shows the figures."""

import numpy as np
import pytest
import trimesh
from PIL import Image

import dcpp
from dcpp.data.model import load_model
from dcpp.data.render import MeshRenderer
from dcpp.geometry.likeness import on_white, outline_iou, psnr
from dcpp.inputs.cutout import bounds_of
from dcpp.inputs.frames import read_frames
from dcpp.inputs.pictures import read_rgba

pytestmark = pytest.mark.slow
SMALL = {"views": dcpp.ViewOptions(frames=1, size=32), "model": dcpp.ModelOptions(steps=0)}


def standard_box(rgba):
    """The square about the figure in which it is 200 high on 256."""
    left, top, right, bottom = bounds_of(rgba[..., 3] > 127)
    middle, half = np.array([left + right, top + bottom]) / 2, (bottom - top) * 128 / 200
    return tuple(np.concatenate([middle - half, middle + half]).tolist())


def test_the_mesh_of_three_drawings_looks_like_each_as_it_was_supplied(test_data, tmp_path):
    scores = []
    for name in ("orangeguy", "tiger", "rabbit"):
        paths = sorted((test_data / "drawings").glob(f"{name}_*.png"))
        result = dcpp.generate(paths, tmp_path / name, **SMALL)
        assert result.warnings == []
        renderer = MeshRenderer(load_model(result.meshes[0]))
        for path, frame in zip(paths, read_frames(result.folder / "transforms.json")[0], strict=True):
            supplied, saved = read_rgba(path), read_rgba(frame.path)
            large = Image.fromarray(supplied).transform((1024, 1024), Image.Transform.EXTENT, standard_box(supplied))
            wanted = np.asarray(large.reduce(4))
            seen = renderer.render(frame.camera(saved.shape[1::-1]).cropped(standard_box(saved), 256, 256)).rgba
            scores.append((outline_iou(wanted, seen), psnr(on_white(wanted), on_white(seen))))
            print(path.name, "IoU {:.3f}, {:.1f} dB".format(*scores[-1]))
    overlaps, decibels = np.transpose(scores)
    assert overlaps.mean() >= 0.94
    assert overlaps.min() >= 0.88
    assert decibels.mean() >= 22


def test_hand_held_photos_with_rough_azimuths_give_an_upright_robot(test_data, tmp_path):
    folder = test_data / "photos" / "robot"
    posing = dcpp.Posing(list(range(0, 360, 45)), masks=[folder / "masks"])
    result = dcpp.generate(folder / "images", tmp_path / "out", posing=posing, **SMALL)
    mesh = trimesh.load_mesh(result.meshes[0])
    back = mesh.vertices[(mesh.vertex_normals[:, 2] < -0.9) & (np.abs(mesh.vertices[:, 1] - 0.1) < 0.15)]
    back = back[back[:, 2] < back[:, 2].min() + 0.06]  # the flat back of its column
    lean = np.degrees(np.arctan(np.polyfit(back[:, 1], back[:, 2], 1)[0]))
    print(f"The back leans by {lean:.1f} degrees. IoU:", *(f"{each.outline_iou:.3f}" for each in result.inputs))
    assert result.warnings == []
    assert min(each.outline_iou for each in result.inputs) > 0.93
    assert abs(lean) < 5
