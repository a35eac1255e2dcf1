import io

import numpy as np
import pytest
import trimesh
from fields import ball, snowman, surface_of
from scipy import ndimage

from dcpp.errors import DcppError
from dcpp.surface.extract import extract_mesh


def assert_printable(mesh):
    assert mesh.is_volume
    reloaded = trimesh.load_mesh(io.BytesIO(mesh.export(file_type="stl")), file_type="stl")
    assert reloaded.is_volume
    assert len(reloaded.vertices) == len(mesh.vertices)


def test_a_ball_keeps_its_place_and_size():
    centre = (0.1, -0.05, 0.15)
    mesh = extract_mesh(surface_of(lambda p: ball(p, 0.3, centre)), 2000)
    assert np.abs(ball(mesh.vertices, 0.3, centre)).max() < 0.002
    assert mesh.volume == pytest.approx(4 / 3 * np.pi * 0.3**3, rel=0.01)


@pytest.mark.parametrize("scale", [1e-3, 1e3])
def test_the_unit_makes_no_difference(scale):
    surface, offset = surface_of(snowman), np.array([5.0, -2.0, 1.0]) * scale
    mesh, moved = extract_mesh(surface, 1000), extract_mesh(surface.moved(scale, offset), 1000)
    assert moved.is_watertight
    np.testing.assert_allclose((moved.bounds - offset) / scale, mesh.bounds, atol=0.005)


@pytest.mark.parametrize("budget", [100, 101, 1000, 5000])
def test_the_budget_is_met_and_used(budget):
    mesh = extract_mesh(surface_of(snowman), budget)
    assert 0.95 * budget <= len(mesh.faces) <= budget
    assert_printable(mesh)


def test_flat_sides_stay_flat_and_keep_vertices_to_carry_colour():
    def slab(p):
        return np.maximum(ball(p, 0.45), np.abs(p[..., 2]) - 0.1)

    mesh = extract_mesh(surface_of(slab), 2000)
    assert mesh.edges_unique_length.max() < 0.25  # the sides are 0.88 across
    middle = mesh.vertices[ball(mesh.vertices[:, :2], 0.3, 0) < 0]
    assert len(middle) > 40
    np.testing.assert_allclose(np.abs(middle[:, 2]), 0.1, atol=1e-3)


def test_a_budget_beyond_the_grids_detail_keeps_all_of_it():
    mesh = extract_mesh(surface_of(snowman), 1_000_000)
    assert np.abs(snowman(mesh.vertices)).mean() < 3e-4
    assert_printable(mesh)


def test_a_cavity_is_filled_along_with_what_lies_in_it():
    mesh = extract_mesh(surface_of(lambda p: np.minimum(np.abs(ball(p, 0.35)) - 0.05, ball(p, 0.15))))
    assert mesh.body_count == 1
    assert mesh.volume == pytest.approx(4 / 3 * np.pi * 0.4**3, rel=0.01)


def test_a_cup_stays_hollow():
    mesh = extract_mesh(surface_of(lambda p: np.maximum(np.abs(ball(p, 0.35)) - 0.05, p[..., 1])))
    assert mesh.volume == pytest.approx(2 / 3 * np.pi * (0.4**3 - 0.3**3), rel=0.02)


def test_a_crumb_goes_and_a_small_separate_part_stays():
    parts = [(0.35, (0, -0.1, 0)), (0.04, (0, 0.4, 0)), (0.014, (0.45, 0.45, 0.45))]
    surface = surface_of(lambda p: np.min([ball(p, *part) for part in parts], axis=0))
    assert surface.distance.values[45:, 45:, 45:].min() < 0
    mesh = extract_mesh(surface, 3000)
    assert mesh.body_count == 2
    np.testing.assert_allclose(mesh.bounds[1], (0.35, 0.44, 0.35), atol=0.006)


def test_an_object_that_leaves_the_grid_is_closed():
    assert_printable(extract_mesh(surface_of(lambda p: ball(p, 0.6)), 2000))


def test_a_thin_slanted_plate_survives():
    def plate(p):
        return np.maximum(np.abs(p[..., 1] + 0.2 * p[..., 0]) - 0.02, np.abs(p[..., ::2]).max(axis=-1) - 0.4)

    mesh = extract_mesh(surface_of(plate), 500)
    assert_printable(mesh)
    assert mesh.euler_number == 2
    assert mesh.volume == pytest.approx(0.8 * 0.8 * 0.04, rel=0.15)


@pytest.mark.parametrize("budget", [20, 100, 3000])
@pytest.mark.parametrize("seed", range(6))
def test_noise_gives_a_closed_mesh_within_the_budget(seed, budget):
    """Foam, sheets, and values that are exactly zero."""
    noise = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal((22, 22, 22)), seed % 2)
    noise /= noise.std()
    values = (noise, np.abs(noise) - 0.3, noise.round())[seed % 3] / 20
    mesh = extract_mesh(surface_of(lambda _: values, 22), budget)
    assert len(mesh.faces) <= budget
    assert_printable(mesh)


def test_an_empty_surface_is_an_error():
    with pytest.raises(DcppError, match="empty"):
        extract_mesh(surface_of(lambda p: ball(p, -0.1), 8))
