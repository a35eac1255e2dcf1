"""Pictures with cameras, the saved surface and the video."""

import errno
import json
from pathlib import Path

import imageio.v2 as imageio
import numpy as np
import objects
import pytest
from fields import snowman, surface_of
from PIL import Image

from dcpp.errors import DcppError, InputError
from dcpp.outputs.surface import read_surface, write_surface
from dcpp.outputs.transforms import write_transforms
from dcpp.outputs.video import write_video


def test_transforms_lists_every_picture_with_its_camera(tmp_path):
    views, inputs = objects.views((0, 90), size=(40, 30), fov=90, distance=2), objects.views([180], size=24)
    write_transforms(tmp_path, views, inputs)
    content = json.loads((tmp_path / "transforms.json").read_text())
    entries = content["frames"] + content["inputs"]
    assert [entry["file_path"] for entry in entries] == ["views/000.png", "views/001.png", "inputs/000.png"]
    for entry, view in zip(entries, views + inputs, strict=True):
        np.testing.assert_array_equal(Image.open(tmp_path / entry["file_path"]), view.rgba)
    side = content["frames"][1]
    assert [side[key] for key in ("fl_x", "fl_y", "cx", "cy", "w", "h")] == pytest.approx([20, 20, 20, 15, 40, 30])
    on_x_axis = [[0, 0, 1, 2], [0, 1, 0, 0], [-1, 0, 0, 0], [0, 0, 0, 1]]
    np.testing.assert_allclose(side["transform_matrix"], on_x_axis, atol=1e-12)


def test_a_surface_comes_back(tmp_path):
    surface, path = surface_of(snowman, 20), tmp_path / "surface.npz"
    write_surface(path, surface)
    again = read_surface(path).distance
    near = surface.distance.values.abs() < 4 * again.step
    np.testing.assert_allclose(again.values[near], surface.distance.values[near], rtol=1e-3, atol=1e-6)
    np.testing.assert_allclose(again.values, surface.distance.values, atol=again.step)
    np.testing.assert_allclose(again.end, surface.distance.end)
    with np.load(path) as archive:
        assert archive["distance"].shape == (20, 20, 20)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("fault", ["empty", "cut", "missing", "pickle", "flat", "nan"])
def test_a_damaged_surface_is_named_and_runs_no_code(tmp_path, fault):
    arrays, path = surface_of(snowman, 8).to_arrays(), tmp_path / "surface.npz"
    wrong = {"pickle": np.array([Trap(tmp_path / "ran")]), "flat": np.zeros(4), "nan": np.full((8, 8, 8), np.nan)}
    arrays["distance"] = wrong.get(fault, arrays["distance"])
    np.savez(path, **({} if fault == "missing" else arrays))
    path.write_bytes(path.read_bytes()[: {"empty": 0, "cut": 500}.get(fault)])
    with pytest.raises(InputError, match=r"surface\.npz is damaged"):
        read_surface(path)
    assert not (tmp_path / "ran").exists()


def frames(count, height=32, width=32):
    """Orange that fades in on the left, and clear black on the right."""
    for index in range(count):
        rgba = np.zeros((height, width, 4), np.uint8)
        rgba[:, : width // 2] = (230, 140, 40, 255 * index // (count - 1))
        yield rgba


@pytest.mark.parametrize(("size", "encoded"), [((50, 50), (50, 50)), ((37, 45), (38, 46))])
def test_the_video_has_every_frame_on_white_in_a_form_that_browsers_play(tmp_path, size, encoded):
    path = tmp_path / "-a: b%d.mp4"
    write_video(path, frames(5, *size))
    with imageio.get_reader(path.rename(tmp_path / "plain.mp4")) as reader:
        facts, decoded = reader.get_meta_data(), np.stack(list(reader.iter_data()))
    assert facts["codec"] == "h264"
    assert facts["pix_fmt"].startswith("yuv420p")
    assert decoded.shape == (5, *encoded, 3)
    np.testing.assert_allclose(decoded[:, 10, 4], np.linspace((255, 255, 255), (230, 140, 40), 5), atol=5)
    assert decoded[:, :, -4:].min() > 250
    content = (tmp_path / "plain.mp4").read_bytes()
    assert content.index(b"moov") < content.index(b"mdat")


@pytest.mark.parametrize("count", [2, 200])
def test_a_failed_encode_is_an_error(tmp_path, count):
    with pytest.raises(DcppError, match=r"could not write turntable\.mp4"):
        write_video(tmp_path / "absent" / "turntable.mp4", frames(count, 128, 128))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_a_full_disk_is_reported_as_that():
    with pytest.raises(OSError, match="No space") as caught:
        write_video(Path("/dev/full"), frames(3))
    assert caught.value.errno == errno.ENOSPC
