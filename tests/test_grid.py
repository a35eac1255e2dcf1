import numpy as np
import pytest
import torch
from scipy import ndimage

from dcpp.geometry.grid import Grid, blur
from dcpp.geometry.outline import inflation, outline_distance
from dcpp.geometry.sampling import sample_picture, sample_stack
from dcpp.surface.redistance import redistanced


def grid_of(function, step=0.05):
    grid = Grid.covering(torch.tensor([-0.6, -0.7, -0.8]), torch.tensor([0.6, 0.7, 0.9]), step)
    return grid.holding(function(grid.points()).view(grid.shape))


def test_a_linear_field_is_read_resampled_and_differentiated_exactly():
    slope = torch.tensor([1.0, -2.0, 3.0])
    grid, points = grid_of(lambda x: x @ slope), torch.rand(50, 3, generator=torch.manual_seed(0)) - 0.5
    for each in (grid, grid.resampled(0.031), grid.resampled(0.11)):
        torch.testing.assert_close(each(points), points @ slope, atol=1e-4, rtol=0)
    torch.testing.assert_close(grid.gradient(points), slope.expand(50, 3), atol=1e-4, rtol=0)


def test_a_full_size_grid_is_read_as_scipy_reads_it_within_and_beyond_its_box():
    random = np.random.default_rng(0)
    values, places = (
        random.random((230, 230, 3), np.float32),
        random.uniform(-0.1, 1.1, (3, 2000)) * [[229], [229], [2]],
    )
    expected = ndimage.map_coordinates(values, places, order=1, mode="nearest")
    grid = Grid(torch.from_numpy(np.stack([values, -values])), torch.ones(3), 0.5)
    np.testing.assert_allclose(grid(torch.tensor(1 + places.T / 2).float()), np.c_[expected, -expected], atol=0.01)


def test_splat_adds_to_the_nearest_node():
    grid = Grid(torch.zeros(3, 4, 5), torch.zeros(3), 0.5)
    sums = grid.splat(torch.tensor([[0.4, 1.1, 2.0], [0.6, 0.9, 7.0]]), torch.tensor([[1.0, 2.0]]))
    assert sums[0, 1, 2, 4] == sums.sum() == 3


def test_blur_matches_scipy():
    values = expected = np.random.default_rng(0).random((4, 5, 6))
    for axis in range(3):
        expected = ndimage.convolve1d(expected, [0.25, 0.5, 0.25], axis, mode="nearest")
    np.testing.assert_allclose(blur(torch.tensor(values)), expected)


def test_pictures_in_a_stack_do_not_bleed_into_each_other():
    planes = torch.rand(3, 2, 8, 8, generator=torch.manual_seed(0))
    x, y = torch.rand(2, 1, 40) * 1.4 - 0.2
    expected = sample_picture(planes[1], torch.stack([x, y], dim=-1) * 8)
    torch.testing.assert_close(sample_stack(planes, torch.tensor(1), x, y), expected)
    assert sample_picture(planes[0], torch.tensor([[2.5, 4.5]]))[:, 0].tolist() == planes[0, :, 4, 2].tolist()


def test_a_disc_has_its_distance_and_inflates_to_nearly_a_ball():
    radii = np.hypot(*np.mgrid[-32:32, -32:32] + 0.5)
    assert np.abs(outline_distance((20.5 - radii).clip(0, 1)) - (radii - 20)).max() < 0.6
    assert inflation(radii < 20).max() == pytest.approx(20 * 0.75**0.5, rel=0.03)  # u = (R² - r²) / 4


def test_any_field_round_a_ball_becomes_its_distance():
    distance, steepness = redistanced(grid_of(lambda x: 40 * (x.square().sum(dim=1) - 0.4**2)))
    expected = grid_of(lambda x: x.norm(dim=1) - 0.4).values
    assert (distance.values - expected).abs().max() < 0.015
    assert (distance.values - expected)[expected.abs() < 0.02].abs().max() < 0.002
    assert steepness.values.median() == pytest.approx(32, rel=0.1)
