import math
from importlib import resources

import numpy as np
import objects
import pytest
import safetensors.torch
import torch
import trimesh
from torch import nn

from dcpp.errors import DcppError
from dcpp.evaluation import lpips
from dcpp.evaluation.shapes import mesh_scores, volume_iou
from dcpp.geometry.likeness import on_white, outline_iou, psnr, ssim

VGG16 = (64, 64, "pool", 128, 128, "pool", 256, 256, 256, "pool", 512, 512, 512, "pool", 512, 512, 512)


def test_pictures_are_composited_on_white():
    rgba = np.array([[[0, 102, 255, 51], [9, 9, 9, 0], [0, 51, 255, 255]]], np.uint8)
    np.testing.assert_allclose(on_white(rgba)[0], [[0.8, 0.88, 1], [1, 1, 1], [0, 0.2, 1]], atol=1e-6)


def test_psnr_by_hand():
    grey = np.full((4, 4, 3), 0.5)
    spotted = grey.copy()
    spotted[0] += 0.2  # a quarter of the pixels: the mean squared error is 0.01
    assert psnr(grey, spotted) == pytest.approx(20)
    assert psnr(grey, grey) == 100


def test_ssim_is_the_mean_over_plain_windows():
    random = np.random.default_rng(0)
    a = random.random((10, 11, 3))
    b = (0.7 * a + 0.2 * random.random(a.shape)).clip(0, 1)
    windows = []
    for row, column, channel in np.ndindex(4, 5, 3):
        x, y = (picture[row : row + 7, column : column + 7, channel].ravel() for picture in (a, b))
        (xx, xy), (_, yy) = np.cov(x, y)
        brightness = (2 * x.mean() * y.mean() + 0.01**2) / (x.mean() ** 2 + y.mean() ** 2 + 0.01**2)
        windows.append(brightness * (2 * xy + 0.03**2) / (xx + yy + 0.03**2))
    assert ssim(a, b) == pytest.approx(np.mean(windows))


def test_outline_iou_by_hand():
    a, b = np.zeros((2, 4, 4, 4), np.uint8)
    a[:2, :, 3], b[1:3, :, 3], b[3, :, 3] = 255, 200, 100
    assert outline_iou(a, b) == pytest.approx(1 / 3)


def test_concentric_spheres():
    small, large = (trimesh.creation.icosphere(4, radius) for radius in (0.3, 0.35))
    scores = mesh_scores(small, large)
    assert scores["chamfer"] == pytest.approx(0.05, abs=3e-4)
    assert scores["iou"] == pytest.approx((0.3 / 0.35) ** 3, abs=0.005)
    assert scores["fscore"] == 0


def test_chamfer_and_fscore_count_both_directions():
    ball = trimesh.creation.icosphere(3, 0.05)
    pair = ball + ball.copy().apply_translation((1, 0, 0))
    scores = mesh_scores(pair, ball)
    # half of the pair's points lie 0.95 from the ball; precision is 1/2 and recall is 1
    assert scores["chamfer"] == pytest.approx(0.95 / 4, abs=0.005)
    assert scores["fscore"] == pytest.approx(2 / 3, abs=0.01)


def test_volume_iou_matches_exact_booleans():
    ring, figure = trimesh.creation.torus(0.3, 0.12), objects.figure_mesh()
    shared = trimesh.boolean.intersection([ring, figure]).volume
    assert volume_iou(ring, figure) == pytest.approx(shared / (ring.volume + figure.volume - shared), abs=0.005)


def test_volume_iou_forgives_holes_overlaps_and_inward_faces():
    figure = objects.figure_mesh()
    loose = trimesh.util.concatenate([trimesh.Trimesh(part.vertices, part.faces) for part in objects.figure()])
    loose.update_faces(loose.triangles_center[:, 1] > -0.49)
    loose.invert()
    assert not loose.is_watertight
    assert volume_iou(loose, figure) > 0.99


def plain_vgg():
    layers, channels = [], 3
    for item in VGG16:
        if item == "pool":
            layers.append(nn.MaxPool2d(2))
        else:
            layers += [nn.Conv2d(channels, item, 3, padding=1), nn.ReLU()]
            channels = item
    return nn.ModuleDict({"features": nn.Sequential(*layers)}).requires_grad_(False)


def plain_lpips(vgg, a, b):
    """As the authors state it, with their constants for pictures in [-1, 1]."""
    heads = safetensors.torch.load((resources.files("dcpp.evaluation") / "lpips_heads.safetensors").read_bytes())
    shift, scale = torch.tensor([-0.030, -0.088, -0.188]), torch.tensor([0.458, 0.448, 0.450])
    values = ((torch.tensor(np.stack([a, b])).float() * 2 - 1 - shift) / scale).permute(0, 3, 1, 2).contiguous()
    terms = []
    for index, layer in enumerate(vgg["features"]):
        values = layer(values)
        if index in (3, 8, 15, 22, 29):
            unit = values / (values.square().sum(1, keepdim=True).sqrt() + 1e-10)
            terms.append(
                nn.functional.conv2d((unit[:1] - unit[1:]) ** 2, heads[f"lin{len(terms)}.model.1.weight"]).mean()
            )
    return float(sum(terms))


def both_ways(trunk, vgg, size):
    a, b = (on_white(view.rgba) for view in objects.views((0, 30), size=size))
    metric = lpips.Lpips(trunk)
    assert metric.distance(metric.features(a), metric.features(a)) == 0
    return metric.distance(metric.features(a), metric.features(b)), plain_lpips(vgg, a, b)


def test_lpips_matches_the_plain_version_on_a_random_trunk():
    torch.manual_seed(0)
    vgg = plain_vgg()
    for weight in (parameter for parameter in vgg.parameters() if parameter.ndim == 4):
        weight *= math.sqrt(6)  # keeps the signal's size from layer to layer
    ours, plain = both_ways(vgg.state_dict(), vgg, 32)
    assert ours > 0.001
    assert ours == pytest.approx(plain, rel=1e-4)


@pytest.mark.slow
def test_lpips_matches_the_plain_version_on_the_real_trunk():
    trunk, vgg = lpips.fetch_trunk(), plain_vgg()
    vgg.load_state_dict(trunk)
    ours, plain = both_ways(trunk, vgg, 128)
    assert 0.02 < ours < 0.3
    assert ours == pytest.approx(plain, rel=1e-4)


def test_lpips_without_a_network_names_the_way_out(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(DcppError, match="--no-lpips"):
        lpips.fetch_trunk()
