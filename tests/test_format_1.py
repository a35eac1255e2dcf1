"""What version 0.1.0 wrote opens whole."""

import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
import objects
import pytest
import torch
import trimesh
from imageio.v3 import imread
from PIL import Image, ImageDraw
from safetensors.torch import load_file

import dcpp
from dcpp.evaluation.shapes import volume_iou
from dcpp.geometry.likeness import on_white, outline_iou, psnr
from dcpp.lifting.tiles import Batch, Tile, TileSet
from dcpp.lifting.weights import load_lifter
from dcpp.outputs.folder import is_free
from dcpp.outputs.record import read_record

FORMAT_1 = Path(__file__).parent / "fixtures/format-1"
OLD = FORMAT_1 / "result"


@pytest.fixture(autouse=True)
def short_video(monkeypatch):
    monkeypatch.setattr("dcpp.targets.VIDEO_FRAMES", [4])


@pytest.fixture
def result(tmp_path):
    return shutil.copytree(OLD, tmp_path / "result")


@pytest.fixture(scope="module")
def training(tmp_path_factory):
    with tarfile.open(FORMAT_1 / "training.tar.xz") as archive:
        folder = tmp_path_factory.mktemp("training")
        for member in archive:
            (folder / member.name).parent.mkdir(exist_ok=True)
            (folder / member.name).write_bytes(archive.extractfile(member).read())
    return folder


def solid(folder):
    mesh = trimesh.load(folder / "mesh.glb", force="mesh")
    mesh.merge_vertices(merge_tex=True, merge_norm=True)
    return mesh


def test_every_file_is_known_as_dcpps():
    names = {path.relative_to(OLD).as_posix() for path in OLD.rglob("*.*")}
    assert len(names) == 12 and names == read_record(OLD).files.keys()
    assert all(is_free(OLD, name) for name in names)


def test_mesh_exports_from_the_saved_surface(cli, result):
    status, _, said = cli("mesh", "result", "--faces", 400, "--texture-size", 64)
    assert status == 0 and "Lifting" not in said and "front.png: azimuth 0" in said
    assert volume_iou(solid(result), solid(OLD)) > 0.95
    old, new = (read_record(each) for each in (OLD, result))
    assert old.files.keys() == new.files.keys()
    assert {name for name in old.files if old.files[name] != new.files[name]} <= {"mesh.glb", "index.html", "run.json"}
    assert all(new.facts[key] == old.facts[key] for key in ("settings", "seed", "models", "notes"))


def test_edit_changes_what_was_painted_and_keeps_the_rest(cli, result, tmp_path):
    picture = Image.open(result / "views/000.png")
    ImageDraw.Draw(picture).circle((28, 42), 4, (255, 0, 200))
    picture.save(tmp_path / "spot.png")
    status, _, said = cli("edit", "result", "--azimuth", 0, "--image", "spot.png", "-o", "edited")
    assert status == 0 and "Lifting" not in said and "changes the colours" in said
    assert objects.is_colour(imread(tmp_path / "edited/views/000.png")[42, 28], (255, 0, 200))
    back, old = (imread(each / "views/002.png") for each in (tmp_path / "edited", OLD))
    assert outline_iou(back, old) > 0.99 and psnr(on_white(back), on_white(old)) > 35
    assert read_record(tmp_path / "edited").files.keys() >= read_record(OLD).files.keys()


def test_the_checkpoint_predicts_what_it_did(training):
    network = load_lifter(training / "run/depth.safetensors")
    batch = Batch.of([TileSet.located([Tile.from_view(view) for view in objects.views((0, 90))])])
    estimate = network(batch).estimates[-1][..., 4::8, 4::8]
    np.testing.assert_allclose(estimate, np.load(training / "estimate.npy"), atol=1e-3)


@pytest.mark.slow
def test_generate_takes_the_checkpoint(cli, training, result, monkeypatch):
    monkeypatch.setattr("dcpp.lifting.reconstruct.NODES", 48)
    line = "generate result/inputs --cameras result/transforms.json --frames 1 --size 32 --no-mesh -o new --checkpoint"
    status, _, said = cli(*line.split(), training / "run/depth.safetensors")
    assert status == 0, said
    old, new = (read_record(result.with_name(name)).facts["models"]["lifter"] for name in ("result", "new"))
    assert new["sha256"] != old["sha256"] and imread(result.with_name("new") / "views/000.png")[..., 3].any()


def test_its_training_goes_on(training, tmp_path):
    folder, heard = shutil.copytree(training / "run", tmp_path / "run"), []
    options = dcpp.TrainOptions(start_from=training / "run/depth.safetensors")
    dcpp.train(training / "recipe.toml", folder, options=options, report=lambda step, *_: heard.append(step))
    assert heard == [2]
    assert [json.loads(line)["step"] for line in (folder / "log.jsonl").read_text().splitlines()] == [1, 2]
    before, after = (load_file(each / "depth.safetensors") for each in (training / "run", folder))
    assert 0 < max(float((after[name] - before[name]).abs().max()) for name in before) < 0.01
    assert torch.load(folder / "state.pt", weights_only=True)["average"]["n_averaged"] == 2
