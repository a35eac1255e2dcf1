import json

import numpy as np
import pytest
import trimesh
from PIL import Image

from dcpp.inputs.posed import Posing, read_inputs
from dcpp.inputs.transforms import read_folder


@pytest.fixture
def balls(tmp_path):
    """Two balls of radius 1 at x = 10 and x = 13: once in the unit box, of radius 0.2 at x = -0.3 and 0.3."""
    scene = trimesh.Scene([trimesh.creation.icosphere(3).apply_translation((x, 0, 0)) for x in (10, 13)])
    scene.export(tmp_path / "balls.glb")
    return tmp_path / "balls.glb"


def test_colour_depth_instances_and_cameras(cli, balls, tmp_path):
    status, out, _ = cli("render", balls, "--target-azimuths", 0, 90, "--size", 65, "--distance", 3, "--no-light")
    folder = tmp_path / out.strip()
    assert status == 0
    ids = [np.asarray(Image.open(folder / f"instances/00{index}.png")) for index in (0, 1)]
    depth, colour = np.load(folder / "depth/001.npy"), np.asarray(Image.open(folder / "views/001.png"))
    left, gap, right = ids[0][32, [20, 32, 44]].tolist()
    assert (gap, {left, right}) == (0, {1, 2})
    assert np.unique(ids[1]).tolist() == [0, right]  # from +X, the nearer ball hides the other
    assert depth[32, 32] == pytest.approx(3 - 0.5, abs=0.002)
    assert (depth[0, 0], colour[0, 0, 3], colour[32, 32, 3]) == (0, 0, 255)
    frame = json.loads((folder / "transforms.json").read_text())["frames"][1]
    np.testing.assert_allclose(np.array(frame["transform_matrix"])[:3, 3], [3, 0, 0], atol=1e-9)


def test_mesh_and_generate_read_the_folder(cli, balls, tmp_path):
    cli("render", balls, "--frames", 3, "--target-elevations", 20, "--size", 64, "--no-light", "-o", "out")
    folder = tmp_path / "out"
    assert [view.camera.azimuth for view in read_folder(folder).views] == pytest.approx([0, 120, 240])
    posed = read_inputs([folder / "views/002.png"], Posing(cameras=folder / "transforms.json"))
    assert posed.exact
    assert (posed.views[0].camera.azimuth, posed.views[0].camera.elevation) == pytest.approx((240, 20))


def test_a_z_up_file_is_stood_upright(cli, tmp_path):
    trimesh.creation.cone(1, 3).export(tmp_path / "cone.stl")
    cli("render", "cone.stl", "--up", "z", "--frames", 1, "--size", 64, "--no-light", "-o", "out")
    widths = (np.load(tmp_path / "out/depth/000.npy") > 0).sum(axis=1)
    assert 0 < widths[12] < widths[32] < widths[50]


def test_a_damaged_mesh_is_refused(cli, tmp_path):
    (tmp_path / "broken.glb").write_bytes(b"glTF")
    status, _, error = cli("render", "broken.glb")
    assert status == 2
    assert "broken.glb" in error
    assert [path.name for path in tmp_path.iterdir()] == ["broken.glb"]
