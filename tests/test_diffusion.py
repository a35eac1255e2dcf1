"""The sampler, the framing and the paper's modules, against answers worked out by hand."""

import math

import numpy as np
import objects
import pytest
import torch

from dcpp.backbones.builtin import Builtin
from dcpp.backbones.optics import Optics
from dcpp.diffusion.composition import Composition
from dcpp.diffusion.loading import Setup
from dcpp.diffusion.model import Model
from dcpp.diffusion.pictures import as_rgba, as_tensor, with_background
from dcpp.diffusion.sampler import sample
from dcpp.diffusion.staging import Staging
from dcpp.errors import DcppError
from dcpp.geometry.camera import Camera
from dcpp.geometry.likeness import on_white, outline_iou, psnr
from dcpp.geometry.poses import Poses, angle_weights, pose_with_lens, relative_pose
from dcpp.geometry.reshoot import reshot
from dcpp.geometry.view import Hint
from dcpp.geometry.volume import render_field
from dcpp.injection.attention import ViewAware, WindowCross
from dcpp.injection.base import Hints
from dcpp.injection.blocks import BlockInjection
from dcpp.injection.guidance import blended_inputs, from_hint, held
from dcpp.lifting.triplane import TriplaneLifter
from dcpp.networks.shape import InjectionShape, TriplaneShape, UNetShape

NARROW = UNetShape((16, 16), attention_from=1, patch=4)


def poses(*angles):
    return Poses.of([Optics().camera(*each) for each in angles])


def shaken(module):
    """The module with no weight left at zero."""
    with torch.no_grad():
        for parameter in module.parameters():
            parameter += 0.1 * torch.randn(parameter.shape, generator=torch.manual_seed(parameter.numel()))
    return module


def test_the_pose_is_the_papers():
    pose = relative_pose(poses((350, 10, 1.5)), poses((80, 40, 2.0)))
    torch.testing.assert_close(pose, torch.tensor([[-math.radians(30), 1, 0, 0.5]]), atol=1e-5, rtol=0)


def test_inputs_are_weighed_by_their_angle():
    sources, target = poses((0, 0), (90, 0), (180, 0)), poses((60, 20))
    raw = np.array([1.5, 1 + math.sqrt(3) / 2, 0.5])
    np.testing.assert_allclose(angle_weights(sources, target)[0], raw / raw.sum(), atol=1e-6)
    chosen, weights = blended_inputs(sources, target)
    assert chosen[:, 0].tolist() == [1, 0]
    np.testing.assert_allclose(weights[:, 0], raw[[1, 0]] / raw[:2].sum(), atol=1e-5)


def test_the_sampler_solves_a_gaussian_to_second_order():
    """For data of deviation 1 the denoiser is known, and the path is x(0) = x(sigma) / sqrt(1 + sigma²)."""

    def error(steps):
        sigmas = torch.tensor([*np.geomspace(20, 0.002, steps), 0])
        return abs(float(sample(lambda x, sigma: x / (1 + sigma**2), torch.tensor(401**0.5), sigmas)) - 1)

    assert error(60) < 0.004
    assert error(30) / error(60) > 3.3


def test_guidance_starts_below_the_hints_noise():
    assert from_hint(torch.tensor([80.0, 9, 3, 1, 0]), 5).tolist() == [5, 3, 1, 0]


@pytest.mark.parametrize("fine", [0, 16])
def test_a_fog_hides_as_beer_and_lambert_say(fine):
    def fog(along):
        return torch.full_like(along, 1 + math.log(math.e**2 - 1)), torch.full((*along.shape, 1), 0.25)  # density 2

    values, opacity, _ = render_field(fog, torch.tensor([1.0]), torch.tensor([1.5]), 16, fine)
    assert float(opacity) == pytest.approx(1 - math.exp(-1), abs=1e-5)
    assert float(values) == pytest.approx(0.25 * (1 - math.exp(-1)), abs=1e-5)


@pytest.mark.parametrize("size", [48, 300])
def test_a_turned_and_zoomed_picture_is_the_render_from_that_camera(size):
    view = objects.view(40, 10, size=200)
    pose = view.camera.camera_to_world.copy()
    pose[:3, :3] = Camera.orbit(43, 8, 1, 30, 1).camera_to_world[:3, :3]
    camera = Camera(pose, 2.1 * size, 2.1 * size, size / 2, size / 2, size, size)
    assert psnr(on_white(reshot(view, camera)), on_white(objects.renderer().render(camera).rgba)) > 32


def test_usual_framing_is_kept_and_any_other_is_made_usual():
    low, high, optics = np.full(3, -0.45), np.full(3, 0.5), Optics()
    usual = optics.camera(30, 20)
    kept = Staging.around(low, high, [usual], optics)
    np.testing.assert_allclose(kept.in_world(kept.staged(usual)).world_to_pixel, usual.world_to_pixel, atol=1e-6)

    far = Camera.orbit(30, 20, 900, 40, 500).moved(np.eye(3), np.array([70.0, 0, 0]))
    staging = Staging.around(100 * low + 50, 100 * high + 50, [far], optics)
    camera = staging.in_world(staging.staged(far))
    np.testing.assert_allclose(camera.position, far.position, atol=1e-6)
    ends = 52.5 + np.outer([0, 95 * optics.reach], camera.camera_to_world[:3, 0])
    np.testing.assert_allclose(camera.project(ends)[0], [[128, 128], [256, 128]], atol=1e-3)
    assert staging.told(staging.staged(far)).distance == pytest.approx(1.5)


def test_a_ring_starts_from_the_main_view():
    ring = Optics(ring=21, ring_start=1).targets(Optics().camera(90, 12), [])
    assert [ring[0].azimuth, ring[-1].azimuth, ring[5].elevation] == pytest.approx([90 + 360 / 21, 90, 12])


@pytest.mark.parametrize("channels", [3, 4])
def test_a_picture_survives_the_way_to_a_backbone_and_back(channels):
    picture = objects.view(20).rgba
    (back,) = as_rgba(as_tensor([picture])[:, :channels])
    assert psnr(on_white(back), on_white(picture)) > 50
    assert outline_iou(back, picture) > 0.95


def test_white_that_an_object_encloses_is_a_hole_only_if_it_is_pure():
    picture = torch.ones(1, 3, 40, 40)
    picture[..., 5:35, 5:35] = 0
    picture[..., 8:18, 8:32], picture[..., 22:32, 8:32] = 1, 0.94
    alpha = as_rgba(picture)[0][..., 3]
    assert (alpha[12, 20], alpha[27, 20], alpha[1, 1]) == (0, 255, 0)


def test_white_paint_that_an_input_saw_is_no_hole():
    picture, hint, confidence = torch.ones(1, 3, 40, 40), np.zeros((40, 40, 4), np.uint8), np.zeros((40, 40))
    hint[5:35, 5:35], confidence[:20] = 255, 1
    (made,) = as_rgba(picture, [Hint(hint, confidence, confidence, objects.camera(0))])
    assert made[10, 20].tolist() == [255] * 4 and made[[1, 30], 20, 3].tolist() == [0, 0]


def test_an_overflow_is_an_error_and_not_a_picture():
    with pytest.raises(DcppError, match="not finite"):
        as_rgba(torch.full((1, 3, 4, 4), torch.nan))


def calls_of_the_backbone(azimuths, targets, monkeypatch):
    backbone, calls = Builtin(NARROW), []
    monkeypatch.setattr(backbone, "denoise", lambda noisy, _, main, *rest: calls.append((noisy, main)) or 0 * noisy)
    backbone.views_at_once = 2
    setup = Setup(Model("builtin", backbone), "none", "guidance", steps=1, seed=0)
    composition = Composition.of(objects.views(azimuths, size=32), (np.full(3, -0.5), np.full(3, 0.5)), setup)
    composition.views([objects.camera(azimuth) for azimuth in targets])
    return calls


def test_each_view_has_the_nearest_input_and_a_noise_of_its_own(monkeypatch):
    calls = calls_of_the_backbone((180, 90, 0), (80, 200, 340, 120), monkeypatch)
    assert torch.cat([main.poses.azimuth for _, main in calls]).rad2deg().round().tolist() == [90, 180, 0, 90]
    assert len(torch.cat([noisy[:, 0, 0, 0] for noisy, _ in calls]).unique()) == 4


def test_guidance_holds_a_pixel_as_far_as_it_is_confident():
    hints = Hints(torch.ones(1, 1, 1, 3), torch.tensor([0, 0.25, 1]).view(1, 1, 1, 3))
    assert held(torch.full((1, 1, 1, 3), 5.0), hints).flatten().tolist() == [5, 4, 1]


@pytest.mark.parametrize("aware", [True, False])
@torch.no_grad()
def test_the_planes_depend_on_the_target_unless_that_is_switched_off(aware):
    lifter, features = shaken(TriplaneLifter(TriplaneShape(NARROW, 4, 8, 8, 0, aware), 4)), []
    lifter.unet.register_forward_hook(lambda *heard: features.append(heard[2]))
    lifter(torch.randn(1, 4, 16, 16), poses((0, 10)), poses((50, 20), (300, 0)), 4)
    assert torch.allclose(*features[0], atol=1e-5) != aware


def test_the_background_is_as_sure_as_the_outline_beside_it():
    alpha, confidence = np.zeros((100, 100)), np.zeros((100, 100), np.float32)
    alpha[30:70, 30:70], confidence[30:70, 30:50] = 255, 1
    assert with_background(confidence, alpha)[50, [29, 60, 71, 90]].tolist() == [1, 0, 0.25, 1]


@pytest.mark.parametrize("shape", [InjectionShape(16, 16), InjectionShape(16, 16, 4, window=3, view_aware=True)])
def test_an_injection_starts_as_the_identity_and_leaves_no_trace(shape):
    backbone, targets = shaken(Builtin(NARROW)), poses((30, 0), (200, 10))
    main = backbone.embed(torch.rand(2, 4, 64, 64), poses((0, 0), (180, 0)))
    noisy, hints = torch.randn(2, 4, 64, 64), Hints.from_planes(torch.randn(2, 4, 64, 64))
    injection, pose = BlockInjection(shape, backbone), pose_with_lens(main.poses, targets)

    def denoised():
        return backbone.denoise(noisy, torch.ones(2), main, targets)

    alone = denoised()
    with injection.attached(backbone, hints, pose):
        assert torch.equal(denoised(), alone)
    with shaken(injection).attached(backbone, hints, pose):
        assert (denoised() - alone).abs().mean() > 1e-3
    assert torch.equal(denoised(), alone)


@pytest.mark.parametrize(("shifted", "heard"), [(False, range(4, 8)), (True, range(2, 6))])
def test_a_pixel_hears_the_hint_from_its_own_window_only(shifted, heard):
    module = shaken(WindowCross(8, InjectionShape(32, 16, window=4), 6, shifted))
    hint = torch.randn(2, 16, 9, 9, requires_grad=True)
    module(torch.randn(2, 8, 9, 9), hint, torch.randn(2, 6))[1, :, 5, 4].sum().backward()
    assert hint.grad.abs().sum(dim=1).nonzero().tolist() == [[1, row, column] for row in heard for column in heard]


def test_a_view_hears_the_same_row_of_its_own_ring():
    hints = torch.randn(6, 16, 4, 4, requires_grad=True)
    shaken(ViewAware(16, 6))(hints, torch.randn(6, 6), ring=3)[4, :, 1, 2].sum().backward()
    assert hints.grad.abs().sum(dim=(1, 3)).nonzero().tolist() == [[3, 1], [4, 1], [5, 1]]


@torch.no_grad()
def test_tri_planes_depend_on_relative_poses_and_not_on_the_inputs_order():
    lifter = shaken(TriplaneLifter(TriplaneShape(NARROW, 4, 8, 8, 4), 4))
    latents = torch.randn(2, 4, 16, 16)
    hint = lifter(latents, poses((0, 10), (120, 10)), poses((50, 20)), 12)
    assert hint.shape == (1, 4, 12, 12)
    turned = lifter(latents.flip(0), poses((210, 10), (90, 10)), poses((140, 20)), 12)  # the cube turns into itself
    torch.testing.assert_close(turned, hint, atol=2e-3, rtol=0)
    assert (lifter(latents.flip(0), poses((0, 10), (120, 10)), poses((50, 20)), 12) - hint).abs().max() > 0.02
