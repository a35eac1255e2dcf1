"""What a user finds in the output folder, from the real pipeline on the figure's front and back."""

import html
import socket

import imageio.v2 as imageio
import numpy as np
import objects
import pytest
import trimesh
from fields import assert_plain_material, photograph, welded
from node_tools import browse, khronos_complaints
from objects import ARM, BODY, HEAD, MARK, NOSE, is_colour
from PIL import Image
from scipy.spatial import KDTree

import dcpp

FRONT, BACK = (objects.camera(azimuth, size=96, fov=10, distance=7) for azimuth in (0, 180))


def centre(rgba, colour):
    """The mean column and row of a colour, as shares of the picture's side."""
    found = is_colour(rgba, colour, tolerance=30)
    assert found.sum() > 10
    return np.argwhere(found).mean(axis=0)[::-1] / len(rgba)


@pytest.mark.parametrize("name", ["mesh.glb", "mesh.obj", "mesh.ply"])
def test_the_mesh_stands_upright_in_the_inputs_colours_with_the_mark_on_its_back(result_copy, name):
    """The folder is a copy, so the OBJ also shows that it finds its texture in a new place."""
    for camera, shown, hidden in ((FRONT, (HEAD, NOSE, ARM), MARK), (BACK, (HEAD, MARK, ARM), NOSE)):
        found, true = photograph(result_copy / name, camera).rgba, objects.renderer().render(camera).rgba
        for colour in shown:
            np.testing.assert_allclose(centre(found, colour), centre(true, colour), atol=0.025)
        assert not is_colour(found, hidden, tolerance=30).any()
        body = is_colour(true, BODY, tolerance=0)
        np.testing.assert_allclose(np.median(found[body, :3], axis=0), BODY, atol=4)


def test_the_glb_is_textured_and_neither_dark_nor_metallic(generated):
    assert_plain_material(generated.folder / "mesh.glb")


@pytest.mark.slow
def test_the_glb_passes_the_khronos_validator(generated):
    assert khronos_complaints(generated.folder / "mesh.glb") == []


@pytest.mark.parametrize("name", ["mesh.obj", "mesh.ply", "mesh.stl"])
def test_every_format_holds_the_same_outward_mesh(generated, name):
    glb, other = welded(generated.folder / "mesh.glb"), welded(generated.folder / name)
    if name == "mesh.stl":
        other.apply_transform(trimesh.transformations.rotation_matrix(-np.pi / 2, (1, 0, 0)))
        other.apply_scale(glb.scale / other.scale)
        other.apply_translation(glb.bounds[0] - other.bounds[0])
    assert glb.is_volume
    assert other.is_volume
    assert len(other.faces) == len(glb.faces)
    assert KDTree(glb.vertices).query(other.vertices)[0].max() < 1e-5


def test_an_stl_is_ready_to_print_at_the_height_and_budget_asked_for(result_copy, cli):
    status, _, _ = cli("mesh", result_copy, "--format", "stl", "--height", "12cm", "--faces", 700, "--texture-size", 64)
    assert status == 0
    solid = trimesh.load_mesh(result_copy / "mesh.stl")
    assert solid.is_volume
    assert solid.body_count == 1
    assert solid.bounds[:, 2] == pytest.approx([0, 120])
    assert 650 < len(solid.faces) <= 700


def test_the_face_budget_is_met(generated):
    assert 1900 < len(welded(generated.folder / "mesh.glb").faces) <= 2000


def test_the_video_of_an_odd_size_decodes_to_one_whole_turn(generated):
    with imageio.get_reader(generated.folder / "turntable.mp4") as reader:
        facts, frames = reader.get_meta_data(), np.stack(list(reader.iter_data()))
    assert (facts["codec"], facts["pix_fmt"][:7], facts["size"]) == ("h264", "yuv420p", (98, 98))
    assert len(frames) == round(facts["duration"] * facts["fps"]) >= 24
    marked = is_colour(frames, MARK).sum(axis=(1, 2))
    assert marked[0] == marked[-1] == 0
    assert marked[len(frames) // 2] > 30
    steps = np.abs(frames.astype(int) - np.roll(frames, 1, axis=0)).mean(axis=(1, 2, 3))
    assert steps.max() < 3 * np.median(steps)  # the last frame leads into the first


def test_names_that_look_like_markup_stay_text_and_no_file_shows_a_path(generated, pictures):
    page = (generated.folder / "index.html").read_text(encoding="utf-8")
    assert "<b>" not in page
    assert all(html.escape(path.name) in page for path in pictures)
    for path in generated.folder.rglob("*.*"):
        assert str(generated.folder.parent).encode() not in path.read_bytes(), path.name


def test_two_inputs_of_one_name_get_two_folders_with_no_network(tmp_path, monkeypatch, quick):
    def refuse(*arguments):
        pytest.fail(f"reached for the network: {arguments}")

    monkeypatch.setattr(socket.socket, "connect", refuse)
    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.chdir(tmp_path)
    results = []
    for folder, azimuth in (("a", 0), ("b", 180)):
        paths = objects.save_pictures(folder, [objects.view(azimuth, size=64)], ["front.png"])
        results.append(dcpp.generate(paths, views=dcpp.ViewOptions(frames=1, size=32), mesh=None, model=quick))
    assert [result.folder.name for result in results] == ["front_3d", "front_3d_2"]
    inputs = [np.asarray(Image.open(result.folder / "inputs/000.png")) for result in results]
    assert [is_colour(rgba, MARK).any() for rgba in inputs] == [False, True]


@pytest.mark.slow
def test_the_page_works_from_disk_in_a_browser(generated, pictures, tmp_path):
    seen = browse(generated.folder / "index.html", tmp_path)
    assert seen["errors"] == []
    assert set(seen["requests"]) <= {"file", "data"}
    assert all(path.name in seen["text"] for path in pictures)
    assert seen["seconds"] > 1
    assert len(seen["pictures"]) == 2 * len(pictures) + len(generated.views)
    assert all(seen["pictures"])
    front, back, shape = (np.asarray(Image.open(tmp_path / f"{name}.png")) for name in ("front", "back", "shape"))
    assert centre(front, HEAD)[1] < centre(front, BODY)[1]
    assert centre(back, ARM)[0] < 0.5 < centre(front, ARM)[0]
    assert [is_colour(shot, MARK).any() for shot in (front, back, shape)] == [False, True, False]
