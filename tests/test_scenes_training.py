"""Composed scenes, the three parts of MOVIS, and the evaluation."""

import json
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import rooms
import torch
import trimesh
from scipy import stats
from scipy.optimize import linprog
from scipy.spatial import ConvexHull

import dcpp
from dcpp.data.scenes import compose
from dcpp.evaluation.matching import Features, consistency, matches
from dcpp.evaluation.scene_scoring import object_ious
from dcpp.networks.shape import UNetShape
from dcpp.scenes.recipe import ScenesRecipe
from dcpp.training.recipe import Recipe, find_recipe, read_recipe
from dcpp.training.scene_lessons import random_timestep
from dcpp.training.scenes import ScenesCourse


def course(**switches):
    torch.manual_seed(0)
    recipe = Recipe("scenes", batch=2, scenes=ScenesRecipe(unet=UNetShape((16, 16)), **switches))
    made = ScenesCourse(recipe, dcpp.TrainOptions())
    torch.nn.init.normal_(made.model.network.head.conv.weight, std=0.1)
    return made


@pytest.fixture(scope="module")
def lesson():
    return course().lessons(1)[0]


@pytest.mark.parametrize("seed", range(6))
def test_pieces_stand_apart_on_one_floor(seed):
    parts = compose(np.random.default_rng(seed)).parts
    count = max(part.instance for part in parts)
    pieces = [np.concatenate([p.vertices for p in parts if p.instance == each + 1]) for each in range(count)]
    assert 3 <= count <= 6 and np.ptp(np.concatenate(pieces), axis=0).max() == pytest.approx(1)
    assert np.ptp([piece[:, 1].min() for piece in pieces]) < 1e-6
    for pair in combinations([ConvexHull(piece[:, ::2]).equations for piece in pieces], 2):
        sides = np.concatenate(pair)
        assert not linprog([0, 0], sides[:, :2], -sides[:, 2], bounds=(None, None)).success  # no point is in both


@pytest.mark.parametrize(("progress", "mean"), [(0, 1000), (0.4, 1000), (0.5, 750), (0.6, 500), (1, 500)])
def test_timesteps_follow_the_papers_truncated_normal(progress, mean):
    random = np.random.default_rng(0)
    drawn = [random_timestep(random, progress, True) for _ in range(1500)]
    assert stats.kstest(drawn, stats.truncnorm(-mean / 200, (1000 - mean) / 200, mean, 200).cdf).statistic < 0.05


def test_without_the_schedule_timesteps_are_uniform():
    random = np.random.default_rng(0)
    drawn = [random_timestep(random, 0, False) for _ in range(1500)]
    assert stats.kstest(drawn, stats.uniform(0, 1000).cdf).statistic < 0.05


@pytest.mark.parametrize("on", [True, False])
def test_the_structure_switch_decides_whether_depth_and_instances_count(lesson, on):
    made, prompt = course(structure=on), lesson.prompt
    for changed in (replace(prompt, depths=1.2 * prompt.depths), replace(prompt, instances=prompt.instances.flip(1))):
        assert bool(made(replace(lesson, prompt=changed))["diffusion"] != made(lesson)["diffusion"]) == on


@pytest.mark.parametrize(("on", "weight"), [(True, 0.1), (False, 0)])
def test_the_mask_task_adds_a_tenth_of_its_error(lesson, on, weight):
    figures = {name: value.item() for name, value in course(mask_task=on)(lesson).items()}
    assert figures["mask"] > 0.01
    assert figures["loss"] == pytest.approx(figures["diffusion"] + weight * figures["mask"], rel=1e-5)


def test_a_lesson_depends_only_on_its_step():
    first, second = (course(sketches=1.0).lessons(1) for _ in range(2))
    first[0]
    a, b = first[3], second[3]
    assert torch.equal(a.prompt.sketches, b.prompt.sketches) and torch.equal(a.noise, b.noise)
    both = (a.prompt.sketch_instances > 0) & (a.instances > 0)
    assert (a.prompt.sketch_instances == a.instances)[both].float().mean() > 0.7


def test_a_mask_decodes_to_the_instances_that_it_was_made_of():
    model, instances = course().model, torch.arange(32).view(2, 4, 4) % torch.tensor([13, 3]).view(2, 1, 1)
    counts = torch.tensor([12, 2])
    latents, masks = model.encode(torch.zeros(2, 4, 4, 4), instances, counts)
    assert torch.equal(model.decode(latents, 0.3 * masks, counts)[1] * (instances > 0), instances)


def test_trained_weights_serve_dcpp_scene(cli, tmp_path):
    (tmp_path / "tiny.toml").write_text(
        'objective = "scenes"\nsteps = 2\nbatch = 2\nvalidation_objects = 1\n[scenes.unet]\nwidths = [16, 16]\n'
    )
    assert cli("train", "tiny.toml", "-o", "run")[0] == 0
    files = rooms.arguments(rooms.save(tmp_path, rooms.shot(0, 64)))
    assert (
        cli("scene", *files, "--checkpoint", "run/scene.safetensors", "--frames", 1, "--size", 32, "-o", "out")[0] == 0
    )
    assert json.loads((tmp_path / "out/run.json").read_text())["reprojection"] is False  # it was not trained with any


def test_the_built_in_recipes_have_all_three_parts():
    for name in ("scene-0", "scene"):
        settings = read_recipe(find_recipe(Path(name))).scenes
        assert settings.structure and settings.mask_task and settings.schedule


def test_hit_rate_and_dist_by_hand():
    true = np.array([[(0, 0), (50, 50)], [(2, 0), (50, 53)], [(100, 0), (0, 0)], [(200, 0), (9, 9)]], float)
    made = np.array([[(1, 0), (54, 53)], [(105, 0), (30, 0)]], float)
    assert consistency(true, made) == pytest.approx({"hit_rate": 1 / 4, "dist": (5 + 4 + 30) / 3})
    assert consistency(true, made[:0]) == {"hit_rate": 0} and consistency(true[:0], made) == {}


def test_the_matcher_finds_a_shift():
    texture = np.kron(np.random.default_rng(0).random((14, 14, 3)), np.ones((6, 6, 1)))
    found = matches(Features.of(texture[:64, :64]), Features.of(texture[8:72, 4:68]))
    assert len(found) > 5 and np.median(found[:, 0] - found[:, 1], axis=0).tolist() == [8, 4]
    assert not len(Features.of(np.ones((32, 32, 3))).places)


def test_objects_count_only_if_both_views_show_them():
    true = np.repeat([1, 2, 3, 0], 100)
    assert object_ious(np.repeat([1, 1, 3, 0], 100), true, np.repeat([1, 2, 0, 0], 100)) == [0.5, 0]


def test_eval_scores_scenes_from_a_folder(cli, tmp_path):
    for name, mesh in {"crate": trimesh.creation.box((1, 0.7, 0.8)), "ball": trimesh.creation.icosphere(2)}.items():
        mesh.export(tmp_path / f"{name}.glb")
    status, table, _ = cli("eval", "--dataset", "scenes", "--root", ".", "--limit", 1, "--no-lpips", "--json", "s.json")
    results = {
        (each["cameras"], each["lifter"]): each for each in json.loads((tmp_path / "s.json").read_text())["results"]
    }
    assert status == 0 and "SIFT" in table and "Hits" in table and "2 meshes" in table
    with_pixels, alone = (results["45° turn", lifter]["mean"] for lifter in ("depth", "none"))
    assert with_pixels["iou"] > max(0.7, alone["iou"]) and with_pixels["psnr"] > alone["psnr"]
    assert results["paper's range", "depth"]["objects"]["scene 0"]["lpips"] is None
    assert cli("eval", "--backbone", "movis")[0] == 2
