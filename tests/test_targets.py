import numpy as np
import objects
import pytest

from dcpp import ViewOptions
from dcpp.targets import Orbit, exact_orbit, fitted_distance, fitted_orbit, video_angles, view_angles


def test_a_ring_starts_at_the_front_at_the_inputs_median_elevation():
    inputs = [objects.camera(0, elevation) for elevation in (10, 50, 20)]
    assert view_angles(ViewOptions(frames=4), inputs) == [(0, 20), (90, 20), (180, 20), (270, 20)]
    assert view_angles(ViewOptions(target_azimuths=[-90, 5], target_elevations=[1, -2]), inputs) == [(270, 1), (5, -2)]


@pytest.mark.parametrize(
    ("frames", "count", "shared"), [(16, 48, 16), (7, 49, 7), (1, 48, 1), (60, 60, 60), (96, 48, 48)]
)
def test_the_video_is_one_even_turn_through_the_views(frames, count, shared):
    views = view_angles(ViewOptions(frames=frames, target_elevations=[15]))
    turn = video_angles(views)
    np.testing.assert_allclose(turn, [(360 * index / count, 15) for index in range(count)], atol=1e-6)
    assert len(set(turn) & set(views)) == shared


@pytest.mark.parametrize("distance", [0.4, 2, 50])
def test_a_fitted_orbit_shows_all_of_the_object_and_little_else(distance):
    vertices = np.random.default_rng(0).uniform(-0.5, 0.5, (200, 3)) * (1, 0.3, 0.8)
    angles = [(azimuth, elevation) for azimuth in range(0, 360, 15) for elevation in (-40, 0, 90)]
    by_lens = fitted_orbit([objects.camera(distance=distance)], vertices, angles)
    by_distance = Orbit(np.zeros(3), fitted_distance(40, vertices, angles), 40)
    for orbit in (by_lens, by_distance):
        pixels = np.concatenate([orbit.camera(each, 100).project(vertices)[0] for each in angles])
        assert np.abs(pixels - 50).max() == pytest.approx(45)


def test_exact_cameras_keep_their_lens_and_distance():
    inputs = [objects.camera(azimuth, 10, (60, 80), fov=35, distance=3) for azimuth in (0, 180)]
    vertices = np.array([[0.0, 0, 0], [0.4, 0.2, 0.2]])
    camera = exact_orbit(inputs, vertices).camera((90, 10), 64)
    np.testing.assert_allclose(camera.camera_to_world, objects.camera(90, 10, distance=3).camera_to_world, atol=1e-9)
    assert camera.fov == pytest.approx(35)


def test_cameras_that_do_not_look_at_the_origin_give_an_orbit_about_the_object():
    middle = np.array([5.0, 1, -2])
    inputs = [objects.camera(azimuth, distance=3).moved(np.eye(3), middle) for azimuth in (0, 90)]
    camera = exact_orbit(inputs, middle + np.array([[-0.5] * 3, [0.5] * 3])).camera((180, 0), 64)
    np.testing.assert_allclose(camera.position, [5, 1, -5], atol=1e-9)
