"""The checkpoint reader, the list of outside models, the noise schedule and the paper's recipes."""

import argparse
import collections
import dataclasses
import math
import subprocess
import sys
import warnings
from pathlib import Path

import dcpp_models
import huggingface_hub.constants
import huggingface_hub.errors
import numpy as np
import pytest
import torch
from accelerate import init_empty_weights
from huggingface_hub.utils import are_progress_bars_disabled as bars_off
from safetensors.torch import save_file
from torch import nn

from dcpp.backbones import catalogue
from dcpp.backbones.catalogue import BACKBONES, outside_models
from dcpp.backbones.checkpoint import Checkpoint, renamed
from dcpp.backbones.schedule import SIGMAS, karras_sigmas, timestep
from dcpp.diffusion.loading import load_model
from dcpp.errors import InputError
from dcpp.evaluation.lpips import TRUNK
from dcpp.inputs.segmenter import REMBG_MODEL
from dcpp.scenes.weights import load_scene_model
from dcpp.training.recipe import read_recipe

STORED = {"net.weight": torch.arange(6.0).view(2, 3), "net.bias": torch.ones(2)}


class Call:
    """Unpickling it calls a function."""

    def __init__(self, *call):
        self.call = call

    def __reduce__(self):
        return self.call


class Settings(dict):
    pass


def layer(checkpoint):
    with init_empty_weights():
        empty = nn.Linear(3, 2)
    checkpoint.fill(empty, renamed("net."))
    checkpoint.finish()
    return empty


def assert_holds_the_layer(path):
    read = layer(Checkpoint.read(path, "a layer"))
    assert read(torch.tensor([1.0, 0, 2])).tolist() == [5, 14]


@pytest.fixture
def nothing_on_disk(tmp_path, monkeypatch):
    monkeypatch.setattr(catalogue, "user_cache_path", lambda *_, **__: tmp_path / "cache")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "hub"))


@pytest.mark.parametrize("precision", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize(
    "save", [save_file, torch.save, lambda tensors, path: torch.save({"state_dict": tensors}, path)]
)
def test_a_file_is_known_by_its_content(tmp_path, save, precision):
    save({name: tensor.to(precision) for name, tensor in STORED.items()}, tmp_path / "weights.bin")
    assert_holds_the_layer(tmp_path / "weights.bin")


def test_a_lightning_file_is_read_without_its_trainers_objects(tmp_path):
    state = collections.OrderedDict(STORED | {"net.bias": nn.Parameter(STORED["net.bias"])})
    state._metadata = {"": {"version": 1}}
    trainer = {
        "callbacks": {Settings: {"best": np.float64(0.1), "path": Path("last.ckpt")}},
        "hyper_parameters": Settings(options=argparse.Namespace(rate=1e-4), means=np.zeros(3)),
        "optimizer_states": [collections.defaultdict(dict, {0: {"exp_avg": torch.zeros(2)}})],
        "recent": (collections.deque([1, 2]), {3, 4}, torch.Size([2]), torch.float16, b"bytes"),
    }
    torch.save(trainer | {"state_dict": state}, tmp_path / "last.ckpt")
    assert_holds_the_layer(tmp_path / "last.ckpt")


def test_a_pickle_that_would_run_code_is_not_run(tmp_path):
    marks = [tmp_path / "by_exec", tmp_path / "by_method"]
    code = [Call(exec, (f"open({str(marks[0])!r}, 'w').close()",)), Call(Path.touch, (marks[1],))]
    torch.save({"state_dict": STORED, "callbacks": code}, tmp_path / "last.ckpt")
    assert_holds_the_layer(tmp_path / "last.ckpt")
    assert not any(mark.exists() for mark in marks)
    torch.load(tmp_path / "last.ckpt", weights_only=False)
    assert all(mark.exists() for mark in marks)


def test_torchscript_is_refused_unopened(tmp_path, monkeypatch):
    with warnings.catch_warnings(action="ignore"):
        torch.jit.trace(nn.Linear(3, 2), torch.zeros(3)).save(tmp_path / "traced.ckpt")
    opened = []
    monkeypatch.setattr(torch.jit, "load", lambda *arguments, **_: opened.append(arguments))
    with pytest.raises(InputError, match=r"traced\.ckpt"):
        Checkpoint.read(tmp_path / "traced.ckpt", "a layer")
    assert not opened


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("save", [save_file, torch.save])
def test_the_weights_stay_mapped_from_the_file(tmp_path, save):
    save(STORED, tmp_path / "mapped.bin")
    read = layer(Checkpoint.read(tmp_path / "mapped.bin", "a layer"))
    lines = [line for line in Path("/proc/self/maps").read_text().splitlines() if str(tmp_path) in line]
    spans = [range(*(int(end, 16) for end in line.split()[0].split("-"))) for line in lines]
    assert any(read.weight.data_ptr() in span for span in spans)


@pytest.mark.parametrize("share", [0, 0.5, 0.99])
@pytest.mark.parametrize("save", [save_file, torch.save])
def test_a_cut_off_file_is_refused(tmp_path, save, share):
    save(STORED, path := tmp_path / "cut.bin")
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=r"cut\.bin is damaged"):
        Checkpoint.read(path, "a layer")


@pytest.mark.parametrize(
    ("tensors", "message"),
    [
        ({"net.weight": STORED["net.weight"]}, r"lacks net\.bias\."),
        (STORED | {"net.weight": torch.zeros(3, 2)}, r"another shape for net\.weight\."),
        (STORED | {name: torch.zeros(1) for name in "abcde"}, "also holds a, b, c and 2 more"),
    ],
)
def test_tensors_that_do_not_match_are_named(tensors, message):
    with pytest.raises(InputError, match=message):
        layer(Checkpoint(tensors, "file", "a layer"))


def test_timesteps_and_noise_levels_correspond():
    assert SIGMAS[[0, -1]].tolist() == pytest.approx([0.0292, 14.6146], abs=1e-4)
    assert torch.allclose(timestep(SIGMAS), torch.arange(1000.0))
    assert timestep(torch.tensor([1e-3, math.sqrt(SIGMAS[10] * SIGMAS[11]), 99])).tolist() == pytest.approx(
        [0, 10.5, 999], abs=1e-3
    )


@pytest.mark.parametrize("steps", [1, 2, 3, 77, 1000])
def test_any_number_of_steps_falls_from_pure_noise_to_none(steps):
    sigmas = karras_sigmas(steps)
    assert len(sigmas) == steps + 1 and (sigmas.diff() < 0).all()
    assert sigmas[[0, -1]].tolist() == pytest.approx([14.6146, 0], abs=1e-3)


def test_a_download_is_made_once(tmp_path, nothing_on_disk):
    (origin := tmp_path / "origin.ckpt").write_bytes(b"weights")
    entry = dataclasses.replace(outside_models()["zero123-xl"], url=origin.as_uri())
    assert entry.on_disk() is None
    assert entry.fetch().read_bytes() == b"weights"
    origin.unlink()
    assert entry.fetch() == entry.on_disk() == entry.home


def test_a_failed_download_leaves_nothing(tmp_path, nothing_on_disk):
    entry = dataclasses.replace(outside_models()["zero123-xl"], url=(tmp_path / "gone.ckpt").as_uri())
    with pytest.raises(InputError, match="could not be fetched"):
        entry.fetch()
    assert not list(entry.home.parent.iterdir())


def test_a_gated_file_says_how_to_get_it(nothing_on_disk, monkeypatch):
    class Gated(huggingface_hub.errors.GatedRepoError):
        def __init__(self): ...

    def refuse(*arguments, **keywords):
        raise Gated

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    with pytest.raises(InputError, match=r"terms at https://huggingface\.co/stabilityai/sv3d, then run: hf auth login"):
        outside_models()["sv3d-p"].fetch()


def test_a_download_shows_its_progress_after_transformers_was_silenced(nothing_on_disk, monkeypatch):
    silent = []
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_PROGRESS_BARS", None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", lambda *_, **__: silent.append(bars_off()) or "file")
    huggingface_hub.utils.disable_progress_bars()
    outside_models()["zero123"].fetch()
    assert silent == [False]


@pytest.mark.parametrize("load", [load_model, load_scene_model])
def test_files_that_cannot_be_meant_for_the_built_in_models_are_refused(load, tmp_path):
    torch.save({"state_dict": STORED}, published := tmp_path / "last.ckpt")
    for files in ((published, None), (None, published)):
        with pytest.raises(InputError, match="give the --backbone that it is for"):
            load("builtin", *files)
    own = dcpp_models.FOLDER / "builtin.safetensors"
    with pytest.raises(InputError, match="Leave out --backbone-weights"):
        load("builtin", own, own)


def test_a_manual_download_is_found_where_the_message_says(nothing_on_disk):
    with pytest.raises(InputError, match=r"drive\.google\.com") as refusal:
        outside_models()["syncdreamer"].fetch()
    place = Path(str(refusal.value).split("keep it as ")[1].removesuffix("."))
    place.parent.mkdir(parents=True)
    place.touch()
    assert outside_models()["syncdreamer"].fetch() == place


def test_models_lists_everything_and_what_is_on_disk(cli, tmp_path, nothing_on_disk, monkeypatch):
    repository = tmp_path / "hub" / "datasets--JasonAplp--MOVIS"
    files = {repository / "refs/main": "abc", repository / "snapshots/abc/last.ckpt": "", tmp_path / "u2net.onnx": ""}
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    monkeypatch.setenv("U2NET_HOME", str(tmp_path))
    status, out, _ = cli("models")
    entries = {block.split()[0]: block for block in out.split("\n\n")[:-1]}
    shipped = {path.stem for path in dcpp_models.FOLDER.glob("*.safetensors")}
    assert status == 0 and entries.keys() >= {*BACKBONES, *shipped, "movis", "sam", "instruct-pix2pix"}
    assert all(f"\n  {label} " in block for block in entries.values() for label in ("size", "licence", "source"))
    on_disk = {name for name, block in entries.items() if "on disk      no" not in block}
    assert on_disk == {*shipped, "movis", REMBG_MODEL}
    assert TRUNK in entries["vgg"] and "non-commercial" in entries["sv3d-p"]


@pytest.mark.slow
def test_models_imports_no_torch():
    script = "import sys, dcpp.cli; sys.exit(dcpp.cli.main(['models']) or 'torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


@pytest.mark.parametrize(
    ("name", "azimuths", "second"),
    [("zero123", 36, (30_000, 384)), ("syncdreamer", 16, (30_000, 384)), ("sv3d", 21, (50_000, 4))],
)
def test_the_recipes_have_the_papers_settings(name, azimuths, second):
    recipes = [read_recipe(dcpp_models.FOLDER / f"{name}-{stage}.toml") for stage in (1, 2)]
    assert [(each.steps, each.batch) for each in recipes] == [(80_000, 576), second]
    for stage, recipe in enumerate(recipes, start=1):
        assert recipe.batch % recipe.accumulate == 0 and recipe.views.backbone.startswith(name)
        assert (recipe.views.stage, recipe.views.azimuths, recipe.views.inputs) == (stage, azimuths, (2, 3))
    injection = recipes[1].views.injection
    assert bool(injection.window) == injection.view_aware == (name == "sv3d")
