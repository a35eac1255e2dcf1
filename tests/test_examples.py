import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import objects
import pytest
import trimesh
from PIL import Image

import dcpp

EXAMPLES = Path(__file__).parents[1] / "examples"
SMALL = {"views": dcpp.ViewOptions(frames=4, size=96), "mesh": dcpp.MeshOptions(faces=1000, texture_size=128)}


def shows(path, colour):
    rgba = np.asarray(Image.open(path))
    return (objects.is_colour(rgba, colour) & (rgba[..., 3] > 200)).any()


def check_character(folder):
    mesh = trimesh.load(folder / "mesh.glb", force="mesh")
    mesh.merge_vertices(merge_tex=True, merge_norm=True)
    assert mesh.is_watertight
    assert mesh.extents.max() == pytest.approx(1, abs=0.01)
    assert mesh.extents[2] > 0.25


def check_edit(folder):
    example, views = runpy.run_path(EXAMPLES / "edit.py"), sorted((folder / "views").iterdir())
    front, back = views[0], views[len(views) // 2]
    assert [shows(view, example["GREEN"]) for view in (front, back)] == [True, False]
    assert [shows(view, example["PURPLE"]) for view in (front, back)] == [True, True]


CHECKS = {"character.py": check_character, "edit.py": check_edit}


@pytest.mark.parametrize("name", CHECKS)
def test_an_example_at_a_small_size(name, quick, tmp_path):
    runpy.run_path(EXAMPLES / name)["main"](tmp_path, model=quick, **SMALL)
    CHECKS[name](tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("name", CHECKS)
def test_an_example_is_one_command(name, tmp_path):
    subprocess.run([sys.executable, EXAMPLES / name], cwd=tmp_path, check=True)
    (folder,) = tmp_path.iterdir()
    CHECKS[name](folder)
