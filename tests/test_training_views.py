"""The stages of DreamComposer++, shrunk to a few steps of narrow networks."""

import json
import subprocess
import sys
from functools import partial

import numpy as np
import objects
import pytest
import torch
import trimesh
from PIL import Image
from safetensors.torch import load_file

import dcpp
from dcpp.backbones.optics import Optics
from dcpp.diffusion.loading import set_up
from dcpp.geometry.likeness import on_white, outline_iou, psnr
from dcpp.training.albums import Photo, RenderAlbum, find_renders
from dcpp.training.mimic import mimicked_hint

RECIPE = """
objective = "views"
steps = 4
batch = 4
warmup_steps = 0
window = 2
fresh_objects = 0.3
save_every = 2
validation_objects = 1
bfloat16 = false
{common}
[views]
azimuths = 4
rays = 64
unet = {{ widths = [16, 16], patch = 4, attention_from = 1 }}
triplane = {{ channels = 4, coarse = 6, fine = 0, unet = {{ widths = [16], patch = 8, attention_from = 0 }} }}
injection = {{ width = 16, hint_width = 16, patch = 4 }}
{views}
"""


def recipe(folder, views, common=""):
    folder.mkdir(exist_ok=True)
    (folder / "recipe.toml").write_text(RECIPE.format(views=views, common=common))
    return folder / "recipe.toml"


def trained(folder, views, common="", report=lambda *_: None, **options):
    return dcpp.train(recipe(folder, views, common), folder, options=dcpp.TrainOptions(**options), report=report)


def part(path, name):
    return {key: tensor for key, tensor in load_file(path).items() if key.startswith(name)}


def same(one, other):
    return one.keys() == other.keys() and all(torch.equal(one[key], other[key]) for key in one)


@pytest.fixture(scope="module")
def stages(tmp_path_factory):
    folder = tmp_path_factory.mktemp("stages")
    alone = trained(folder / "0", "stage = 0")
    lifted = trained(folder / "1", "stage = 1", start_from=alone)
    return alone, lifted, trained(folder / "2", "stage = 2\ndepth_hints = 0.5", start_from=lifted)


def test_the_later_stages_leave_the_backbone_bit_for_bit(stages):
    alone, lifted, injected = stages
    assert same(load_file(alone), part(lifted, "denoiser"))
    assert same(load_file(alone), part(injected, "denoiser"))
    assert not same(part(lifted, "lifter"), part(injected, "lifter"))
    assert part(injected, "injection")["injection.terms.0.output.weight"].abs().max() > 0  # it starts at zero


def test_the_ablation_that_does_not_freeze_the_backbone(stages, tmp_path):
    thawed = trained(tmp_path, "stage = 2\nfrozen = false\nlifting_weight = 0", start_from=stages[1], steps=1)
    assert not same(load_file(stages[0]), part(thawed, "denoiser"))


def test_a_lifter_that_would_not_learn_is_not_made(stages, tmp_path):
    first = trained(tmp_path / "a", "stage = 2\ndepth_hints = 1", start_from=stages[0], steps=1)
    assert part(first, "injection") and not part(first, "lifter")
    with pytest.raises(dcpp.InputError, match="triplane has no weights"):
        set_up(dcpp.ModelOptions(checkpoint=first, lifter="triplane"))
    second = trained(tmp_path / "b", "stage = 1", start_from=first, steps=1)
    assert same(part(first, "injection"), part(second, "injection")) and part(second, "lifter")


def test_mixed_precision_keeps_the_loss(stages, tmp_path, monkeypatch):
    losses = []
    for half in (False, True):
        precision = partial(torch.autocast, "cpu", torch.bfloat16, enabled=half)
        monkeypatch.setattr("dcpp.training.loop.mixed_precision", lambda *_, precision=precision: precision())
        options = {"start_from": stages[2], "steps": 1, "report": lambda *said: losses.append(said[2])}
        trained(tmp_path / str(half), "stage = 2", **options)
    assert losses[0] != losses[1]
    assert losses[1]["loss"] == pytest.approx(losses[0]["loss"], rel=0.02)


@pytest.mark.parametrize(("stage", "patch", "table"), [(0, 4, "unet"), (1, 8, "triplane.unet"), (2, 4, "injection")])
def test_a_network_that_cannot_divide_the_picture_is_refused(stage, patch, table, cli, tmp_path):
    path = recipe(tmp_path, f"stage = {stage}")
    path.write_text(path.read_text().replace(f"patch = {patch}", "patch = 3"))
    status, _, said = cli("train", path)
    assert status == 2 and f"[views.{table}]" in said


def test_a_checkpoint_selects_how_it_is_used(stages):
    setups = [set_up(dcpp.ModelOptions(checkpoint=path)) for path in stages]
    expected = [("depth", "guidance"), ("triplane", "guidance"), ("depth", "injection")]
    assert [(each.lifter, each.conditioning) for each in setups] == expected
    with pytest.raises(dcpp.InputError, match="triplane has no weights"):
        set_up(dcpp.ModelOptions(checkpoint=stages[0], lifter="triplane"))
    with pytest.raises(dcpp.InputError, match="injection needs"):
        set_up(dcpp.ModelOptions(checkpoint=stages[1], conditioning="injection"))
    with pytest.raises(dcpp.InputError, match="its backbone is builtin"):
        set_up(dcpp.ModelOptions(checkpoint=stages[1], backbone="zero123"))


def test_an_interrupted_run_resumes_to_the_same_weights(stages, tmp_path):
    def interrupt(step, progress, figures):
        if step == 3:
            raise KeyboardInterrupt

    views = "stage = 2\ndepth_hints = 0.5"
    with pytest.raises(KeyboardInterrupt):
        trained(tmp_path, views, report=interrupt, start_from=stages[1])
    assert same(load_file(trained(tmp_path, views, start_from=stages[1])), load_file(stages[2]))


def assert_same_run(one, other):
    """By the optimiser's own weights, which are not rounded."""
    states = [torch.load(path.with_name("state.pt"))["network"] for path in (one, other)]
    torch.testing.assert_close(*states, atol=5e-5, rtol=0)


def test_accumulated_parts_make_the_same_step_as_a_whole_batch(stages, tmp_path):
    parts = trained(tmp_path, "stage = 2\ndepth_hints = 0.5", "accumulate = 2", start_from=stages[1])
    assert_same_run(parts, stages[2])


@pytest.mark.slow
def test_two_processes_match_one_and_a_killed_run_resumes(stages, tmp_path):
    path = recipe(tmp_path, "stage = 2\ndepth_hints = 0.5")
    train = ["-m", "dcpp", "train", path, "--start-from", stages[1], "-o"]
    launch = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", "--master-port=29632"]
    subprocess.run([sys.executable, *launch, *train, tmp_path / "two"], check=True, timeout=300)
    assert_same_run(tmp_path / "two/builtin.safetensors", stages[2])

    script = "import dcpp, os, sys; dcpp.train(*sys.argv[1:3], options=dcpp.TrainOptions(start_from=sys.argv[3]), "
    script += "report=lambda step, *_: step == 3 and os.kill(os.getpid(), 9))"
    assert subprocess.run([sys.executable, "-c", script, path, tmp_path / "killed", stages[1]]).returncode == -9
    resumed = dcpp.train(path, tmp_path / "killed", options=dcpp.TrainOptions(start_from=stages[1]))
    assert same(load_file(resumed), load_file(stages[2]))


@pytest.fixture
def renders(tmp_path):
    """The figure as Zero-1-to-3's data set has its objects: Z up, with a world-to-camera matrix for each picture."""
    folder = tmp_path / "renders/figure"
    folder.mkdir(parents=True)
    for index, angles in enumerate([(10, 20), (190, 5), (100, -10)]):
        view = objects.view(*angles, fov=Optics.fov, distance=1.5 + 0.2 * index)
        Image.fromarray(view.rgba).save(folder / f"{index:03d}.png")
        np.save(folder / f"{index:03d}.npy", np.linalg.inv(view.camera.camera_to_world[[2, 0, 1, 3]])[:3])
    return folder


@pytest.mark.parametrize("optics", [Optics(128), Optics(64, any_lens=True)])
def test_renders_come_with_their_true_cameras(renders, optics):
    album = RenderAlbum(renders, optics)
    assert [camera.azimuth for camera in album.inputs] == pytest.approx([10, 190, 100])
    for photo in map(album.photo, album.inputs):
        assert psnr(on_white(photo.rgba), on_white(objects.renderer().render(photo.camera).rgba)) > 33


@pytest.mark.parametrize("optics", [Optics(64, 20, 3.8), Optics(64, 33.8, 2.25, ring=3), Optics(64, ring=3)])
def test_renders_are_framed_for_a_backbone_with_one_distance(renders, optics):
    album = RenderAlbum(renders, optics)
    for photo in map(album.photo, album.inputs):
        assert (photo.camera.fov, photo.camera.distance) == pytest.approx((optics.fov, optics.distance))
        assert outline_iou(photo.rgba, objects.renderer().render(photo.camera).rgba) > 0.8


def test_a_folder_from_dcpp_render_is_one_object(tmp_path):
    trimesh.creation.box().export(tmp_path / "box.glb")
    views, options = dcpp.ViewOptions(frames=2, size=32), dcpp.RenderOptions(light=False)
    folder = dcpp.render(tmp_path / "box.glb", tmp_path / "box", views=views, options=options)
    assert find_renders(tmp_path) == [folder]


@pytest.mark.parametrize("content", [np.ones((8, 8)), np.full((3, 4), np.nan), np.eye(4)])
def test_a_render_without_a_camera_is_refused(renders, content):
    np.save(renders / "001.npy", content)
    with pytest.raises(dcpp.InputError, match=r"001\.npy is not a camera"):
        RenderAlbum(renders, Optics())


def test_training_on_renders(renders, stages, tmp_path):
    objects.save_posed(renders.with_name("other"), objects.views((0, 90, 180)))
    weights = trained(tmp_path / "run", "stage = 1", start_from=stages[0], renders=renders.parent, steps=2)
    assert json.loads(weights.with_name("log.jsonl").read_text())["held_out"]["lifting"] > 0
    assert part(weights, "lifter")["lifter.facing.conv.weight"].abs().max() > 0  # it starts at zero


def test_a_mimicked_hint_hides_what_no_input_saw():
    def photo(azimuth):
        render = objects.renderer().render(objects.camera(azimuth))
        return Photo(render.rgba, render.camera, render.depth)

    back, random = photo(180), np.random.default_rng(1)
    mark = objects.is_colour(back.rgba, objects.MARK)
    for given, shows in ((0, False), (170, True)):
        picture, confidence = mimicked_hint(back, [photo(given)], random)
        assert (objects.is_colour(picture, objects.MARK, 90)[mark].mean() > 0.5) == shows
        assert (confidence[mark].mean() > 0.5) == shows
