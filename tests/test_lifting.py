"""The lifter, with the weights that are shipped."""

from dataclasses import replace

import numpy as np
import objects
import pytest
import torch
import trimesh
from safetensors.torch import save_file

from dcpp.data.lighting import Light
from dcpp.data.model import Part
from dcpp.data.primitives import lathe, ring, superellipsoid, tube
from dcpp.data.render import MeshRenderer
from dcpp.errors import InputError
from dcpp.evaluation.shapes import mesh_scores
from dcpp.geometry.view import View
from dcpp.lifting.epipolar import hull_intervals
from dcpp.lifting.reconstruct import reconstruct
from dcpp.lifting.tiles import Batch, Tile, TileSet
from dcpp.lifting.weights import builtin_path, load_lifter
from dcpp.surface.extract import extract_mesh
from dcpp.surface.hints import render_hint
from dcpp.surface.paint import Painter

DETAIL = 0.4


def views_of(parts, azimuths, elevation=0.0, **lens):
    renderer = MeshRenderer(parts, Light(rays=50_000))
    return [View(renderer.render(at).rgba, at) for at in (objects.camera(a, elevation, **lens) for a in azimuths)]


def chamfer(views):
    return mesh_scores(extract_mesh(reconstruct(views, detail=DETAIL), 4000), objects.figure_mesh())["chamfer"]


def test_the_hull_of_a_box_from_front_and_side_is_the_box():
    box = trimesh.creation.box((0.8, 1.0, 0.4))
    views = views_of([Part(box.vertices, box.faces)], (0, 90), fov=1, distance=80)
    group = TileSet.located([Tile.from_view(view) for view in views])
    hull = hull_intervals(Batch.of([group]), 64)[:, :2, 32, 32].numpy() * group.radii[:, None]
    np.testing.assert_allclose(hull, [[-0.2, 0.2], [-0.4, 0.4]], atol=0.015)


def test_more_views_give_a_truer_shape():
    one, two, four = (chamfer(objects.views(azimuths)) for azimuths in ((0,), (0, 180), (0, 90, 180, 270)))
    assert four < two < 0.025
    assert four < 0.008
    assert one < 0.04


def test_sixty_four_views_from_anywhere():
    random = np.random.default_rng(0)
    angles = zip(random.uniform(0, 360, 64), random.uniform(-70, 70, 64), random.uniform(25, 50, 64), strict=True)
    assert chamfer([objects.view(a, e, size=64, fov=fov) for a, e, fov in angles]) < 0.008


def test_limbs_are_round_from_front_and_back():
    parts = [
        superellipsoid().moved(np.array([0.13, 0.18, 0.1]), (0, 0.05, 0)),
        superellipsoid().moved(0.13, (0, 0.35, 0)),
    ]
    for x in (1, -1):
        parts.append(tube([(0.1 * x, 0.17, 0), (0.4 * x, 0.05, 0)], [0.04, 0.04]))
        parts.append(tube([(0.07 * x, -0.05, 0), (0.11 * x, -0.45, 0)], [0.05, 0.05]))
    surface = reconstruct(views_of(parts, (0, 180), fov=2.4, distance=30), detail=0.6)
    for (x, y), width in (((0.3, 0.09), 0.08), ((0.095, -0.3), 0.1)):
        through = torch.tensor([[x, y, z] for z in np.linspace(-0.4, 0.4, 400)], dtype=torch.float)
        assert 0.8 * (surface.distance(through) < 0).float().mean() == pytest.approx(width, rel=0.3)


def test_a_thin_ring_is_whole_and_open():
    hoop = ring(0.04).moved(0.45 * np.eye(3)[[0, 2, 1]])
    mesh = extract_mesh(reconstruct(views_of([hoop], (0, 180), fov=10, distance=7), detail=0.7), 4000)
    assert (mesh.body_count, mesh.euler_number) == (1, 0)


def test_a_cup_that_is_looked_into_is_hollow():
    cup = lathe(np.array([0, 0.3, 0.4, 0.35, 0.26, 0]), np.array([-0.35, -0.35, 0.35, 0.35, -0.3, -0.3]))
    surface = reconstruct(views_of([cup], (0, 90, 180, 270), elevation=30), detail=DETAIL)
    assert surface.distance(torch.tensor([0, 0.2, 0])) > 0 > surface.distance(torch.tensor([0, -0.33, 0]))


def test_one_picture_puts_no_mark_on_the_other_side():
    back = objects.views((180,))
    hint = render_hint(Painter(reconstruct(back, detail=DETAIL), back), objects.camera(0))
    assert objects.is_colour(back[0].rgba, objects.MARK).sum() > 100
    assert objects.is_colour(hint.rgba, objects.MARK, tolerance=100)[hint.depth > 0].sum() == 0


def test_the_order_of_the_views_does_not_matter():
    views = objects.views((0, 90, 180))
    first, second = (reconstruct(each, detail=0.25).distance.values for each in (views, views[::-1]))
    assert torch.equal(first, second)


def test_the_worlds_origin_and_unit_do_not_matter():
    offset = np.array([300.0, -80, 40])
    views = [replace(v, camera=v.camera.moved(np.eye(3), offset, 50)) for v in objects.views((0, 90, 180, 270), 20)]
    mesh = extract_mesh(reconstruct(views, detail=DETAIL).moved(1 / 50, -offset / 50), 4000)
    assert mesh_scores(mesh, objects.figure_mesh())["chamfer"] < 0.009


@pytest.mark.parametrize(("azimuths", "offset"), [((0, 180), (0, 0, 1)), ((0, 20), (1000, 0, 0))])
def test_two_views_find_an_object_that_is_not_at_the_origin(azimuths, offset):
    views = objects.views(azimuths)
    moved = [replace(view, camera=view.camera.moved(np.eye(3), np.array(offset))) for view in views]
    centre = TileSet.located([Tile.from_view(view) for view in moved]).centre
    np.testing.assert_allclose(centre, offset, atol=0.12)


def test_a_camera_that_faces_away_is_named():
    views = objects.views((0, 90, 180))
    turned = views[1].camera.camera_to_world @ np.diag([1, -1, -1, 1])
    views[1] = replace(views[1], camera=replace(views[1].camera, camera_to_world=turned))
    with pytest.raises(InputError, match="az90"):
        reconstruct(views, detail=DETAIL)


def test_a_lens_too_long_for_the_arithmetic_is_refused():
    near = objects.view()
    far = View(near.rgba, objects.camera(fov=1e-4, distance=1e6), "far")
    with pytest.raises(InputError, match="far"):
        reconstruct([far], detail=DETAIL)


def test_a_card_stays_thin():
    card = trimesh.creation.box((1, 0.7, 0.02))
    views = views_of([Part(card.vertices, card.faces)], (0, 90, 180), size=256, fov=3, distance=24)
    assert extract_mesh(reconstruct(views, detail=0.7), 4000).volume == pytest.approx(card.volume, rel=0.4)


def test_what_one_frame_cuts_off_is_not_carved_away():
    views = objects.views((0, 90, 180, 270))
    views[0] = View(views[0].rgba[40:], views[0].camera.cropped((0, 40, 128, 128), 128, 88))  # the head is lost
    assert reconstruct(views, detail=DETAIL).distance(torch.tensor([-0.1, 0.42, 0])) < 0


def test_the_shipped_weights_are_within_the_size_limit():
    assert builtin_path().stat().st_size < 15e6


@pytest.mark.parametrize("damage", ["truncated", "pickle", "foreign"])
def test_a_file_that_is_no_lifter_is_refused(tmp_path, damage):
    path = tmp_path / "lifter.safetensors"
    if damage == "truncated":
        path.write_bytes(builtin_path().read_bytes()[:100_000])
    elif damage == "pickle":
        torch.save({"weight": torch.zeros(1)}, path)
    else:
        save_file({"weight": torch.zeros(1)}, path)
    with pytest.raises(InputError, match=r"lifter\.safetensors is not a depth lifter"):
        load_lifter(path)


@pytest.mark.slow
def test_the_shipped_trunk_is_the_published_resnet():
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    published = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
    layers = {name: layer for name, layer in load_lifter().trunk.named_modules() if isinstance(layer, torch.nn.Conv2d)}
    assert len(layers) == 15
    for name, layer in layers.items():
        norm = name.replace("conv", "bn").replace("downsample.0", "downsample.1")
        x = torch.rand(1, layer.in_channels, 8, 8, generator=torch.manual_seed(0))
        plain = torch.nn.functional.conv2d(x, published[f"{name}.weight"], None, layer.stride, layer.padding)
        statistics = (published[f"{norm}.{key}"] for key in ("running_mean", "running_var", "weight", "bias"))
        torch.testing.assert_close(layer(x), torch.nn.functional.batch_norm(plain, *statistics), rtol=0.01, atol=0.01)
