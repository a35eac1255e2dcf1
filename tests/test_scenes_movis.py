"""MOVIS against its authors' code, on the narrow network of tests/parity."""

import json

import narrow
import numpy as np
import pytest
import rooms
import torch
from imageio.v3 import imread

import dcpp
from dcpp.backbones.checkpoint import Checkpoint
from dcpp.backbones.movis import Movis, depth_picture, load_movis, mask_picture, relative_matrix
from dcpp.backbones.scene import Prompt
from dcpp.scenes.weights import load_scene_model

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return narrow.checkpoint("movis", tmp_path_factory)


@pytest.fixture(scope="module")
def model(checkpoint):
    return load_movis(checkpoint)


@pytest.fixture(scope="module")
def stored():
    return narrow.vectors("movis")


@pytest.fixture(scope="module")
def prompt(stored):
    """Of the case's target, and of its other one."""
    case = narrow.case("movis")
    depth, ids = (torch.kron(stored[name].float(), torch.ones(4, 4)) for name in ("in.depth", "in.instance_ids"))
    maps = depth * (depth <= 1000), (ids - ids.min()).long()
    inputs = (each.expand(2, *each.shape) for each in (narrow.pictures(stored["in.image"])[0], *maps))
    poses = narrow.poses(case["source"], case["source"]), narrow.poses(case["target"], case["target_alt"])
    return Prompt(*inputs, *poses, torch.zeros(0), torch.zeros(0))


@pytest.fixture(scope="module")
def conditions(model, prompt):
    return model.embed(prompt)


@pytest.mark.parity
def test_movis_conditions(model, stored, prompt, conditions):
    latents, context = (each[0] for each in conditions)
    ours = {
        "depth_normalised.s4": depth_picture(prompt.depths)[0, ::4, ::4],
        "mask_normalised.s4": mask_picture(prompt.instances, prompt.counts)[0, ::4, ::4],
        "pose": relative_matrix(prompt.sources, prompt.targets)[0],
        "dino_tokens.t4": model.dino(prompt.pictures[:1])[0, ::4],
        "context.t4": context[::4],
        **dict(zip(("cond_latent", "mask_latent", "depth_latent"), latents.chunk(3), strict=True)),
    }
    for name, value in ours.items():
        narrow.assert_matches(value, stored[f"out.{name}"])


@pytest.mark.parity
def test_movis_predictions(model, stored, conditions):
    three = [torch.cat([each, torch.zeros_like(each[:1])]) for each in conditions]
    noise, mask = model.predict(stored["in.x_t"].expand(3, -1, -1, -1), torch.full((3,), 601.0), three)
    for row, suffix in enumerate(("", "_alt", "_uncond")):
        narrow.assert_matches(noise[row], stored[f"out.eps{suffix}"])
        narrow.assert_matches(mask[row], stored[f"out.mask{suffix}"])


@pytest.mark.parity
def test_movis_sample(model, stored, conditions):
    both, masks = [torch.cat([torch.zeros_like(each[:1]), each[:1]]) for each in conditions], []

    def guided(x, timesteps):
        noise, mask = model.predict(x.expand(2, -1, -1, -1), timesteps.expand(2), both)
        masks.append(mask[:1].lerp(mask[1:], model.guidance))
        return noise[:1].lerp(noise[1:], model.guidance)

    narrow.assert_matches(narrow.ddim(guided, stored["in.x_t"], stored["in.step_noise"]), stored["out.sample"])
    narrow.assert_matches(masks[-1], stored["out.sample_mask"])


@pytest.mark.parity
def test_movis_clean_estimate_follows_from_the_reference_noise(model, stored, conditions):
    kept, sigma = float(narrow.ALPHAS_CUMPROD[601]), model.sigma_at(torch.tensor([601]))
    clean, _ = model.denoise(stored["in.x_t"] / kept**0.5, sigma, [each[:1] for each in conditions])
    narrow.assert_matches(clean, (stored["in.x_t"] - (1 - kept) ** 0.5 * stored["out.eps"]) / kept**0.5)


@pytest.mark.parity
def test_movis_at_full_size_takes_exactly_the_listed_tensors():
    file = Checkpoint(narrow.full_size("movis"), "last.ckpt", "MOVIS")
    Movis(file)
    weights = {name for name, row in narrow.listed("movis").items() if row["kind"] == "weight"}
    assert file.taken == {name for name in weights if not name.startswith("model.diffusion_model.")}


def test_movis_makes_a_scene_folder(cli, checkpoint, tmp_path):
    files = rooms.arguments(rooms.save(tmp_path, rooms.shot(0, 96)))
    options = ["--backbone", "movis", "--checkpoint", checkpoint, "--steps", 2, "--target-azimuths", 30, "--size", 80]
    assert cli("scene", *files, *options, "-o", "out")[0] == 0
    view, instances = (imread(tmp_path / "out" / kind / "000.png") for kind in ("views", "instances"))
    assert view.shape == (80, 80, 4) and np.array_equal(instances > 0, view[..., 3] > 127) and instances.max() <= 3
    assert json.loads((tmp_path / "out/run.json").read_text())["reprojection"] is False


def test_movis_trains_and_its_weights_load(checkpoint, model, tmp_path):
    recipe = tmp_path / "movis.toml"
    recipe.write_text(
        'objective = "scenes"\nsteps = 1\nbatch = 1\noptimiser = "adamw"\nvalidation_objects = 1\nwarmup_steps = 0\n'
        'learning_rate = 1e-2\nbfloat16 = false\n[scenes]\nbackbone = "movis"\n'
    )
    weights = dcpp.train(recipe, tmp_path / "run", options=dcpp.TrainOptions(backbone_weights=checkpoint))
    trained = load_scene_model("movis", weights, checkpoint)
    change = (trained.unet.out[2].weight - model.unet.out[2].weight).abs().mean(dim=(1, 2, 3))
    assert (change > 2e-3).all()  # the mask's four channels too
