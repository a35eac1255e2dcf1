"""The depth of real characters that are drawn from the front and the back alone. ``pytest -s`` shows the figures."""

import numpy as np
import pytest
from PIL import Image

import dcpp
from dcpp.geometry.likeness import outline_iou
from dcpp.inputs.pictures import read_rgba

pytestmark = pytest.mark.slow
FRONT_SIDE_BACK = {"orangeguy": (1, 2, 3), "tiger": (2, 1, 3)}


def matched(rgba):
    """200 px high, with the middle of its box in the middle of 512 px."""
    left, top, right, bottom = Image.fromarray(rgba[..., 3] > 127).getbbox()
    x, y, half = (left + right) / 2, (top + bottom) / 2, (bottom - top) * 256 / 200
    box = x - half, y - half, x + half, y + half
    return np.asarray(Image.fromarray(rgba).transform((512, 512), Image.Transform.EXTENT, box))


def test_the_side_that_was_not_given_overlaps_the_drawn_one(test_data, tmp_path):
    """Inflating the front outline, with no learning, reaches 0.70 on such characters."""
    overlaps = []
    for name, numbers in FRONT_SIDE_BACK.items():
        front, side, back = (test_data / "drawings" / f"{name}_{number}.png" for number in numbers)
        posing, views = dcpp.Posing([0, 180]), dcpp.ViewOptions(target_azimuths=[90])
        result = dcpp.generate([front, back], tmp_path / name, posing=posing, views=views, mesh=None)
        overlaps.append(outline_iou(matched(read_rgba(result.views[0])), matched(read_rgba(side))))
        print(f"{name}: IoU {overlaps[-1]:.3f}")
    assert np.mean(overlaps) > 0.70
