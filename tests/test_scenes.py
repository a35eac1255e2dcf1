"""dcpp scene on a room whose other views are known."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import rooms
import torch
from imageio.v3 import imread
from PIL import Image

import dcpp
from dcpp.geometry.camera import Camera
from dcpp.geometry.likeness import on_white, outline_iou, overlap, psnr
from dcpp.scenes.options import SceneModelOptions
from dcpp.scenes.views import Scenery
from dcpp.scenes.weights import scene_backbone

QUICK = ("--target-azimuths", 0, 45, "--size", 64)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return rooms.save(tmp_path_factory.mktemp("room"), rooms.shot(0, 192))


@pytest.fixture(scope="module")
def made(files, tmp_path_factory):
    options = dcpp.SceneOptions(*files[1:], **rooms.EXACT)
    views = dcpp.ViewOptions(target_azimuths=[0, 22.5, 45, 180], target_elevations=[25, 25, 25, 10], size=96)
    return dcpp.scene(files[0], tmp_path_factory.mktemp("made"), options=options, views=views)


def test_the_folder_holds_the_cameras_that_were_asked_for(made, files):
    frames = json.loads((made.folder / "transforms.json").read_text())
    for frame, truth in zip(frames["frames"][2:], (rooms.shot(45, 96), rooms.shot(180, 96, 10)), strict=True):
        assert np.allclose(frame["transform_matrix"], truth.camera.camera_to_world, atol=1e-6)
        assert frame["fl_x"] == pytest.approx(truth.camera.fx)
    assert psnr(on_white(imread(made.folder / frames["inputs"][0]["file_path"])), on_white(imread(files[0]))) > 45
    record = json.loads((made.folder / "run.json").read_text())
    assert record["exact_cameras"] and record["reprojection"] and record["objects"] == 3
    assert {"index.html", "turntable.mp4", "instances/003.png"} <= set(record["files"])


@pytest.mark.parametrize(
    ("index", "azimuth", "elevation", "least"),
    [(0, 0, 25, 0.88), (1, 22.5, 25, 0.8), (2, 45, 25, 0.75), (3, 180, 10, 0.6)],
)
def test_every_object_is_in_its_place_under_its_own_id(made, index, azimuth, elevation, least):
    truth, view = rooms.shot(azimuth, 96, elevation), imread(made.views[index])
    instances = imread(made.folder / f"instances/{index:03d}.png")
    assert instances.dtype == np.uint8 and np.array_equal(instances > 0, view[..., 3] > 127)
    assert min(overlap(instances == each, truth.instances == each) for each in (1, 2, 3)) > least


def test_a_mark_finer_than_the_model_keeps_its_place_and_colour(made):
    def mark(rgba):
        return np.abs(rgba[..., :3].astype(int) - rooms.MARK).max(axis=2) < 60

    assert overlap(mark(imread(made.views[2])), mark(rooms.shot(45, 96).rgba)) > 0.6


def test_the_unit_of_length_does_not_matter():
    given, target, backbone = rooms.shot(0), rooms.shot(70, 64).camera, scene_backbone(dcpp.ModelOptions())
    large = replace(given, depth=40 * given.depth, camera=given.camera.moved(np.eye(3), scale=40))
    for options in (dcpp.ModelOptions(), dcpp.ModelOptions(lifter="none")):
        first = next(Scenery(given, backbone, options).views([target]))
        second = next(Scenery(large, backbone, options).views([target.moved(np.eye(3), scale=40)]))
        assert psnr(on_white(first.rgba), on_white(second.rgba)) > 38


def test_without_reprojection_the_model_still_turns_the_scene():
    options = dcpp.ModelOptions(lifter="none")
    given, truths = rooms.shot(0), [rooms.shot(azimuth, 64) for azimuth in (90, 180, 270)]
    views = list(Scenery(given, scene_backbone(options), options).views([each.camera for each in truths]))
    ious = np.array([[outline_iou(view.rgba, truth.rgba) for truth in truths] for view in views])
    assert ious.argmax(axis=1).tolist() == [0, 1, 2] and ious.diagonal().min() > 0.45


def test_a_view_does_not_depend_on_the_others():
    options = dcpp.ModelOptions(steps=3, seed=4, lifter="none")
    scenery = Scenery(rooms.shot(0), scene_backbone(options), options)
    cameras = [Camera.orbit(azimuth, 20, 1.5, 49, 64) for azimuth in (10, 80)]
    assert psnr(on_white(list(scenery.views(cameras))[1].rgba), on_white(next(scenery.views(cameras[1:])).rgba)) > 50


def test_a_wide_picture_is_padded_and_what_it_cuts_off_is_not_empty(cli, tmp_path):
    paths = rooms.save(tmp_path, rooms.shot(0, 160, height=64))
    assert cli("scene", *rooms.arguments(paths), *QUICK, "-o", "out")[0] == 0
    assert imread(tmp_path / "out/inputs/000.png").shape == (160, 160, 4)
    assert outline_iou(imread(tmp_path / "out/views/001.png"), rooms.shot(45, 64).rgba) > 0.75


def test_relative_depth_turns_about_the_middle(cli, files, tmp_path):
    depth = np.load(files[1])
    np.save(
        tmp_path / "relative.npy", np.where(depth > 0, (depth - depth[depth > 0].min()) / np.ptp(depth[depth > 0]), 1)
    )
    status, _, said = cli("scene", files[0], "--depth", "relative.npy", "--instances", files[2], *QUICK, "-o", "out")
    record = json.loads((tmp_path / "out/run.json").read_text())
    assert status == 0 and "estimated" in said and not record["exact_cameras"]
    assert record["inputs"][0]["elevation"] == pytest.approx(rooms.ELEVATION, abs=3)
    instances = imread(tmp_path / "out/instances/001.png")
    assert (
        np.unique(instances).tolist() == [0, 1, 2, 3]
        and not instances[[0, -1]].any()
        and not instances[:, [0, -1]].any()
    )


def test_one_pixel_of_an_object_is_enough(cli, files, tmp_path):
    speck = np.zeros((192, 192), np.uint8)
    speck[tuple(np.argwhere(imread(files[2]))[500])] = 7
    Image.fromarray(speck).save(tmp_path / "speck.png")
    assert (
        cli("scene", files[0], "--depth", files[1], "--instances", "speck.png", *QUICK, "--steps", 0, "-o", "out")[0]
        == 0
    )
    assert imread(tmp_path / "out/instances/000.png").max() <= 1


@pytest.mark.parametrize(
    ("more", "named"),
    [
        (["--depth", "none.npy"], "none.npy"),
        (["--backbone", "zero123"], "--backbone"),
        (["--lifter", "triplane"], "--lifter"),
        (["--size", 4000], "--size"),
        (["--elevations", "nan"], "--elevations"),
        (["--checkpoint", Path(dcpp.__file__)], "__init__.py"),
    ],
)
def test_wrong_input_is_named_and_leaves_nothing(cli, files, tmp_path, more, named):
    status, _, said = cli("scene", *rooms.arguments(files), *more)
    assert status == 2 and named in said and not list(tmp_path.iterdir())


def test_the_api_refuses_a_backbone_for_single_objects(files):
    with pytest.raises(dcpp.InputError, match="builtin, movis"):
        dcpp.scene(files[0], model=dcpp.ModelOptions(backbone="sv3d-p"))
    assert SceneModelOptions(backbone="movis").backbone == "movis"


@pytest.mark.slow
def test_wrong_input_is_refused_before_torch_is_imported(files):
    code = "import sys; from dcpp.cli import main; sys.exit(main(sys.argv[1:]) + 10 * ('torch' in sys.modules))"
    assert subprocess.run([sys.executable, "-c", code, "scene", files[0], "--depth", files[0]]).returncode == 2


@pytest.mark.slow
def test_the_example_runs(tmp_path):
    subprocess.run([sys.executable, Path(__file__).parents[1] / "examples/scene.py", tmp_path], check=True)
    assert json.loads((tmp_path / "run.json").read_text())["inputs"][0]["outline_iou"] > 0.95
    assert len(np.unique(imread(tmp_path / "instances/004.png"))) >= 4


@pytest.mark.slow
def test_a_picture_alone_gets_instances_from_sam_and_depth_from_a_folder(cli, files, tmp_path):
    """The depth model is narrow and untrained, so only SAM's answer can be judged."""
    from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation, Dinov2Config, DPTImageProcessorPil

    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 4, "num_attention_heads": 2, "image_size": 56}
    encoder = Dinov2Config(**sizes, out_indices=[1, 2, 3, 4], reshape_hidden_states=False)
    widths = {"reassemble_hidden_size": 32, "neck_hidden_sizes": [8] * 4, "fusion_hidden_size": 8}
    DepthAnythingForDepthEstimation(DepthAnythingConfig(backbone_config=encoder, **widths)).save_pretrained("narrow")
    DPTImageProcessorPil(size={"height": 56, "width": 56}).save_pretrained("narrow")
    Image.fromarray((255 * on_white(imread(files[0]))).astype(np.uint8)).save("photo.jpg", quality=95)

    status, _, said = cli("scene", "photo.jpg", "--segmenter", "narrow", "--depth", files[1], "-o", "out")
    assert status == 2 and "--segmenter narrow" in said
    assert cli("scene", "photo.jpg", "--depth-model", "narrow", *QUICK, "-o", "out")[0] == 0
    found, true = imread(tmp_path / "out/estimated/instances.png"), imread(files[2])
    for each in (1, 2, 3):
        assert max(overlap(found == value, true == each) for value in np.unique(found)) > 0.7
    assert np.load(tmp_path / "out/estimated/depth.npy").shape == (192, 192)
    again = "--depth", "out/estimated/depth.npy", "--instances", "out/estimated/instances.png"
    assert cli("scene", "photo.jpg", *again, *QUICK, "-o", "again")[0] == 0
