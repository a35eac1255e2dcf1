"""The commands on narrow checkpoints of the published backbones.

The weights are random, so these show that everything runs and is connected, and nothing about the pictures.
The networks take any size, and all runs but one have them make pictures of 64 px.
"""

import dataclasses
import json
import re

import dcpp_models
import narrow
import numpy as np
import objects
import pytest
import torch
import trimesh
from safetensors.torch import load_file

import dcpp
from dcpp.backbones.catalogue import BACKBONES
from dcpp.diffusion import loading
from dcpp.diffusion.composition import Composition
from dcpp.errors import InputError
from dcpp.lifting import reconstruct
from dcpp.targets import unseen_cameras

pytestmark = pytest.mark.slow

FOLDERS = {"syncdreamer": "syncdreamer", "sv3d-u": "sv3d_u", "sv3d-p": "sv3d_p"}
BOX = np.full(3, -0.5), np.full(3, 0.5)
SHORT = {"batch": 1, "accumulate": 1, "workers": 0, "warmup_steps": 0, "window": 4, "rays": 32, "inputs": [2]}
NARROW_LIFTER = "channels = 4\ncoarse = 6\nunet = { widths = [16], patch = 2, attention_from = 0 }\n"


@pytest.fixture
def weights(tmp_path_factory):
    return lambda name: narrow.checkpoint(name if "_" in name else FOLDERS.get(name, "zero123"), tmp_path_factory)


@pytest.fixture(autouse=True)
def fresh(monkeypatch):
    monkeypatch.setattr(reconstruct, "NODES", 64)
    yield
    loading._cached.cache_clear()


@pytest.fixture
def small(monkeypatch):
    from dcpp.diffusion.published import StableZero123, Sv3d, SyncDreamer, Zero123

    for kind in (Zero123, StableZero123, SyncDreamer, Sv3d):
        monkeypatch.setattr(kind, "optics", dataclasses.replace(kind.optics, size=64))


@pytest.fixture
def generate(cli, tmp_path):
    """Returns the run's record of its models, and the views that the backbone made."""
    pictures = objects.save_pictures(tmp_path, objects.views((0, 180), size=96))
    cameras = "--azimuths", 0, 180, "--elevations", 0, "--fov", objects.FOV, "--distance", objects.DISTANCE

    def run(*options):
        status, _, errors = cli("generate", *pictures, *cameras, "--frames", 2, "--size", 64, "-o", "out", *options)
        assert status == 0, errors
        return json.loads((tmp_path / "out/run.json").read_text())["models"], len(list(tmp_path.glob("out/views/*")))

    return run


def assert_meshed(folder):
    mesh = trimesh.load(folder / "out/mesh.glb", force="mesh")
    mesh.merge_vertices(merge_tex=True, merge_norm=True)
    assert mesh.is_watertight and mesh.volume > 0


def test_zero123_from_pictures_to_mesh_at_its_own_size(generate, weights, tmp_path):
    models, _ = generate("--backbone", "zero123", "--checkpoint", weights("zero123"), "--steps", 1)
    assert (models["lifter"]["name"], models["backbone"]["method"]) == ("depth", "guidance")
    assert "refit" in json.loads((tmp_path / "out/run.json").read_text())["seconds"]
    assert_meshed(tmp_path)


@pytest.mark.parametrize("name", [name for name in BACKBONES if name not in ("builtin", "zero123")])
def test_stock_weights_from_pictures_to_mesh(name, generate, weights, small, tmp_path):
    models, views = generate("--backbone", name, "--checkpoint", weights(name), "--steps", 1)
    assert (models["backbone"]["name"], models["backbone"]["method"], views) == (name, "guidance", 2)
    assert_meshed(tmp_path)


@pytest.mark.parametrize(("name", "count"), [("zero123", 2), ("syncdreamer", 16)])
def test_the_authors_checkpoint_from_pictures_to_mesh(name, count, generate, weights, small, tmp_path):
    models, views = generate("--backbone", name, "--checkpoint", weights(f"dc_{name}"), "--steps", 1)
    assert (models["lifter"]["name"], models["backbone"]["method"], views) == ("triplane", "injection", count)
    assert_meshed(tmp_path)


@pytest.mark.parametrize("name", ["zero123", "syncdreamer", "sv3d"])
def test_both_stages_train_adapters_that_generate_uses(name, cli, generate, weights, small, tmp_path, monkeypatch):
    backbone, trained, load_model = name.replace("sv3d", "sv3d-p"), [], loading.load_model
    monkeypatch.setattr(loading, "load_model", lambda *files: trained.append(load_model(*files)) or trained[-1])
    own = "--backbone-weights", weights(backbone)
    for stage, start in ((1, ()), (2, ("--start-from", f"1/{backbone}.safetensors"))):
        text = (dcpp_models.FOLDER / f"{name}-{stage}.toml").read_text() + NARROW_LIFTER * (stage == 1)
        for setting, value in SHORT.items():
            text = re.sub(rf"(?m)^{setting} = .*", f"{setting} = {value}", text)
        text = "validation_objects = 1\nbfloat16 = false\n" + re.sub("validation_objects.*", "", text)
        (tmp_path / "recipe.toml").write_text(text)
        status, _, errors = cli("train", "recipe.toml", "--steps", 2, "-o", stage, *own, *start)
        assert status == 0, errors

    before, after = load_model(backbone, weights(backbone)).backbone.state_dict(), trained[1].backbone.state_dict()
    assert before.keys() == after.keys() and all(torch.equal(before[key], after[key]) for key in before)
    first, second = (load_file(tmp_path / f"{stage}/{backbone}.safetensors") for stage in (1, 2))
    assert {key.split(".")[0] for key in second} == {"lifter", "injection"}
    assert any(not torch.equal(first[key], second[key]) for key in first)
    assert all(second[f"injection.terms.{block}.output.weight"].any() for block in range(21))

    adapter = "--checkpoint", f"2/{backbone}.safetensors"
    models, _ = generate("--backbone", backbone, *adapter, *own, "--steps", 1, "--no-mesh")
    assert (models["lifter"]["name"], models["backbone"]["method"]) == ("triplane", "injection")


@pytest.mark.parametrize(
    ("name", "file", "fault"),
    [
        ("zero123", "syncdreamer", "lacks cond_stage_model"),
        ("syncdreamer", "zero123", "lacks clip_image_encoder"),
        ("sv3d-u", "sv3d-p", "another shape for model.diffusion_model.label_emb"),
        ("stable-zero123", "dc_zero123", "also holds Lift3D"),
    ],
)
def test_another_backbones_file_is_refused(name, file, fault, weights):
    with pytest.raises(InputError, match=fault):
        loading.load_model(name, weights(file))


@pytest.mark.parametrize("conditioning", ["injection", "guidance"])
@pytest.mark.parametrize(("name", "file"), [("zero123", "dc_zero123"), ("syncdreamer", "dc_syncdreamer")])
def test_sixteen_views_cost_under_a_quarter_of_the_release(name, file, conditioning, weights, small, monkeypatch):
    """The dearest case: one input from below, so that its back view and every view of the survey must be made."""
    setup = loading.set_up(dcpp.ModelOptions(name, conditioning=conditioning, checkpoint=weights(file)))
    backbone, passes = setup.model.backbone, []
    monkeypatch.setattr(backbone, "denoise", lambda noisy, *_: passes.append(len(noisy)) or 0 * noisy)
    view = objects.view(0, -70, size=64)
    composition = Composition.of([view], BOX, setup)
    composition.views(survey := unseen_cameras([view.camera], np.zeros(3)))
    if not backbone.optics.ring:
        composition.views([objects.camera(22.5 * step) for step in range(16)])
    assert len(survey) == 12 and 16 * 2 * 10 < sum(passes) <= 16 * 2 * 199 / 4
