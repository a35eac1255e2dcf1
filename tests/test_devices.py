"""A GPU gives the CPU's results. Each comparison runs on a stand-in, and on a real GPU where there is one."""

import json
import shutil
from contextlib import nullcontext
from dataclasses import replace

import narrow
import numpy as np
import objects
import pytest
import rooms
import standin
import torch
import trimesh
from imageio.v3 import imread
from PIL import Image, ImageDraw
from test_diffusion import NARROW, shaken

import dcpp
from dcpp.backbones.builtin import Builtin
from dcpp.devices import chosen_device
from dcpp.diffusion.composition import Composition
from dcpp.diffusion.loading import set_up
from dcpp.diffusion.model import Model, save_model
from dcpp.geometry.likeness import on_white, psnr
from dcpp.geometry.placement import add_at
from dcpp.injection.blocks import BlockInjection
from dcpp.lifting.triplane import TriplaneLifter
from dcpp.networks.shape import InjectionShape, TriplaneShape
from dcpp.scenes.builtin import BuiltinScenes
from dcpp.scenes.weights import save_scene_model

REAL = pytest.param(
    "real", marks=[pytest.mark.cuda, pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")]
)
BOX = np.full(3, -0.5), np.full(3, 0.5)
SMALL = dcpp.MeshOptions(faces=500, texture_size=64)
GEOMETRY = {"reconstruct", "render_hint", "Painter.__init__", "textured_mesh"}
LOOP_BODIES = {"sample", "lift.<locals>.votes", "Grid.at", "Painter.paint", "Grid.splat", "blur"}
LOOP_BODIES |= {f"{term}Term.__call__" for term in ("Mask", "Hull", "Colour", "Eikonal")}


@pytest.fixture(autouse=True)
def short_video(monkeypatch):
    monkeypatch.setattr("dcpp.targets.VIDEO_FRAMES", [2])


@pytest.fixture(params=["stand-in", REAL])
def on_cuda(request):
    """Calls a function where PyTorch finds a CUDA device. A stand-in also checks how it was used."""

    def call(function, *arguments):
        with standin.gpu("cuda") if request.param == "stand-in" else nullcontext() as gpu:
            result = function(*arguments)
        if gpu:
            assert gpu.used.total() > 100
            assert not gpu.halved & GEOMETRY
            assert not [at for at in gpu.waits if LOOP_BODIES & set(at) and "Sight.of" not in at]
        return result

    return call


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """With a narrow built-in backbone that has every part, and no weight at zero."""
    torch.manual_seed(0)
    backbone, path = Builtin(NARROW), tmp_path_factory.mktemp("narrow") / "builtin.safetensors"
    lifter = TriplaneLifter(TriplaneShape(NARROW, 4, 8, 4, 2), backbone.channels)
    injection = BlockInjection(InjectionShape(16, 16, 4), backbone)
    save_model(shaken(Model("builtin", backbone, lifter, injection, ("depth", "triplane"))), path, 0)
    return dcpp.ModelOptions(checkpoint=path, detail=0.25)


def generate(folder, model):
    pictures = objects.save_pictures(folder, objects.views((0, 90), 15, size=64))
    posing, views = dcpp.Posing([0, 90], [15], objects.FOV, objects.DISTANCE), dcpp.ViewOptions(frames=3, size=64)
    return dcpp.generate(pictures, folder / "result", posing=posing, views=views, mesh=SMALL, model=model).folder


@pytest.fixture(scope="module")
def on_cpu(tmp_path_factory, model):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("dcpp.targets.VIDEO_FRAMES", [2])
        return generate(tmp_path_factory.mktemp("cpu"), replace(model, device="cpu"))


def assert_alike(pictures, others):
    assert min(psnr(on_white(one), on_white(other)) for one, other in zip(pictures, others, strict=True)) > 35


def assert_same_result(folder, other):
    assert_alike(*([imread(path) for path in sorted(each.glob("views/*"))] for each in (folder, other)))
    if (folder / "mesh.glb").exists():
        first, second = (trimesh.load(each / "mesh.glb", force="mesh") for each in (folder, other))
        assert first.volume == pytest.approx(second.volume, rel=0.02)
        colours = [np.asarray(each.visual.material.baseColorTexture).mean(axis=(0, 1)) for each in (first, second)]
        np.testing.assert_allclose(*colours, atol=15)


def test_the_stand_in_keeps_a_gpus_rules():
    with standin.gpu("cuda") as gpu:
        there, here = torch.nn.Linear(2, 2).requires_grad_(False).to("cuda").weight[0] * 2, torch.ones(2)
        assert (there.device.type, there.cpu().device.type) == ("cuda", "cpu")
        for wrong in (there.numpy, lambda: there + here, lambda: here[there > 0], lambda: there * np.ones(2)):
            with pytest.raises((RuntimeError, TypeError), match="cuda"):
                wrong()
        gpu.waits.clear()
        float(there[0]), there[there > 0], there.new_tensor([1]), there + 1
        assert gpu.waits.total() == 3
        with torch.autocast("cuda", torch.float16):
            assert (there[None] @ there[:, None]).dtype == torch.float16


def test_auto_takes_cuda_then_mps_then_the_cpu(monkeypatch):
    for kind, chosen in (("cuda", ["cuda", "cuda"]), ("mps", ["cpu", "mps"]), ("xpu", ["cpu", "cpu"])):
        with standin.gpu(kind):
            assert [chosen_device("auto"), chosen_device("auto", suits_mps=True)] == chosen
            assert chosen_device("cpu", suits_mps=True) == "cpu"
            for absent in {"cuda", "cuda:1", "mps"} - {kind}:
                with pytest.raises(dcpp.InputError, match=absent):
                    chosen_device(absent)


def test_auto_passes_over_a_gpu_that_cannot_compute(monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available for execution on the device")

    with standin.gpu("cuda"):
        monkeypatch.setattr(torch, "ones", fail)
        assert chosen_device("auto") == "cpu"


def test_sums_on_a_gpu_are_the_cpus():
    index, amounts = torch.tensor([2, 0, 2]), torch.tensor([[1.0, 2, 4], [8, 16, 32]])
    with standin.gpu("cuda"):
        totals = add_at(torch.ones(2, 3, device="cuda"), 1, index.to("cuda"), amounts.to("cuda"))
        assert totals.tolist() == [[3, 1, 6], [17, 1, 41]]


def test_generate(on_cuda, on_cpu, model, tmp_path):
    folder = on_cuda(generate, tmp_path, model)
    assert_same_result(folder, on_cpu)
    models = json.loads((folder / "run.json").read_text())["models"]
    assert [each["device"] for each in models.values()] == ["cuda", "cuda"]


def test_mesh(on_cuda, on_cpu, tmp_path):
    folder = shutil.copytree(on_cpu, tmp_path / "copy")
    assert_same_result(on_cuda(dcpp.mesh, folder, SMALL).folder, on_cpu)


@pytest.mark.slow
@pytest.mark.parametrize("change", ["paint", "add", "cut", "draw"])
def test_edit(on_cuda, on_cpu, model, tmp_path, change):
    picture = Image.open(on_cpu / "views/000.png")
    box = {"paint": (24, 32, 32, 40), "add": (4, 30, 20, 36), "cut": (40, 20, 63, 44), "draw": (0, 0, 0, 0)}[change]
    ImageDraw.Draw(picture).rectangle(box, (0, 0, 0, 0) if change in ("cut", "draw") else (255, 0, 200, 255))
    (Image.fromarray(objects.view(240, 15, 80, 25).rgba) if change == "draw" else picture).save(tmp_path / "new.png")
    options = dcpp.EditOptions(240 if change == "draw" else 0, image=tmp_path / "new.png")

    def edit(device):
        return dcpp.edit(on_cpu, options, tmp_path / device, model=replace(model, device=device)).folder

    assert_same_result(on_cuda(edit, "auto"), edit("cpu"))


def scene(folder, model):
    picture, *maps = rooms.save(folder, rooms.shot(0, 64))
    options, views = dcpp.SceneOptions(*maps, **rooms.EXACT), dcpp.ViewOptions(frames=2, size=64)
    return dcpp.scene(picture, folder / model.device, options=options, views=views, model=model).folder


def test_scene(on_cuda, tmp_path):
    torch.manual_seed(0)
    backbone = shaken(BuiltinScenes(NARROW))
    backbone.sketched = True
    save_scene_model(backbone, tmp_path / "scene.safetensors", 0)
    model = dcpp.ModelOptions(checkpoint=tmp_path / "scene.safetensors", steps=2)
    assert_same_result(on_cuda(scene, tmp_path, model), scene(tmp_path, replace(model, device="cpu")))


def new_views(model):
    composition = Composition.of(objects.views((0, 180), size=64), BOX, set_up(model))
    return [view.rgba for view in composition.views([objects.camera(60, 20)])]


@pytest.mark.parametrize("conditioning", ["injection", "guidance"])
def test_tri_planes(on_cuda, model, conditioning):
    model = replace(model, lifter="triplane", conditioning=conditioning, steps=3)
    assert_alike(on_cuda(new_views, model), new_views(replace(model, device="cpu")))


@pytest.fixture
def published(tmp_path_factory, monkeypatch):
    """The options for a narrow checkpoint, which makes pictures of 64 px."""
    from dcpp.backbones.movis import Movis
    from dcpp.diffusion.published import Sv3d, SyncDreamer, Zero123
    from dcpp.scenes.options import SceneModelOptions

    for kind in (Zero123, SyncDreamer, Sv3d):
        monkeypatch.setattr(kind, "optics", replace(kind.optics, size=64))
    monkeypatch.setattr(Movis, "size", 64)
    monkeypatch.setattr(Movis, "latent_size", 8)

    def options(folder):
        name, record = folder.removeprefix("dc_").replace("_", "-"), dcpp.ModelOptions
        record = SceneModelOptions if name == "movis" else record
        return record(name, checkpoint=narrow.checkpoint(folder, tmp_path_factory), steps=1)

    return options


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["dc_zero123", "dc_syncdreamer", "sv3d_p"])
def test_published_backbones(on_cuda, published, folder):
    model = published(folder)
    assert_alike(on_cuda(new_views, model), new_views(replace(model, device="cpu")))


@pytest.mark.slow
def test_movis(on_cuda, published, tmp_path):
    model = published("movis")
    assert_same_result(on_cuda(scene, tmp_path, model), scene(tmp_path, replace(model, device="cpu")))


def test_on_mps_dcpps_own_models_and_geometry_stay_on_the_cpu(on_cpu, model, tmp_path):
    with standin.gpu("mps") as gpu:
        assert chosen_device("auto", suits_mps=True) == "mps"
        gpu.used.clear()
        folder = generate(tmp_path, model)
    assert not gpu.used
    assert (folder / "mesh.glb").read_bytes() == (on_cpu / "mesh.glb").read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize("folder", ["zero123", "movis"])
def test_mps_gets_published_networks_without_volumes(published, tmp_path, folder):
    model, run = published(folder), scene if folder == "movis" else generate
    with standin.gpu("mps") as gpu:
        result = run(tmp_path, model)
    assert gpu.used["conv2d"] > 100
    assert not [name for name in gpu.used if "3d" in name or "linalg" in name or name == "grid_sample"]
    assert result.joinpath("views/000.png").is_file()
