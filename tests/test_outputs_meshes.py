import numpy as np
import pytest
import trimesh
from fields import assert_plain_material, colour_at, painted_snowman, photograph, welded
from node_tools import khronos_complaints

from dcpp.geometry.camera import Camera
from dcpp.outputs.layout import MESHES, mesh_files
from dcpp.outputs.meshes import write_mesh

BOX = np.array([[-0.3, -0.45, -0.3], [0.44, 0.4, 0.36]])


@pytest.mark.parametrize("kind", MESHES)
def test_a_format_writes_the_files_that_it_announces_and_reloads_closed(tmp_path, kind):
    mesh = welded(write_mesh(tmp_path, painted_snowman(), kind))
    assert {path.name for path in tmp_path.iterdir()} == set(mesh_files([kind]))
    assert mesh.is_volume
    assert len(mesh.faces) == len(painted_snowman().faces)


@pytest.mark.parametrize("kind", ["glb", "obj", "ply"])
def test_shape_and_colours_stay_in_place_after_the_folder_has_moved(tmp_path, kind):
    (tmp_path / "first").mkdir()
    name = write_mesh(tmp_path / "first", painted_snowman(), kind).name
    path = (tmp_path / "first").rename(tmp_path / "second") / name
    np.testing.assert_allclose(welded(path).bounds, BOX, atol=0.005)
    for azimuth in (30, 210):
        camera = Camera.orbit(azimuth, 20, 2.5, 30, 64)
        render = photograph(path, camera)
        seen = render.depth > 0
        points = camera.position + render.depth[seen, None] * camera.rays()[seen]
        np.testing.assert_allclose(render.rgba[seen, :3], colour_at(points), atol=3)


@pytest.mark.parametrize("kind", ["glb", "obj", "ply"])
def test_a_height_is_in_metres(tmp_path, kind):
    mesh = welded(write_mesh(tmp_path, painted_snowman(), kind, height_mm=170))
    assert mesh.extents[1] == pytest.approx(0.17)
    np.testing.assert_allclose(mesh.bounds, BOX / 5, atol=0.001)


@pytest.mark.parametrize(("height", "expected"), [(170, 170), (None, 100)])
def test_an_stl_stands_on_the_origin_with_z_up_and_faces_minus_y(tmp_path, height, expected):
    mesh = trimesh.load_mesh(write_mesh(tmp_path, painted_snowman(), "stl", height))
    assert mesh.bounds[:, 2] == pytest.approx([0, expected])
    assert mesh.bounds[:, :2].sum(axis=0) == pytest.approx([0, 0], abs=1e-4)
    nose, arm = mesh.vertices[[mesh.vertices[:, 1].argmin(), mesh.vertices[:, 0].argmax()], 2] / expected * 0.85 - 0.45
    assert (nose, arm) == pytest.approx((0.22, -0.1), abs=0.03)


def test_the_glb_is_matt_and_keeps_smooth_normals_across_seams(tmp_path):
    mesh = painted_snowman()
    path = write_mesh(tmp_path, mesh)
    assert_plain_material(path)
    (loaded,) = trimesh.load_scene(path, process=False).geometry.values()
    np.testing.assert_allclose(loaded.vertex_normals[loaded.faces], mesh.normals[mesh.faces], atol=1e-5)


def test_the_obj_is_one_piece_and_not_dimmed(tmp_path):
    lines = write_mesh(tmp_path, painted_snowman(), "obj").read_text().splitlines()
    assert sum(line.startswith("v ") for line in lines) == len(painted_snowman().vertices)
    assert {"Kd 1 1 1", "Ks 0 0 0"} <= set((tmp_path / "mesh.mtl").read_text().splitlines())


@pytest.mark.slow
def test_the_validator_passes_the_glb_and_not_a_damaged_one(tmp_path):
    path = write_mesh(tmp_path, painted_snowman())
    assert khronos_complaints(path) == []
    path.write_bytes(path.read_bytes()[:-8])
    assert khronos_complaints(path)
