import numpy as np
import pytest
import trimesh
from PIL import Image

from dcpp.data.lighting import Light
from dcpp.data.model import Part, bounds, find_meshes, in_unit_box, load_model, plain
from dcpp.data.objects import PROCEDURAL, Objects, split_meshes
from dcpp.data.render import MeshRenderer
from dcpp.data.textures import Palette
from dcpp.errors import InputError
from dcpp.geometry.camera import Camera

QUADRANTS = np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [9, 9, 9]]], np.uint8).repeat(8, 0).repeat(8, 1)


def square(**looks):
    corners = np.array([[-0.5, -0.5, 0], [0.5, -0.5, 0], [0.5, 0.5, 0], [-0.5, 0.5, 0]])
    return Part(corners, np.array([[0, 1, 2], [0, 2, 3]]), corners[:, :2] + 0.5, **looks)


def test_a_ball_has_the_area_and_depth_that_geometry_gives():
    ball = trimesh.creation.icosphere(4, 0.5)
    camera = Camera.orbit(40, 20, 2, 40, 65)
    render = MeshRenderer([Part(ball.vertices, ball.faces, instance=7)]).render(camera)
    radius = camera.fx * np.tan(np.arcsin(0.25))
    assert render.rgba[..., 3].sum() / 255 == pytest.approx(np.pi * radius**2, rel=0.005)
    assert render.depth[32, 32] == pytest.approx(1.5, abs=1e-3)
    assert set(np.unique(render.instances)) == {0, 7}
    assert (render.rgba[render.rgba[..., 3] > 0, :3] == 200).all()  # straight alpha: edges keep their colour


def test_a_texture_is_upright_and_unmirrored_after_a_trip_through_a_file(tmp_path):
    part = square()
    visual = trimesh.visual.TextureVisuals(part.uv, image=Image.fromarray(QUADRANTS))
    trimesh.Trimesh(part.vertices, part.faces, visual=visual).export(tmp_path / "square.glb")
    rgba = MeshRenderer(load_model(tmp_path / "square.glb")).render(Camera.orbit(0, 0, 0.5, 90, 16)).rgba
    np.testing.assert_array_equal(rgba[4::8, 4::8, :3], QUADRANTS[4::8, 4::8])


def test_a_roof_darkens_the_floor_under_it():
    floor = square(texture=plain((200, 200, 200))).moved(np.eye(3)[[0, 2, 1]])
    camera, light = Camera.orbit(0, 20, 3, 10, 9), Light(rays=50_000)
    bare = MeshRenderer([floor], light).render(camera).rgba[4, 4, 0]
    roofed = MeshRenderer([floor, floor.moved(1.0, (0, 0.3, 0))], light).render(camera).rgba[4, 4, 0]
    assert bare == pytest.approx(200, abs=2)  # the sky gives a floor exactly 1
    assert roofed == pytest.approx(200 * (1 - 0.8 * 0.77) ** (1 / 2.2), abs=10)  # the roof's view factor is 0.77


@pytest.mark.parametrize("make", PROCEDURAL, ids=lambda make: make.__name__)
def test_procedural_objects_are_finite_and_visible(make):
    for seed in range(4):
        random = np.random.default_rng(seed)
        parts = in_unit_box(make(random, Palette(random)))
        low, high = bounds(parts)
        assert (high - low).max() == pytest.approx(1)
        assert (MeshRenderer(parts).render(Camera.orbit(30, 30, 2, 40, 32)).depth > 0).sum() > 10


def test_a_folder_of_meshes_is_split_and_drawn_from(tmp_path):
    for index in range(30):
        trimesh.creation.box().export(tmp_path / f"box{index}.{('stl', 'PLY', 'obj')[index % 3]}")
    used, held_out = split_meshes(tmp_path)
    assert held_out
    assert sorted(used + held_out) == find_meshes(tmp_path)
    drawn = [Objects(used).draw(np.random.default_rng(seed)) for seed in range(12)]
    assert any(len(parts[0].faces) == 12 for parts in drawn)


def test_what_is_no_mesh_is_named(tmp_path):
    with pytest.raises(InputError, match="holds no mesh"):
        find_meshes(tmp_path)
    (tmp_path / "bad.glb").write_bytes(b"glTF and nothing more")
    with pytest.raises(InputError, match=r"bad\.glb"):
        load_model(tmp_path / "bad.glb")
