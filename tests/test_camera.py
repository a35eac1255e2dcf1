import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from dcpp.geometry.camera import Camera, project, spread_out

cameras = st.builds(
    Camera.orbit,
    st.floats(0, 359),
    st.floats(-90, 90),
    st.floats(2, 20),
    st.floats(4, 90),
    st.integers(8, 99),
    st.integers(8, 99),
)
seeded = settings(derandomize=True, max_examples=30, deadline=None, database=None)


@pytest.mark.parametrize(
    ("azimuth", "elevation", "position"),
    [(0, 0, (0, 0, 2)), (90, 0, (2, 0, 0)), (180, 0, (0, 0, -2)), (0, 30, (0, 1, 3**0.5)), (0, -90, (0, -2, 0))],
)
def test_angles_place_the_camera_by_the_conventions(azimuth, elevation, position):
    assert Camera.orbit(azimuth, elevation, 2, 40, 64).position == pytest.approx(position, abs=1e-12)


def test_a_point_lands_where_hand_arithmetic_puts_it():
    camera = Camera.orbit(0, 0, 2, 90, 200, 100)  # a focal length of 100 px
    pixels, depths = camera.project(np.array([[0.5, 0.25, 1.0]]))
    assert pixels[0] == pytest.approx([150, 25])
    assert depths[0] == pytest.approx(1)


def test_from_its_own_left_the_object_faces_the_pictures_left():
    assert Camera.orbit(90, 0, 2, 40, 100).project(np.array([[0, 0, 0.3]]))[0][0, 0] < 50


@seeded
@given(cameras)
def test_rays_project_back_to_their_pixels(camera):
    pixels, depths = camera.project(camera.position + 1.5 * camera.rays().reshape(-1, 3))
    np.testing.assert_allclose(pixels, camera.pixels().reshape(-1, 2), atol=1e-2)
    np.testing.assert_allclose(depths, 1.5, atol=1e-5)


@seeded
@given(cameras)
def test_a_camera_is_rebuilt_from_its_own_angles(camera):
    again = Camera.orbit(camera.azimuth, camera.elevation, camera.distance, camera.fov, camera.width, camera.height)
    np.testing.assert_allclose(again.world_to_pixel, camera.world_to_pixel, atol=1e-3)


@seeded
@given(cameras)
def test_cropping_and_moving_keep_the_picture(camera):
    points = np.random.default_rng(0).uniform(-0.5, 0.5, (5, 3))
    pixels, _ = camera.project(points)
    np.testing.assert_allclose(camera.cropped((-3, 2, 7, 22), 20, 10).project(points)[0], (pixels - (-3, 2)) * (2, 0.5))
    turn, offset = np.eye(3)[[1, 2, 0]], np.array([1, 2, 3])
    np.testing.assert_allclose(camera.moved(turn, offset, 7).project(7 * points @ turn.T + offset)[0], pixels)
    np.testing.assert_allclose(project(torch.tensor(camera.world_to_pixel), torch.tensor(points))[0], pixels)


def test_four_of_a_ring_are_a_quarter_turn_apart():
    assert spread_out([Camera.orbit(22.5 * i, 30, 2, 40, 8).forward for i in range(16)], 4) == [0, 4, 8, 12]
