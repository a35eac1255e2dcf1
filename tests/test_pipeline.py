import json
from dataclasses import replace

import imageio.v3 as iio
import imageio_ffmpeg
import numpy as np
import objects
import pytest
import trimesh
from PIL import Image

import dcpp
from dcpp.data.model import load_model
from dcpp.data.render import MeshRenderer
from dcpp.evaluation.shapes import volume_iou
from dcpp.geometry.camera import Camera
from dcpp.geometry.likeness import on_white, outline_iou, psnr
from dcpp.inputs.transforms import read_folder
from dcpp.provenance import surface_belongs

SMALL = dcpp.MeshOptions(faces=1000, texture_size=64)


class Log(dcpp.Progress):
    def __init__(self):
        self.stages, self.notes = [], []

    def stage(self, name):
        self.stages.append(name)

    def note(self, text):
        self.notes.append(text)


def read_json(path):
    return json.loads(path.read_text())


def camera_of(entry):
    return Camera(np.array(entry["transform_matrix"]), *(entry[key] for key in ("fl_x", "fl_y", "cx", "cy", "w", "h")))


def closed_mesh(folder):
    mesh = trimesh.load(folder / "mesh.glb", force="mesh")
    mesh.merge_vertices(merge_tex=True, merge_norm=True)
    return mesh


def test_the_folder_holds_what_the_result_lists(generated):
    files = {path.relative_to(generated.folder).as_posix() for path in generated.folder.rglob("*") if path.is_file()}
    rest = {
        "inputs/000.png",
        "inputs/001.png",
        "transforms.json",
        "turntable.mp4",
        "surface.npz",
        "index.html",
        "run.json",
    }
    assert files == {*generated.view_files, *generated.mesh_files, *rest}
    assert [iio.imread(path).shape for path in generated.views] == [(97, 97, 4)] * 8
    assert all(path.is_file() for path in generated.meshes)


def test_without_exact_cameras_the_mesh_is_centred_and_one_across(generated):
    mesh = closed_mesh(generated.folder)
    assert mesh.extents.max() == pytest.approx(1, abs=1e-4)
    np.testing.assert_allclose(mesh.bounds.mean(axis=0), 0, atol=1e-4)


def test_the_cameras_in_the_folder_fit_the_mesh_and_the_pictures(generated):

    renderer, listed = (
        MeshRenderer(load_model(generated.folder / "mesh.glb")),
        read_json(generated.folder / "transforms.json"),
    )
    assert [camera_of(entry).azimuth for entry in listed["frames"]] == pytest.approx(range(0, 360, 45))
    for entry in listed["frames"] + listed["inputs"]:
        picture = iio.imread(generated.folder / entry["file_path"])
        assert outline_iou(renderer.render(camera_of(entry), antialias=False).rgba, picture) > 0.9


def test_every_view_frames_the_whole_object(generated):
    boxes = np.array([Image.open(path).getchannel("A").getbbox() for path in generated.views])
    assert 0.8 < np.abs(boxes - 97 / 2).max() / (97 / 2) < 0.95


def test_the_video_turns_once_through_the_views(generated):
    reader = imageio_ffmpeg.read_frames(generated.folder / "turntable.mp4")
    width, height = next(reader)["size"]
    frames = [np.frombuffer(frame, np.uint8).reshape(height, width, 3)[:97, :97] / 255 for frame in reader]
    assert len(frames) == 48
    for index, path in enumerate(generated.views):
        view = on_white(iio.imread(path))
        assert np.argmax([psnr(frame, view) for frame in frames]) == 6 * index
    assert all(psnr(frame, frames[i - 1]) > psnr(frame, frames[i - 3]) for i, frame in enumerate(frames))


def test_the_record_tells_of_the_run(generated):
    record = read_json(generated.folder / "run.json")
    assert (record["format"], record["dcpp"], record["seed"], record["exact_cameras"]) == (
        1,
        dcpp.__version__,
        0,
        False,
    )
    assert record["settings"]["views"]["size"] == 97
    assert len(record["models"]["lifter"]["sha256"]) == 64
    assert {"read", "lift", "fit", "views", "video", "texture"} <= set(record["seconds"])
    assert [(each["name"], each["azimuth"]) for each in record["inputs"]] == [("<b>x&y.png", 0), ("[red]x.png", 180)]
    assert all(each["outline_iou"] > 0.9 and each["psnr"] > 25 for each in record["inputs"])
    assert generated.warnings == []


def test_exact_cameras_keep_their_frame_lens_and_distance(tmp_path, quick):
    """The cameras stand 10 times as far as they did, so the figure is 10 across."""
    pictures = objects.save_pictures(tmp_path, objects.views((0, 90, 180, 270), 20, size=(96, 128)))
    posing = dcpp.Posing([0, 90, 180, 270], [20], objects.FOV, 10 * objects.DISTANCE)
    views = dcpp.ViewOptions(target_azimuths=[135], size=64)
    result = dcpp.generate(pictures, tmp_path / "out", posing=posing, views=views, mesh=None, model=quick)
    camera = camera_of(read_json(result.folder / "transforms.json")["frames"][0])
    assert (camera.fov, camera.distance, camera.elevation) == pytest.approx((30, 26, 20))
    assert outline_iou(iio.imread(result.views[0]), objects.view(135, 20, 64).rgba) > 0.85
    assert iio.imread(result.folder / "inputs/000.png").shape == (128, 128, 4)
    assert not list(result.folder.glob("mesh*"))

    log = Log()
    dcpp.mesh(result.folder, SMALL, progress=log)
    assert "lift" not in log.stages
    assert volume_iou(closed_mesh(result.folder), objects.figure_mesh().copy().apply_scale(10)) > 0.75


def test_mesh_exports_again_from_the_saved_surface(result_copy):
    log, view = Log(), (result_copy / "views/000.png").read_bytes()
    (result_copy / "index.html").write_text("mine")
    result = dcpp.mesh(result_copy, SMALL, progress=log)
    assert "lift" not in log.stages
    assert len(closed_mesh(result_copy).faces) <= 1000
    assert [each.name for each in result.inputs] == ["<b>x&y.png", "[red]x.png"]
    assert ((result_copy / "views/000.png").read_bytes(), (result_copy / "index.html").read_text()) == (view, "mine")
    settings = read_json(result_copy / "run.json")["settings"]
    assert (settings["mesh"]["faces"], settings["views"]["size"]) == (1000, 97)


def test_mesh_fits_a_foreign_folder_once_and_again_when_a_picture_changes(tmp_path, quick):
    views, logs = objects.views((0, 90, 180, 270), 20, size=96), [Log(), Log(), Log()]
    paths = objects.save_posed(tmp_path, views)
    for log in logs[:2]:
        assert dcpp.mesh(tmp_path, SMALL, model=quick, progress=log).warnings == []
    assert volume_iou(closed_mesh(tmp_path), objects.figure_mesh()) > 0.75

    views[1].rgba[2:18, 10:86] = 255  # a hat that no other view shows
    Image.fromarray(views[1].rgba).save(paths[1])
    result = dcpp.mesh(tmp_path, SMALL, model=quick, progress=logs[2])
    assert ["lift" in log.stages for log in logs] == [True, False, True]
    assert any("surface.npz does not belong" in note for note in logs[2].notes)
    assert [warning.split()[0] for warning in result.warnings] == [paths[1].name]


def test_a_surface_belongs_only_to_its_own_cameras(generated):

    front, back = read_folder(generated.folder).views
    nudged = replace(back, camera=back.camera.moved(np.eye(3), 0.001))
    assert surface_belongs(generated.folder / "surface.npz", [front, back])
    assert not surface_belongs(generated.folder / "surface.npz", [front, nudged])
    assert not surface_belongs(generated.folder / "surface.npz", [front])
    assert not surface_belongs(generated.folder / "run.json", [front, back])
