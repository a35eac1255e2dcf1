"""transforms.json as other tools write it."""

import json
import math

import numpy as np
import objects
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from dcpp.errors import InputError
from dcpp.geometry.view import View
from dcpp.inputs.posed import Posing, read_inputs
from dcpp.inputs.transforms import read_folder
from dcpp.outputs.transforms import write_transforms

Y_TO_Z = Rotation.from_euler("x", 90, degrees=True).as_matrix()
LENS = ("fl_x", "fl_y", "cx", "cy", "w", "h")


@pytest.fixture(scope="module")
def truth():
    return [objects.view(*at, size=(64, 48)) for at in ((0, 30), (100, 10), (220, -15))]


def save(folder, views, change=lambda content: None):
    paths = objects.save_posed(folder, views)
    content = json.loads((folder / "transforms.json").read_text())
    change(content)
    (folder / "transforms.json").write_text(json.dumps(content))
    return paths


def assert_same(views, truth):
    for view, true in zip(views, truth, strict=True):
        assert np.array_equal(view.rgba[..., 3], true.rgba[..., 3])
        assert view.camera.world_to_pixel == pytest.approx(true.camera.world_to_pixel, abs=1e-6)


def each_frame(change):
    return lambda content: [frame.update(change(frame)) for frame in content["frames"]]


def shared_lens(content):
    for frame in content["frames"]:
        content.update({key: frame.pop(key) for key in LENS})


def nerf_style(content):
    content["camera_angle_x"] = math.radians(objects.FOV)
    content["frames"] = [
        {"file_path": "./" + frame["file_path"].removesuffix(".png"), "transform_matrix": frame["transform_matrix"]}
        for frame in content["frames"]
    ]


STYLES = {
    "as saved": lambda content: None,
    "one lens for all": shared_lens,
    "a frame's lens wins": lambda content: content.update(fl_x=5, fl_y=5, camera_model="OPENCV", k1=0),
    "NeRF": nerf_style,
    "scaled pictures": each_frame(lambda frame: {key: 4.0 * frame[key] for key in LENS}),
    "backslashes": each_frame(lambda frame: {"file_path": ".\\" + frame["file_path"]}),
    "3 x 4": each_frame(lambda frame: {"transform_matrix": frame["transform_matrix"][:3]}),
    "a scaled camera": each_frame(
        lambda frame: {"transform_matrix": (np.array(frame["transform_matrix"]) * [2, 2, 2, 1]).tolist()}
    ),
}


@pytest.mark.parametrize("style", STYLES)
def test_styles(tmp_path, truth, style):
    save(tmp_path, truth, STYLES[style])
    assert_same(read_folder(tmp_path).views, truth)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_encodings(tmp_path, truth, encoding):
    save(tmp_path, truth)
    path = tmp_path / "transforms.json"
    path.write_text(path.read_text(), encoding=encoding)
    assert_same(read_folder(tmp_path).views, truth)


def test_masks(tmp_path, truth):
    paths = save(tmp_path, truth, each_frame(lambda frame: {"mask_path": "mask_" + frame["file_path"]}))
    for path, view in zip(paths, truth, strict=True):
        Image.new("RGB", (64, 48), "grey").save(path)
        Image.fromarray(view.rgba[..., 3]).save(tmp_path / f"mask_{path.name}")
    assert_same(read_folder(tmp_path).views, truth)


@pytest.mark.parametrize(
    "angles", [[(0, 30), (100, 10), (220, -15)], [(0, 30), (180, 30)], [(0, 0), (180, 0)], [(90, 20)]]
)
@pytest.mark.parametrize("world", [np.eye(3), Y_TO_Z], ids=["Y up", "Z up"])
def test_z_up_is_turned_about_the_files_own_origin(tmp_path, angles, world):
    upright = [objects.view(*at, size=24) for at in angles]
    upright = [View(view.rgba, view.camera.moved(np.eye(3), np.array([40, 7, -3]), 25)) for view in upright]
    paths = save(tmp_path, [View(view.rgba, view.camera.moved(world)) for view in upright])
    posed = read_folder(tmp_path)
    assert_same(posed.views, upright)
    assert_same(read_inputs(paths, Posing(cameras=tmp_path / "transforms.json")).views, upright)


@pytest.mark.parametrize("turn", [(180, 0, 0), (8, 0, 0), (50, 0, -100), (0, 0, 90)])
def test_any_up_takes_the_shortest_turn(tmp_path, truth, turn):
    world = Rotation.from_rotvec(turn, degrees=True).as_matrix()  # about a level axis, so the way back is the shortest
    save(tmp_path, [View(view.rgba, view.camera.moved(world)) for view in truth])
    assert_same(read_folder(tmp_path).views, truth)


def test_our_own_folder_gives_its_inputs_unturned(tmp_path, truth):
    tilted = [View(view.rgba, view.camera.moved(Y_TO_Z)) for view in truth]
    write_transforms(tmp_path, objects.views([45], size=16), tilted)
    assert_same(read_folder(tmp_path).views, tilted)
    assert_same(read_inputs([tmp_path / "inputs"], Posing(cameras=tmp_path / "transforms.json")).views, tilted)


def test_of_many_frames_a_well_spread_64_are_taken(tmp_path, truth):
    azimuths = [*np.linspace(0, 20, 100), *range(25, 360, 10)]
    save(
        tmp_path,
        truth[:1],
        lambda content: content.update(
            frames=[
                content["frames"][0] | {"transform_matrix": objects.camera(azimuth).camera_to_world.tolist()}
                for azimuth in azimuths
            ]
        ),
    )
    posed = read_folder(tmp_path)
    taken = [view.camera.azimuth for view in posed.views]
    assert len(set(taken)) == 64
    assert np.diff([*taken, 360]).max() < 10.1
    assert "64 well-spread frames of the 134 in transforms.json" in posed.notes[0]


def test_lens_distortion_is_undone(tmp_path):
    k1, p1, p2 = -0.4, 0.03, -0.02
    camera, spot = objects.camera(size=(160, 120), fov=70), np.array([0.45, -0.3])  # x right and y down, at depth 1
    x, y = spot
    r2 = spot @ spot
    bent = spot * (1 + k1 * r2) + [2 * p1 * x * y + p2 * (r2 + 2 * x * x), 2 * p2 * x * y + p1 * (r2 + 2 * y * y)]
    dot = np.linalg.norm(camera.pixels() - (bent * camera.fx + (80, 60)), axis=-1) < 3
    save(
        tmp_path,
        [View(dot[..., None] * np.uint8([255] * 4), camera)],
        lambda content: content.update(k1=k1, p1=p1, p2=p2),
    )
    (view,) = read_folder(tmp_path).views
    found = np.average(camera.pixels().reshape(-1, 2), axis=0, weights=view.rgba[..., 3].ravel())
    assert found == pytest.approx(spot * camera.fx + (80, 60), abs=0.4)


def test_cameras_are_matched_by_name_or_else_by_order(tmp_path, truth):
    paths = save(tmp_path, truth)
    posing = Posing(cameras=tmp_path / "transforms.json")
    assert_same(read_inputs(paths[:0:-1], posing).views, truth[:0:-1])
    assert_same(read_inputs(objects.save_pictures(tmp_path / "copy", truth)[::-1], posing).views, truth[::-1])
    renamed = objects.save_pictures(tmp_path, truth, ["x.png", "y.png", "z.png"])
    posed = read_inputs(renamed, posing)
    assert_same(posed.views, truth)
    assert posed.exact
    assert "in order" in posed.notes[0]
    assert str(tmp_path) not in posed.notes[0]
    with pytest.raises(InputError, match=r"no single entry for .*y\.png"):
        read_inputs([paths[0], renamed[1], paths[2]], posing)


def with_matrix(change):
    return each_frame(lambda frame: {"transform_matrix": change(np.array(frame["transform_matrix"])).tolist()})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: content.clear(), 'no list of "frames"'),
        (lambda content: content.update(camera_model="OPENCV_FISHEYE"), "OPENCV_FISHEYE. Undistort"),
        (lambda content: content["frames"][1].pop("file_path"), r'frames\[1\] has no "file_path"'),
        (lambda content: content["frames"][2].update(file_path="gone.png"), "gone.png does not exist"),
        (each_frame(lambda frame: {"fl_x": None, "fl_y": None}), "no focal length"),
        (each_frame(lambda frame: {"fl_x": "long"}), "\"fl_x\": 'long'"),
        (each_frame(lambda frame: {"camera_angle_x": 40}), "in radians"),
        (each_frame(lambda frame: {"w": 48, "h": 64}), "is for 48 x 64 pixels"),
        (with_matrix(lambda matrix: matrix * math.nan), "4 x 4 numbers"),
        (with_matrix(np.transpose), "transposed"),
        (with_matrix(lambda matrix: matrix * [-1, 1, 1, 1]), "mirrored"),
        (with_matrix(lambda matrix: matrix * [1, -1, -1, 1]), "OpenGL axes"),
        (with_matrix(np.linalg.inv), "not their inverses"),
    ],
)
def test_what_cannot_be_honoured_is_named(tmp_path, truth, change, message):
    save(tmp_path, truth, change)
    with pytest.raises(InputError, match=message):
        read_folder(tmp_path)


def test_a_missing_or_broken_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"transforms\.json does not exist"):
        read_folder(tmp_path)
    (tmp_path / "transforms.json").write_text('{"frames": [')
    with pytest.raises(InputError, match=r"transforms\.json is not valid JSON.*line 1"):
        read_folder(tmp_path)


def test_a_saved_input_that_fills_its_frame_is_not_cut_out_again(tmp_path, truth):
    close_up = View(np.full((48, 48, 4), 255, np.uint8), objects.camera(size=48, fov=5))
    close_up.rgba[10:20, 10:20, :3] = 0
    write_transforms(tmp_path, truth, [*truth, close_up])
    assert np.array_equal(read_folder(tmp_path).views[-1].rgba, close_up.rgba)
