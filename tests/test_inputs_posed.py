"""Angles from flags, names and pictures, and cameras that put separately cropped views on one scale."""

import itertools
import math
import subprocess
import sys
from pathlib import Path

import numpy as np
import objects
import pytest
from PIL import ExifTags, Image
from scipy.optimize import least_squares

from dcpp.errors import InputError
from dcpp.geometry.view import View
from dcpp.inputs.cutout import Cutout, bounds_of, is_one_piece
from dcpp.inputs.framing import squared
from dcpp.inputs.names import angles_from_names
from dcpp.inputs.posed import Posing, read_inputs

FLAT = {"size": 200, "fov": 8, "distance": 9}  # next to no perspective


def solid_of(view):
    return view.rgba[..., 3] > 127


def save_cropped(folder, views, scales=(1, 0.7, 1.3, 0.5)):
    """Each view cropped to its own box and scaled on its own."""
    paths = objects.save_pictures(folder, views)
    for path, view, scale in zip(paths, views, itertools.cycle(scales)):
        picture = Image.fromarray(view.rgba).crop(bounds_of(solid_of(view)))
        picture.resize([round(scale * side) for side in picture.size], Image.Resampling.BICUBIC).save(path)
    return paths


def overlaps(views):
    """The views' overlaps with the true figure under their cameras, after the best one scale and shift of it."""
    vertices = np.asarray(objects.figure_mesh().vertices)[::5]

    def misfit(change):
        errors = []
        for view in views:
            pixels = view.camera.project(change[0] * vertices + change[1:])[0]
            box = np.concatenate([pixels.min(axis=0), pixels.max(axis=0)]).clip(0, view.rgba.shape[1::-1] * 2)
            errors.append((box - bounds_of(solid_of(view))) / max(view.rgba.shape))
        return np.concatenate([*errors, 1e-3 * change[1:]])

    scale, *shift = least_squares(misfit, [1, 0, 0, 0]).x
    cameras = [view.camera.moved(np.eye(3), -np.array(shift) / scale, 1 / scale) for view in views]
    pairs = [(solid_of(view), solid_of(objects.renderer().render(at))) for view, at in zip(views, cameras, strict=True)]
    return [(given & true).sum() / (given | true).sum() for given, true in pairs]


@pytest.mark.parametrize(
    ("azimuths", "elevations"),
    [
        ([0, 180], [0, 0]),
        ([0, 90, 180], [0, 0, 0]),
        ([0, 45, 90, 180, 225], [0] * 5),
        ([0, 180], [30, 30]),
        ([0, 90, 180, 270], [30, -20, 30, -20]),
        ([0, 90, 0], [0, 0, 90]),
    ],
)
def test_separately_cropped_views_come_out_on_one_scale(tmp_path, azimuths, elevations):
    paths = save_cropped(tmp_path, [objects.view(*at, **FLAT) for at in zip(azimuths, elevations, strict=True)])
    posed = read_inputs(paths, Posing(azimuths, elevations))
    assert not posed.exact
    assert min(overlaps(posed.views)) > 0.94
    assert [view.camera.elevation for view in posed.views] == pytest.approx(elevations)
    for view in posed.views:
        assert not view.rgba[[0, -1], :, 3].any()
        assert not view.rgba[:, [0, -1], 3].any()


def test_the_object_is_about_one_across_about_the_origin_under_a_long_lens(tmp_path):
    for view in read_inputs(save_cropped(tmp_path, objects.views([0, 90], **FLAT)), Posing([0, 90])).views:
        left, top, right, bottom = bounds_of(solid_of(view))
        ends = view.camera.project(np.array([[0, 0.5, 0], [0, -0.5, 0]]))[0]
        assert ends == pytest.approx(np.array([[(left + right) / 2, top], [(left + right) / 2, bottom]]), abs=3)
        assert 1.5 < view.camera.fov < 2.5


def test_a_back_with_a_longer_arm_still_lies_on_the_front(tmp_path):
    front, back = objects.views([0, 180], **FLAT)
    back.rgba[90:110, 5:50] = (*objects.ARM, 255)
    views = read_inputs(save_cropped(tmp_path, [front, back], (1,)), Posing([0, 180])).views
    heads = []
    for view in views:
        pixel = np.argwhere(objects.is_colour(view.rgba, objects.HEAD) & solid_of(view))[:, ::-1].mean(axis=0) + 0.5
        heads.append(view.camera.position + view.camera.distance * view.camera.rays(pixel[None])[0])
    assert heads[0][0] == pytest.approx(heads[1][0], abs=0.01)


def test_a_known_lens_is_kept_and_the_camera_moves(tmp_path):
    cameras = [objects.camera(azimuth, size=(200, 150), distance=d) for azimuth, d in ((0, 3), (90, 4.5), (180, 3.5))]
    cameras[1] = cameras[1].moved(np.eye(3), np.array([0, 0.2, 0.4]))
    paths = objects.save_pictures(tmp_path, [objects.renderer().render(camera) for camera in cameras])
    views = read_inputs(paths, Posing([0, 90, 180], fov=objects.FOV)).views
    for view, camera in zip(views, cameras, strict=True):
        assert view.camera.fx == pytest.approx(camera.fx)
        assert view.camera.position == pytest.approx(camera.position, abs=0.03 * camera.distance)


def test_a_small_sprite_goes_with_a_large_picture_of_another_shape(tmp_path):
    views = [objects.view(0, size=(900, 600), fov=12, distance=9), objects.view(180, **FLAT | {"size": 100})]
    posed = read_inputs(objects.save_pictures(tmp_path, views), Posing([0, 180])).views
    assert min(overlaps(posed)) > 0.94
    assert [solid_of(view).sum() for view in posed] == [solid_of(view).sum() for view in views]


def test_the_lens_comes_from_exif(tmp_path):
    exif = Image.Exif()
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.FocalLengthIn35mmFilm] = 72
    Image.fromarray(objects.view(size=(120, 180)).rgba).save(tmp_path / "a.png", exif=exif.tobytes())
    posed = read_inputs([tmp_path / "a.png"], Posing())
    assert posed.views[0].camera.fy == pytest.approx(180 * 72 / 36)
    assert "EXIF" in posed.notes[0]


def test_the_order_of_the_files_changes_nothing(tmp_path):
    paths = save_cropped(tmp_path, objects.views([0, 90, 180], 20))
    forwards = read_inputs(paths, Posing([0, 90, 180], [20])).views
    backwards = read_inputs(paths[::-1], Posing([180, 90, 0], [20])).views
    for one, other in zip(forwards, backwards[::-1], strict=True):
        assert np.array_equal(one.rgba, other.rgba)
        assert one.camera.world_to_pixel == pytest.approx(other.camera.world_to_pixel, abs=1e-4)


@pytest.mark.parametrize("kept", [np.s_[:140], np.s_[:, 70:]], ids=["bottom", "left"])
def test_an_object_cut_off_by_the_frame_goes_on_outside_it(tmp_path, kept):
    views = objects.views([0, 90, 180], **FLAT)
    views[2] = View(views[2].rgba[kept], views[2].camera)
    posed = read_inputs(objects.save_pictures(tmp_path, views), Posing([0, 90, 180])).views
    assert min(overlaps(posed)) > 0.94
    for view in (posed[2], squared(posed[2])):
        solid = solid_of(view)
        touching = [bool(line.any()) for line in (solid[-1], solid[:, 0], solid[0], solid[:, -1])]
        assert touching == [kept == np.s_[:140], kept != np.s_[:140], False, False]


def test_a_bust_on_the_bottom_edge_of_every_picture_ends_there(tmp_path):
    busts = [View(view.rgba[:130], view.camera) for view in objects.views([0, 180], **FLAT)]
    for view in read_inputs(objects.save_pictures(tmp_path, busts), Posing([0, 180])).views:
        assert not view.rgba[-1, :, 3].any()


@pytest.mark.parametrize("size", [(160, 100), (100, 160), (100, 30), (20, 100)])
def test_a_squared_view_agrees_with_its_camera(size):
    before = objects.view(30, size=size)
    view = squared(before)
    assert view.rgba.shape == (max(size), max(size), 4)
    assert np.mean(solid_of(view) != solid_of(objects.renderer().render(view.camera))) < 0.02


def test_exact_cameras_leave_the_pictures_alone(tmp_path):
    truth = [objects.view(azimuth, elevation, (90, 120)) for azimuth, elevation in ((10, 30), (200, -20))]
    posed = read_inputs(objects.save_pictures(tmp_path, truth), Posing([10, 200], [30, -20], 30, 2.6))
    assert posed.exact
    for view, true in zip(posed.views, truth, strict=True):
        assert np.array_equal(view.rgba, true.rgba * (true.rgba[..., 3:] > 0))
        assert view.camera.world_to_pixel == pytest.approx(true.camera.world_to_pixel)


@pytest.mark.parametrize(
    ("names", "azimuths"),
    [
        ("front Back hero_left heroRight", [0, 180, 90, 270]),
        ("FRONTVIEW rear-02 side", [0, 180, None]),
        ("front_left back-right front_right", [45, 225, 315]),
        ("left_shoe_front left_shoe_back left_shoe_left", [0, 180, 90]),
        ("front az270 azimuth_-45 cat_22.5deg", [0, 270, 315, 22.5]),
        ("0 90 180", [0, 90, 180]),
        ("front 90 back", [0, 90, 180]),
        ("v2_000 v2_120 v2_240", [0, 120, 240]),
        ("cat-0 cat-90", [0, 90]),
        ("0 -90", [0, 270]),
        ("1 2", None),
        ("000 008", None),
        ("10 20 30", None),
        ("IMG_0042 IMG_0043", None),
        ("IMG_0090 IMG_0180", None),
        ("frontier backpack", None),
        ("front other", None),
        ("top_hat", None),
        ("front_side_back", None),
    ],
)
def test_azimuths_from_names(names, azimuths):
    named = angles_from_names([Path(f"{name}.png") for name in names.split()])
    assert (named and [each.azimuth for each in named]) == azimuths


def test_names_give_elevations_too_and_may_not_repeat():
    assert angles_from_names([Path("az0_el30.png"), Path("az90_el-20.png"), Path("top.png")]) == [
        (0, 30),
        (90, -20),
        (0, 90),
    ]
    with pytest.raises(InputError, match=r"front\.png and .*front\.png.*--azimuths"):
        angles_from_names([Path("a/front.png"), Path("b/front.png")])


@pytest.mark.parametrize("side", [90, 270])
def test_a_view_named_side_gets_the_side_that_it_shows(tmp_path, side):
    paths = objects.save_pictures(tmp_path, objects.views([0, side, 180]), ["front.png", "side.png", "back.png"])
    posed = read_inputs(paths, Posing())
    assert [view.camera.azimuth for view in posed.views] == [0, side, 180]
    assert f"side.png at {side}" in posed.notes[0]


@pytest.mark.parametrize(
    "azimuths",
    [[0], [0, 180], [0, 90, 180], [0, 180, 270], [90, 180, 0], [0, 180, 270, 90], [0, 315, 270, 225, 180, 135, 90, 45]],
)
def test_the_usual_layouts_are_recognised_up_to_which_is_the_front(tmp_path, azimuths):
    posed = read_inputs(save_cropped(tmp_path, objects.views(azimuths, **FLAT)), Posing())
    turns = {(view.camera.azimuth - azimuth) % 360 for view, azimuth in zip(posed.views, azimuths, strict=True)}
    assert len(turns) == 1
    assert any(view.camera.azimuth == 0 for view in posed.views)
    assert sum("guessed" in note for note in posed.notes) == (len(azimuths) > 1)


@pytest.mark.parametrize("azimuths", [[0, 90], [0, 40], [0, 30, 75], [0, 20, 40, 60, 80]])
def test_other_layouts_ask_for_azimuths(tmp_path, azimuths):
    with pytest.raises(InputError, match="--azimuths"):
        read_inputs(objects.save_pictures(tmp_path, objects.views(azimuths)), Posing())


@pytest.mark.parametrize(
    ("files", "azimuths"),
    [
        ("orangeguy_1 orangeguy_2 orangeguy_3", [0, 90, 180]),
        ("tiger_1 tiger_2 tiger_3", [90, 0, 180]),
        ("rabbit_1 rabbit_2 rabbit_3", [90, 0, 270]),
    ],
)
def test_the_layouts_of_real_drawings(test_data, files, azimuths):
    posed = read_inputs([test_data / "drawings" / f"{name}.png" for name in files.split()], Posing())
    assert [view.camera.azimuth for view in posed.views] == azimuths
    assert posed.suspicions == []


def test_real_three_quarter_drawings_are_not_taken_for_sides_without_a_word(test_data):
    posed = read_inputs(sorted((test_data / "drawings").glob("mushroom_*.png")), Posing())
    assert "--azimuths 45 180 315" in posed.suspicions[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"azimuths": [0]}, "--azimuths has 1 value for 2 views"),
        ({"azimuths": [0, math.nan]}, "--azimuths has nan"),
        ({"elevations": [0, 0, 0]}, "--elevations has 3 values"),
        ({"elevations": [91]}, "--elevations has 91"),
        ({"elevations": [math.nan]}, "--elevations has nan"),
        ({"fov": 180}, "--fov is 180"),
        ({"fov": 0.001}, "--fov is 0.001"),
        ({"distance": 0}, "--distance is 0"),
        ({"azimuths": [0, 180], "distance": 0.5}, "--distance 0.5 puts the camera"),
        ({"boxes": [(50, 0, 10, 10)]}, "--box 50,0,10,10"),
        ({"cameras": Path("transforms.json"), "fov": 30}, "Leave out --fov"),
        ({"masks": [Path("gone.png")]}, "gone.png does not exist"),
    ],
)
def test_wrong_options_are_named(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        read_inputs(objects.save_pictures(tmp_path, objects.views(size=32)), Posing(**options))


def test_a_huge_distance_leaves_single_precision_room_for_the_object(tmp_path):
    paths = objects.save_pictures(tmp_path, objects.views(**FLAT))
    for view in read_inputs(paths, Posing(azimuths=[0, 180], distance=1e6)).views:
        assert view.camera.fov < 1
        assert np.spacing(np.float32(view.camera.distance)) < 1e-4


def test_too_many_angles_for_one_figure_are_refused_before_scipy_is_loaded(tmp_path):
    (path,) = objects.save_pictures(tmp_path, objects.views([0], size=256))
    script = (
        "import sys; from dcpp.cli import main\n"
        f"print(main(['generate', {str(path)!r}, '--azimuths', '0', '180']), 'scipy' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["2", "False"]
    assert "2 values for 1 view" in done.stderr


@pytest.mark.parametrize("width", [200, 12])
def test_figures_on_a_ruled_line_are_not_one_piece(width):
    rgba = np.zeros((400, 800, 4), np.uint8)
    rgba[20:380, 50:250] = rgba[20:380, 400 : 400 + width] = rgba[376:380] = 255
    assert not is_one_piece(Cutout(rgba, (0, 0, 800, 400), (800, 400), "sheet"))
