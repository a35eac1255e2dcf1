"""The surface's renderer, fit and painter, on balls, whose answers are known without the lifter."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import trimesh

from dcpp.data.model import Part, plain
from dcpp.data.render import MeshRenderer
from dcpp.geometry.camera import Camera
from dcpp.geometry.grid import Grid
from dcpp.geometry.view import View
from dcpp.surface.crumbs import swept
from dcpp.surface.field import Surface
from dcpp.surface.fit import fit
from dcpp.surface.hints import render_hint
from dcpp.surface.paint import Painter

RADIUS, STEP = 0.4, 0.0125
RED, BLUE = (220, 30, 30), (30, 30, 220)
MESH = trimesh.creation.icosphere(5, RADIUS)


def surface_of(function):
    grid = Grid.covering(torch.full((3,), -0.55), torch.full((3,), 0.55), STEP)
    distance = grid.holding(function(grid.points()).view(grid.shape))
    return Surface(distance, grid.holding(torch.full(grid.shape, 0.03)))


def ball(radius=RADIUS):
    return surface_of(lambda x: x.norm(dim=1) - radius)


def camera(azimuth, elevation=0, size=96):
    return Camera.orbit(azimuth, elevation, 2, 32, size)


def views_of(colours, azimuths, size=96):
    renderer = MeshRenderer([Part(MESH.vertices, MESH.faces, texture=plain((255,) * 3), colours=colours / 255)])
    return [View(renderer.render(camera(each, size=size)).rgba, camera(each, size=size)) for each in azimuths]


def two_coloured(azimuths=(0, 180)):
    return views_of(np.where(MESH.vertices[:, 2:] > 0, RED, BLUE), azimuths)


def mottled(azimuths, size=96):
    waves = np.random.default_rng(0).normal(0, 14, (3, 3, 4))
    return views_of(128 + 30 * np.sin(np.einsum("vi,icw->vcw", MESH.vertices, waves)).sum(axis=2), azimuths, size)


def paint(painter, *directions):
    normals = torch.nn.functional.normalize(torch.tensor(directions, dtype=torch.float), dim=1)
    colours, confidence = painter.paint(RADIUS * normals, normals)
    return colours.numpy() * 255, confidence.numpy()


def test_a_view_of_the_field_matches_embrees_of_the_mesh():
    at = camera(40, 25)
    hint = render_hint(Painter(ball(), mottled((0, 90))), at)
    truth = MeshRenderer([Part(MESH.vertices, MESH.faces)]).render(at)
    assert np.abs(hint.rgba[..., 3].astype(int) - truth.rgba[..., 3]).mean() < 0.3
    assert len(np.unique(hint.rgba[..., 3])) > 3
    assert np.abs(hint.depth - truth.depth)[truth.rgba[..., 3] == 255].mean() < 5e-4


def test_a_new_view_shows_the_inputs_pixels_in_their_places():
    front, side, between = mottled((0, 90, 45))
    hint = render_hint(Painter(ball(), [front, side]), between.camera)
    sure = hint.confidence > 0.95
    assert sure.sum() > 0.7 * (hint.depth > 0).sum()
    assert np.abs(hint.rgba.astype(int) - between.rgba)[sure].mean() < 2


def test_unseen_places_have_no_confidence_and_a_shade_between_their_neighbours():
    views = views_of(np.where(MESH.vertices[:, 2:] > 0, RED, (160, 30, 30)), (0, 180))
    colours, confidence = paint(Painter(ball(), views), (0, 0, 1), (0, 0, -1), (1, 0, 0))
    np.testing.assert_allclose(colours, [RED, (160, 30, 30), (190, 30, 30)], atol=4)
    np.testing.assert_allclose(confidence, [1, 1, 0], atol=0.01)


def test_unlike_colours_meet_at_an_edge_on_the_unseen_side():
    colours, confidence = paint(Painter(ball(), two_coloured()), *[(1, 0, z) for z in np.linspace(-1, 1, 201)])
    purple = (colours[:, [0, 2]] > 30 + 0.2 * 190).all(axis=1)
    assert purple.sum() < 0.25 * (confidence < 0.5).sum()  # in an even blend it is 0.6


def test_a_broad_belt_goes_on_round_the_unseen_side():
    views = views_of(np.where(np.abs(MESH.vertices[:, 1:2]) < 0.1, BLUE, RED), (0, 180))
    colours, _ = paint(Painter(ball(), views), (1, 0, 0), (1, 0.6, 0), (1, -0.6, 0))
    np.testing.assert_allclose(colours, [BLUE, RED, RED], atol=20)


def test_settled_views_keep_their_colour_next_to_an_input_where_guesses_give_way():
    front = views_of(np.tile(RED, (len(MESH.vertices), 1)), (0,))
    blue = views_of(np.tile(BLUE, (len(MESH.vertices), 1)), (90, 180))
    coarse = [(view.rgba[2::5, 2::5].copy(), view.camera) for view in blue]
    reds = []
    for trust in (1.0, 0.3):
        invented = tuple(View(rgba, camera.resized(*rgba.shape[:2]), trust=trust) for rgba, camera in coarse)
        reds.append(paint(Painter(replace(ball(), invented=invented), front), (1, 0, 0.08))[0][0, 0])
    assert reds[0] == pytest.approx(BLUE[0], abs=20)
    assert reds[1] > reds[0] + 40


def test_an_invented_colour_between_two_paints_stays_as_it_is():
    front = views_of(np.where(MESH.vertices[:, 1:2] > 0, RED, BLUE), (0,))
    (guess,) = views_of(np.tile((127, 30, 123), (len(MESH.vertices), 1)), (180,))
    colours, _ = paint(Painter(replace(ball(), invented=(replace(guess, trust=0.3),)), front), (0, 0, -1))
    np.testing.assert_allclose(colours[0], (127, 30, 123), atol=5)


@pytest.mark.parametrize(("radius", "stays"), [(0.014, False), (0.04, True)])
def test_a_crumb_is_swept_out_of_the_views_and_a_loose_part_is_not(radius, stays):
    spot, camera = torch.tensor([0.45, 0.45, 0]), Camera.orbit(0, 0, 4, 20, 128)
    surface = surface_of(lambda x: torch.minimum(x.norm(dim=1) - RADIUS, (x - spot).norm(dim=1) - radius))
    alone, before, after = (
        render_hint(Painter(each, two_coloured()), camera).rgba[..., 3]
        for each in (ball(), surface, replace(surface, distance=swept(surface.distance)))
    )
    assert before.sum() > alone.sum()
    np.testing.assert_array_equal(after, before if stays else alone)


def test_a_hidden_place_does_not_take_the_colour_of_what_hides_it():
    spot = torch.tensor([0, 0, 0.48])
    surface = surface_of(lambda x: torch.minimum(x.norm(dim=1) - 0.3, (x - spot).norm(dim=1) - 0.06))
    parts = [Part(MESH.vertices * 0.75, MESH.faces, texture=plain(RED))]
    parts.append(Part(MESH.vertices * 0.15 + spot.numpy(), MESH.faces, texture=plain(BLUE)))
    views = [View(MeshRenderer(parts).render(camera(each)).rgba, camera(each)) for each in (0, 50)]
    colour, _ = Painter(surface, views).paint(torch.tensor([[0, 0, 0.3]]), torch.tensor([[0.0, 0, 1]]))
    np.testing.assert_allclose(colour[0] * 255, RED, atol=3)


def test_line_work_and_junk_outside_the_outline_do_not_reach_the_sides():
    views = []
    for view in views_of(np.tile(RED, (len(MESH.vertices), 1)), (0, 180)):
        rgba, radii = view.rgba.copy(), np.hypot(*(view.camera.pixels() - 48).T)
        rgba[radii > radii[rgba[..., 3] > 0].max() - 1.5, :3] = 0
        views.append(View(rgba, view.camera))
    colours, _ = paint(Painter(ball(), views), *[(1, 0, z) for z in np.linspace(-0.6, 0.6, 25)])
    assert np.abs(colours - RED).max() < 25


@pytest.mark.parametrize("start", [RADIUS - 0.02, RADIUS + 0.02])
def test_the_fit_reaches_the_outlines_and_keeps_a_distance(start):
    fitted = fit(ball(start), two_coloured())
    angles = torch.linspace(0, 6.2, 40)
    rim = RADIUS * torch.stack([angles.cos() * 0.98, angles.sin() * 0.98, 0.2 + 0 * angles], dim=1)  # where rays graze
    assert fitted.distance(rim).abs().max() < 0.4 * STEP
    assert fitted.distance.gradient(rim).norm(dim=1).mean() == pytest.approx(1, abs=0.15)


def test_colours_alone_mend_a_dent_that_no_outline_shows():
    pole = torch.tensor([0, 0, RADIUS])
    dented = surface_of(lambda x: x.norm(dim=1) - RADIUS + 0.025 * (-(x - pole).square().sum(dim=1) / 0.03).exp())
    assert dented.distance(pole) > 0.024
    assert fit(dented, mottled((-25, 25))).distance(pole).abs() < 0.006


def test_real_pictures_are_trusted_above_generated_ones():
    real = two_coloured((0,))[0]
    larger = View(two_coloured((0,))[0].rgba, real.camera.moved(np.eye(3), scale=1.06), trust=0.1)
    rim = torch.tensor([[0.98 * RADIUS, 0, 0.2 * RADIUS]])
    assert fit(ball(1.03 * RADIUS), [real, larger]).distance(rim).abs() < 0.004  # the other's outline is 0.024 away


def test_a_surface_survives_its_file_in_any_unit():
    surface = ball().moved(1000.0, np.array([5e3, 0, 0]))
    again = Surface.from_arrays(surface.to_arrays())
    points = torch.tensor([[5400.0, 0, 0], [5000, 410, 0], [5000, 0, -390]])
    np.testing.assert_allclose(again.distance(points), [0, 10, -10], atol=0.2)
