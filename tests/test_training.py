"""Real training, shrunk to a few steps of a narrow network."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh
from safetensors.torch import load_file

import dcpp
from dcpp.data.model import Part
from dcpp.geometry.camera import Camera
from dcpp.lifting.weights import builtin_path, load_lifter
from dcpp.training.lessons import Example, Lesson
from dcpp.training.muon import orthogonalised
from dcpp.training.recipe import find_recipe, read_recipe
from dcpp.training.shoots import random_cameras, shoot

SETTINGS = """
steps = 4
tiles = 2
warmup_steps = 0
window = 2
save_every = 2
validation_objects = 1
bfloat16 = false
"""
NARROW = "[network]\nwidths = [32, 16, 16, 16, 16]\nblocks = [1, 1, 1, 1, 1]\nmessages = [0, 4, 4, 4, 0]\nfusion = 16\n"


@pytest.fixture
def recipe(tmp_path):
    (tmp_path / "tiny.toml").write_text(SETTINGS + NARROW)
    return tmp_path / "tiny.toml"


@pytest.mark.parametrize("seed", range(3))  # mirrored or not, centred or not
def test_a_lesson_on_a_ball_has_the_true_depths_and_insides(seed):
    ball, random = trimesh.creation.icosphere(4, 0.5), np.random.default_rng(seed)
    example = Example.of(shoot([Part(ball.vertices, ball.faces)], random_cameras(random), random), [0, 2], random)
    lesson, group = Lesson.of([example]), example.group
    estimate = torch.cat([lesson.offsets, torch.full_like(lesson.offsets, -3)], dim=1)
    points = example.probes.points(lesson.batch, slice(0, 2), estimate)
    radii = np.linalg.norm(points.numpy() * group.unit + group.centre, axis=1)
    inside = example.probes.inside(points).numpy()
    assert 0.3 < inside.mean() < 0.7
    assert np.median(np.abs(radii - 0.5)) < 0.04
    assert (inside == (radii < 0.5))[np.abs(radii - 0.5) > 0.002].mean() > 0.995


def test_a_front_and_back_drawing_is_centred_on_the_body_and_not_on_its_tail():
    body, random = trimesh.creation.icosphere(3, 0.3), np.random.default_rng(0)
    tail = trimesh.creation.box((0.04, 0.04, 0.5))
    parts = [Part(mesh.vertices, mesh.faces).moved(1.0, (0, 0, z)) for mesh, z in ((body, 0.2), (tail, -0.25))]
    drawn = shoot(parts, [Camera.orbit(90 * step, 0, 40, 2, 128) for step in range(4)], random)
    assert Example.of(drawn, [0, 2], random, varied=False).group.centre == pytest.approx([0, 0, 0.2], abs=0.01)
    assert Example.of(drawn, [0, 1], random, varied=False).group.centre == pytest.approx([0, 0, 0])


@pytest.mark.parametrize("share", [0, 0.7, 1])
def test_the_recipe_sets_the_share_of_drawings(share):
    random = np.random.default_rng(0)
    firsts = [random_cameras(random, share)[0] for _ in range(200)]
    assert np.mean([camera.fov < 3 for camera in firsts]) == pytest.approx(share, abs=0.07)


def test_muon_keeps_singular_vectors_and_evens_out_singular_values():
    matrix = torch.randn(40, 20, generator=torch.manual_seed(0))
    u, _, v = torch.linalg.svd(matrix, full_matrices=False)
    torch.testing.assert_close(u.T @ orthogonalised(matrix) @ v.T, torch.eye(20), atol=0.35, rtol=0)


def test_an_interrupted_run_resumes_to_the_same_weights(cli, recipe, tmp_path):
    status, out, _ = cli("train", recipe)
    whole = tmp_path / out.strip()
    assert (status, whole) == (0, tmp_path / "runs/tiny/depth.safetensors")
    assert [json.loads(line)["step"] for line in whole.with_name("log.jsonl").read_text().splitlines()] == [2, 4]
    assert len(list(whole.parent.glob("samples/*.png"))) == 2
    assert load_lifter(whole).heads[-1].weight.abs().max() > 0  # it starts at zero

    def interrupt(step, progress, figures):
        if step == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        dcpp.train(recipe, tmp_path / "broken", report=interrupt)
    heard = []
    resumed = dcpp.train(recipe, tmp_path / "broken", report=lambda step, *_: heard.append(step))
    assert heard == [3, 4]
    torch.testing.assert_close(load_file(resumed), load_file(whole), rtol=0, atol=0)


def test_a_run_goes_on_from_given_weights_and_ends_on_time(tmp_path):
    recipe = tmp_path / "more.toml"
    recipe.write_text(f"{SETTINGS}minutes = 1e-6\nstart_from = {json.dumps(str(builtin_path()))}\n")
    heard = []
    after = load_file(dcpp.train(recipe, tmp_path / "run", report=lambda step, *_: heard.append(step)))
    changes = {name: (after[name] - tensor).abs().max() for name, tensor in load_file(builtin_path()).items()}
    assert heard == [1]
    assert 0 < max(changes.values()) < 0.01
    assert not any(change for name, change in changes.items() if name.startswith("trunk."))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("stepz = 3", "stepz"),
        ("steps = -1", "positive"),
        ("steps = '3'", "int"),
        ("steps = ", "line 1"),
        ("drawings = 1.5", "0 to 1"),
    ],
)
def test_a_wrong_recipe_is_refused(cli, tmp_path, text, cause):
    (tmp_path / "wrong.toml").write_text(text + "\n")
    status, _, err = cli("train", "wrong.toml")
    assert status == 2
    assert "wrong.toml" in err
    assert cause in err


def test_weights_that_no_run_can_go_on_from_are_not_overwritten(cli, recipe, tmp_path):
    (tmp_path / "depth.safetensors").write_text("mine")
    assert cli("train", recipe, "-o", tmp_path)[0] == 2
    assert (tmp_path / "depth.safetensors").read_text() == "mine"


@pytest.mark.parametrize("name", ["depth", "depth-gpu"])
def test_the_built_in_recipes_make_a_network_of_the_shipped_shape(name):
    assert read_recipe(find_recipe(Path(name))).network == load_lifter().shape


@pytest.mark.slow
def test_two_processes_train_one_network(recipe, tmp_path):
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", "--master-port=29631"]
    command = [sys.executable, *launch, "-m", "dcpp", "train", recipe, "-o", tmp_path / "two"]
    subprocess.run(command, check=True, timeout=300)
    two, one = load_file(tmp_path / "two/depth.safetensors"), load_file(dcpp.train(recipe, tmp_path / "one"))
    assert len((tmp_path / "two/log.jsonl").read_text().splitlines()) == 2
    assert not torch.equal(two["stem.0.weight"], one["stem.0.weight"])  # it saw twice the data
    assert all(tensor.isfinite().all() for tensor in two.values())
