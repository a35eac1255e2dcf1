"""Files as people save them give the clean file's pixels, and broken ones a message."""

import math
import struct
import subprocess
import sys
import zlib

import numpy as np
import objects
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms

from dcpp.errors import InputError
from dcpp.inputs import pictures
from dcpp.inputs.pictures import list_pictures, read_fov, read_mask, read_rgba


@pytest.fixture(scope="module")
def clean():
    rgba = objects.view(20, size=(96, 128)).rgba
    return rgba * (rgba[..., 3:] > 0)


def on_white(rgba):
    alpha = rgba[..., 3:] / 255
    return (alpha * rgba[..., :3] + (1 - alpha) * 255).round().astype(np.uint8)


def error_of(rgba, expected):
    return np.abs(on_white(rgba).astype(int) - on_white(expected)).mean()


def png(width, height, depth, colour_type, rows=b""):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = struct.pack(">IIBBBBB", width, height, depth, colour_type, 0, 0, 0)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


@pytest.mark.parametrize(
    ("name", "format_", "options", "tolerance"),
    [
        ("UPPER.PNG", "PNG", {}, 0),
        ("really a png.jpg", "PNG", {}, 0),
        ("正面 вид", "PNG", {}, 0),
        ("a.webp", "WEBP", {"lossless": True}, 0),
        ("a.tif", "TIFF", {"compression": "tiff_lzw"}, 0),
        ("a.avif", "AVIF", {"quality": 95, "speed": 10}, 1.5),
    ],
)
def test_formats_and_names(tmp_path, clean, name, format_, options, tolerance):
    Image.fromarray(clean).save(tmp_path / name, format_, **options)
    assert error_of(read_rgba(tmp_path / name), clean) <= tolerance


def test_palette_with_transparency(tmp_path, clean):
    Image.fromarray(clean).quantize(255).save(tmp_path / "a.png")
    rgba = read_rgba(tmp_path / "a.png")
    assert error_of(rgba, clean) < 1
    assert rgba[0, 0, 3] == 0


@pytest.mark.parametrize(("colour_type", "channels"), [(0, [1]), (4, [1, 3]), (2, [0, 1, 2]), (6, [0, 1, 2, 3])])
@pytest.mark.parametrize("depth", [8, 16])
def test_grey_and_deep_png(tmp_path, clean, colour_type, channels, depth):
    samples = clean[..., channels] if depth == 8 else (clean[..., channels].astype(int) * 257).astype(">u2")
    rows = b"".join(b"\0" + row.tobytes() for row in samples)
    (tmp_path / "a.png").write_bytes(png(96, 128, depth, colour_type, rows))
    rgba = read_rgba(tmp_path / "a.png")
    assert np.array_equal(rgba[..., :3], clean[..., [0, 1, 2] if 0 in channels else [1, 1, 1]])
    assert (rgba[..., 3] == (clean[..., 3] if 3 in channels else 255)).all()


def test_deep_and_premultiplied_tiff(tmp_path, clean):
    tifffile.imwrite(tmp_path / "deep.tif", clean.astype(np.uint16) * 257, extrasamples=["unassalpha"])
    premultiplied = np.asarray(Image.fromarray(clean).convert("RGBa"))
    tifffile.imwrite(tmp_path / "pre.tif", premultiplied, extrasamples=["assocalpha"])
    assert np.array_equal(read_rgba(tmp_path / "deep.tif"), clean)
    assert error_of(read_rgba(tmp_path / "pre.tif"), clean) < 0.1


def test_cmyk_jpeg(tmp_path, clean):
    Image.fromarray(on_white(clean)).convert("CMYK").save(tmp_path / "a.jpg", quality=95)
    assert error_of(read_rgba(tmp_path / "a.jpg"), clean) < 1.5


def test_a_colour_profile_is_applied_and_alpha_kept(tmp_path, clean):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"----").replace(b"bXYZ", b"rXYZ").replace(b"----", b"bXYZ")
    Image.fromarray(clean[..., [2, 1, 0, 3]]).save(tmp_path / "a.png", icc_profile=swapped)
    rgba = read_rgba(tmp_path / "a.png")
    assert error_of(rgba, clean) < 0.3
    assert np.array_equal(rgba[..., 3], clean[..., 3])


def test_a_broken_profile_is_passed_over(tmp_path, clean):
    Image.fromarray(clean).save(tmp_path / "a.png", icc_profile=b"nonsense")
    assert np.array_equal(read_rgba(tmp_path / "a.png"), clean)


STORED = {  # from upright to what the file holds, by the EXIF standard's table
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "webp"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_orientations(tmp_path, clean, orientation, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    options = {"quality": 95} if suffix in ("jpg", "webp") else {}
    Image.fromarray(STORED[orientation](on_white(clean))).save(tmp_path / f"a.{suffix}", exif=exif, **options)
    assert error_of(read_rgba(tmp_path / f"a.{suffix}"), clean) < 2


def test_heic_with_and_without_the_extra(tmp_path, clean, monkeypatch):
    pillow_heif = pytest.importorskip("pillow_heif")
    pillow_heif.from_pillow(Image.fromarray(on_white(clean))).save(tmp_path / "IMG_1.HEIC", quality=95)
    assert error_of(read_rgba(tmp_path / "IMG_1.HEIC"), clean) < 2
    monkeypatch.setattr(pictures, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"IMG_1\.HEIC.*heic extra: pip install"):
        list_pictures([tmp_path])


def test_junk_under_transparent_pixels_is_dropped(tmp_path, clean):
    junk = np.random.default_rng(0).integers(0, 256, clean.shape, np.uint8) * np.uint8([1, 1, 1, 0])
    Image.fromarray(np.where(clean[..., 3:] > 0, clean, junk)).save(tmp_path / "a.png")
    assert np.array_equal(read_rgba(tmp_path / "a.png"), clean)


def test_a_folder_gives_its_pictures_in_natural_order(tmp_path, clean):
    names = ["a.png", "view1.png", "View2.PNG", "view10.png"]
    for name in names:
        Image.fromarray(clean).save(tmp_path / name)
    for name in ("._a.png", "notes.txt", "Thumbs.db"):
        (tmp_path / name).write_text("no picture")
    assert [path.name for path in list_pictures([tmp_path])] == names


def test_limits_are_checked_from_headers(tmp_path):
    for name, side in (("fits.png", 14_000), ("large.png", 14_200), ("huge.png", 90_000)):
        (tmp_path / name).write_bytes(png(side, side, 8, 6))
    assert len(list_pictures([tmp_path / "fits.png"] * 64)) == 64
    with pytest.raises(InputError, match="limit is 64"):
        list_pictures([tmp_path / "fits.png"] * 65)
    for name in ("large.png", "huge.png"):
        with pytest.raises(InputError, match=f"{name} has more than 200 megapixels"):
            list_pictures([tmp_path / name])


@pytest.mark.parametrize("suffix", ["png", "jpg", "webp", "tif", "avif"])
def test_a_truncated_file_is_named(tmp_path, clean, suffix):
    path = tmp_path / f"half.{suffix}"
    Image.fromarray(on_white(clean)).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError, match=f"half.{suffix}.*damaged"):
        read_rgba(path)


def test_what_is_no_picture_is_named(tmp_path):
    (tmp_path / "text.png").write_text("<html>Not found</html>")
    (tmp_path / "nothing.png").touch()
    (tmp_path / "bare").mkdir()
    messages = {"text.png": "is not a", "nothing.png": "is not a", "gone.png": "does not exist", "bare": "holds no"}
    for name, message in messages.items():
        with pytest.raises(InputError, match=f"{name} {message}"):
            list_pictures([tmp_path / name])


@pytest.mark.parametrize(
    "draw",
    [
        lambda solid: solid,
        lambda solid: solid.astype(np.uint8),
        lambda solid: solid.astype(np.uint16),
        lambda solid: solid * np.uint16(65535),
        lambda solid: solid[..., None] * np.uint8([255, 0, 0]),
        lambda solid: solid[..., None] * np.uint8([0, 0, 0, 255]),
        lambda solid: solid.repeat(2, 0).repeat(2, 1),
    ],
    ids=["1-bit", "0 and 1", "deep ids", "16-bit", "red", "alpha", "twice the size"],
)
def test_masks_as_people_save_them(tmp_path, clean, draw):
    solid = clean[..., 3] > 127
    Image.fromarray(draw(solid)).save(tmp_path / "mask.png")
    assert np.mean((np.asarray(read_mask(tmp_path / "mask.png", (96, 128))) > 127) != solid) < 0.001


def test_a_wrong_mask_is_named(tmp_path, clean):
    Image.fromarray(255 - clean[..., 3]).save(tmp_path / "mask.png")
    with pytest.raises(InputError, match=r"mask\.png.*Invert"):
        read_mask(tmp_path / "mask.png", (96, 128))
    with pytest.raises(InputError, match=r"mask\.png is 96 x 128"):
        read_mask(tmp_path / "mask.png", (128, 96))


@pytest.mark.parametrize(("size", "fov"), [((60, 90), math.degrees(2 * math.atan(18 / 50))), ((90, 90), None)])
def test_the_lens_from_exif_holds_unless_the_photo_was_cropped(tmp_path, size, fov):
    exif, tags = Image.Exif(), ExifTags.Base
    taken = {tags.FocalLengthIn35mmFilm: 50, tags.ExifImageWidth: 6000, tags.ExifImageHeight: 4000}
    exif.get_ifd(ExifTags.IFD.Exif).update(taken)
    Image.new("RGB", size).save(tmp_path / "a.jpg", exif=exif)
    assert read_fov(tmp_path / "a.jpg") == pytest.approx(fov)


def test_reading_inputs_imports_no_model_library(tmp_path):
    paths = objects.save_pictures(tmp_path, objects.views())
    Image.fromarray(on_white(read_rgba(paths[1]))).save(paths[1])
    code = (
        "import sys; from dcpp.inputs.posed import Posing, read_inputs; read_inputs(sys.argv[1:], Posing());"
        "print(sorted({'torch', 'rembg', 'transformers'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", code, *paths], text=True).strip() == "[]"
