"""Depth and instance files as people save them, and relative depth."""

import numpy as np
import pytest
import rooms
from PIL import Image

import dcpp
from dcpp.geometry.likeness import overlap
from dcpp.progress import SILENT, Stopwatch
from dcpp.scenes.given import read_given
from dcpp.scenes.maps import aligned, read_depth, read_instances
from dcpp.scenes.reading import stage_scene
from dcpp.scenes.solids import seen_points

TRUTH = rooms.shot(0)
IDS, DEPTH, SIZE = TRUTH.instances, TRUTH.depth, (128, 128)
INSIDE = IDS > 0
SCALED = np.where(INSIDE, (DEPTH - DEPTH[INSIDE].min()) / np.ptp(DEPTH[INSIDE]), 1)


def saved(folder, content, name="map"):
    path = folder / f"{name}.{'png' if isinstance(content, Image.Image) else 'npy'}"
    content.save(path) if isinstance(content, Image.Image) else np.save(path, content)
    return path


def picture(values, kind=np.uint8):
    return Image.fromarray(np.array(values).astype(kind)[IDS])


def palette():
    image = picture([0, 1, 2, 3])
    image.putpalette([255, 255, 255, 200, 0, 0, 0, 9, 0, 0, 0, 90])
    return image


def staged(folder, depth, ids=IDS, **camera):
    options = dcpp.SceneOptions(saved(folder, depth, "depth"), saved(folder, ids, "ids"), **camera)
    given = read_given(saved(folder, Image.fromarray(TRUTH.rgba), "room"), options)
    return stage_scene(given, options, "cpu", Stopwatch(SILENT))


@pytest.mark.parametrize(
    "content",
    [
        picture([0, 63, 127, 191]),
        picture([1, 2, 3, 4]),
        picture([0, 300, 301, 60000], np.uint16),
        palette(),
        picture([0, 63, 127, 191]).convert("RGBA"),
        picture([(0, 0, 0), (0, 0, 200), (0, 200, 0), (200, 0, 0)]),
        picture([(255, 255, 255), (0, 0, 200), (0, 200, 0), (200, 0, 0)]),
        picture([(9, 99, 9, 0), (0, 0, 200, 255), (0, 200, 0, 255), (200, 0, 0, 255)]),
        IDS - 1,
        IDS[None] / 3,
        IDS[..., None].astype(">u2"),
    ],
)
def test_instances_are_numbered_in_the_order_of_their_values(tmp_path, content):
    assert np.array_equal(read_instances(saved(tmp_path, content), SIZE), IDS)


@pytest.mark.parametrize(
    "content",
    [
        np.where(INSIDE, DEPTH, 1e10),
        np.where(INSIDE, DEPTH, np.inf)[None].astype(np.float16),
        np.dstack([np.where(INSIDE, DEPTH, np.nan)] * 3),
        Image.fromarray(np.where(INSIDE, 1000 * DEPTH + 0.5, 65535).astype(np.uint16)),
    ],
)
def test_depth_is_read_with_its_background_at_zero(tmp_path, content):
    assert np.allclose(read_depth(saved(tmp_path, content), SIZE), DEPTH, atol=1e-3)


@pytest.mark.parametrize(
    ("read", "content", "cause"),
    [
        (read_depth, Image.fromarray(TRUTH.rgba), "in colour"),
        (read_depth, 1000 * DEPTH, "metres"),
        (read_depth, DEPTH[:60], "128 x 60"),
        (read_depth, np.array([{"a": 1}]), "plain array"),
        (read_instances, np.zeros((6, 128, 128)), "shape"),
        (read_instances, 0 * IDS, "no object"),
        (read_instances, picture([0, 63, 127, 191]).resize((100, 100)), "smoothed"),
    ],
)
def test_a_map_that_cannot_be_meant_is_refused_by_name(tmp_path, read, content, cause):
    with pytest.raises(dcpp.InputError, match=rf"map\..*{cause}"):
        read(saved(tmp_path, content), SIZE)


@pytest.mark.parametrize("size", [64, 300])
def test_depth_of_another_size_fits_the_instances(size):
    depth, instances = aligned(rooms.shot(0, size).depth, IDS.astype(np.uint8), blurred=False)
    assert overlap(instances > 0, INSIDE) > 0.97 and np.quantile(np.abs(depth - DEPTH)[instances > 0], 0.9) < 0.05


def test_a_hole_in_the_depth_is_filled_but_a_missing_object_is_background():
    holed = DEPTH * (IDS != 3)
    row, column = np.argwhere(IDS == 1).mean(axis=0).astype(int)
    holed[row - 4 : row + 4, column - 4 : column + 4] = 0
    depth, instances = aligned(holed, IDS.astype(np.uint8), blurred=False)
    assert np.array_equal(instances, IDS * (IDS != 3)) and np.abs(depth - DEPTH)[IDS == 1].max() < 0.05


def test_with_an_exact_camera_depth_is_distance(tmp_path):
    result = staged(tmp_path, DEPTH, **rooms.EXACT)
    assert np.array_equal(result.scene.depth, DEPTH) and not result.notes


@pytest.mark.parametrize(
    ("content", "camera"),
    [
        (SCALED, {"elevation": rooms.ELEVATION}),
        (SCALED, {}),
        (SCALED, rooms.EXACT),
        (3 * DEPTH, {}),
        (Image.fromarray((255 * SCALED).round().astype(np.uint8)), {}),
        (Image.fromarray((65535 * (1 - SCALED)).astype(np.uint16)), {}),
        (INSIDE / DEPTH.clip(0.1) - 0.3, {}),
    ],
)
def test_relative_depth_gives_the_scene_back_on_one_floor(tmp_path, content, camera):
    scene = staged(tmp_path, content, **camera).scene
    points, true = seen_points(scene), seen_points(TRUTH)[(scene.instances > 0)[INSIDE]]
    assert len(points) > 0.99 * INSIDE.sum()
    shapes = [(each - each.mean(axis=0)) / each.std(axis=0).sum() for each in (points, true)]
    assert np.linalg.norm(shapes[0] - shapes[1], axis=1).mean() < 0.04
    if camera != rooms.EXACT:
        low, high = points.min(axis=0), points.max(axis=0)
        assert np.abs(low + high).max() / 2 < 0.05 and (high - low).max() == pytest.approx(1, abs=0.1)


def test_a_backdrop_does_not_reach_the_objects_outline(tmp_path):
    green = Image.alpha_composite(Image.new("RGBA", SIZE, "#00ff00"), Image.fromarray(TRUTH.rgba)).convert("RGB")
    options = dcpp.SceneOptions(saved(tmp_path, DEPTH, "depth"), saved(tmp_path, IDS, "ids"), **rooms.EXACT)
    cut = stage_scene(read_given(saved(tmp_path, green), options), options, "cpu", Stopwatch(SILENT)).picture
    assert np.array_equal(cut[..., 3] > 0, INSIDE) and np.quantile(cut[IDS == 3, 1], 0.99) < 70
