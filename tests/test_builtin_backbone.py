"""The shipped backbone with each lifter, against true renders of an object that it never saw."""

import json
import shutil
from dataclasses import replace

import imageio.v3 as iio
import numpy as np
import objects
import pytest

import dcpp
from dcpp.data.model import load_model
from dcpp.data.render import MeshRenderer
from dcpp.diffusion.composition import Composition
from dcpp.diffusion.loading import set_up
from dcpp.geometry.likeness import on_white, outline_iou, psnr
from dcpp.geometry.reshoot import reshot

BOX = np.full(3, -0.5), np.full(3, 0.5)
TARGETS = (45, 135, 225, 315)


def composed(azimuths, **options):
    return Composition.of(objects.views(azimuths, 20, size=96), BOX, set_up(dcpp.ModelOptions(**options)))


def score(azimuths, **options):
    truths = objects.views(TARGETS, 20, size=96)
    made = composed(azimuths, **options).views([truth.camera for truth in truths])
    pairs = zip(made, truths, strict=True)
    return np.mean([psnr(on_white(reshot(view, truth.camera)), on_white(truth.rgba)) for view, truth in pairs])


@pytest.mark.parametrize("conditioning", ["injection", "guidance"])
def test_the_other_views_help_the_backbone(conditioning):
    four = (0, 90, 180, 270)
    assert score(four, lifter="triplane", conditioning=conditioning) > score(four, lifter="none") + 1


def test_more_inputs_score_higher():
    one, two, four = (score(azimuths, lifter="triplane") for azimuths in [(0,), (0, 180), (0, 90, 180, 270)])
    assert one < two < four


def test_a_single_input_is_given_a_back_view():
    front, back = composed((0,), lifter="triplane").sources.poses.position
    np.testing.assert_allclose(back, front * front.new_tensor([-1, 1, -1]), atol=1e-4)


@pytest.mark.parametrize("lifter", ["triplane", "none"])
def test_the_papers_method_pastes_no_input_pixel(lifter, tmp_path, quick):
    """A chequer of single pixels is beyond a backbone of 64 px, even from the input's own camera."""
    views = objects.views((0, 180), 20, size=192)
    chequer = np.indices((192, 192)).sum(axis=0) % 2 == 0
    views[0].rgba[chequer, :3] = 0
    result = dcpp.generate(
        objects.save_pictures(tmp_path, views),
        tmp_path / "out",
        posing=dcpp.Posing([0, 180], [20], objects.FOV, objects.DISTANCE),
        views=dcpp.ViewOptions(target_azimuths=[0], size=192),
        mesh=None,
        model=replace(quick, lifter=lifter),
    )
    made, inside = iio.imread(result.views[0]), views[0].rgba[..., 3] == 255
    assert outline_iou(made, views[0].rgba) > 0.6
    assert abs(made[inside & chequer, :3].mean() - made[inside & ~chequer, :3].mean()) < 2
    assert json.loads((result.folder / "run.json").read_text())["models"]["lifter"]["name"] == lifter


def test_invented_colours_survive_a_second_export(generated, tmp_path):
    folder = shutil.copytree(generated.folder, tmp_path / "again")
    dcpp.mesh(folder, dcpp.MeshOptions(faces=2000, texture_size=256))
    before, after = (
        MeshRenderer(load_model(each / "mesh.glb")).render(objects.camera(90, -50, size=96)).rgba
        for each in (generated.folder, folder)
    )
    assert psnr(on_white(before), on_white(after)) > 35
