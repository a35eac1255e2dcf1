"""Cut-outs by mask, alpha, backdrop and model, and turnaround sheets."""

import numpy as np
import objects
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageFont
from scipy import ndimage

from dcpp.errors import InputError
from dcpp.inputs import segmenter
from dcpp.inputs.cutout import bounds_of
from dcpp.inputs.posed import Posing, read_inputs

AS_GIVEN = {"elevations": [0], "fov": 30, "distance": 2.6}  # exact cameras keep the frame
WHITE = (255, 255, 255)


@pytest.fixture(scope="module")
def front():
    return objects.view(0, size=256).rgba


def over(background, rgba):
    """``background`` is a colour or a picture."""
    backdrop = np.broadcast_to(background, (*rgba.shape[:2], 3)).clip(0, 255).astype(np.uint8)
    return Image.alpha_composite(Image.fromarray(backdrop).convert("RGBA"), Image.fromarray(rgba)).convert("RGB")


def cut(tmp_path, picture, name="a.png", posing=None, **options):
    picture.save(tmp_path / name, **options)
    return read_inputs([tmp_path / name], Posing(**AS_GIVEN, **posing or {})).views[0].rgba


def iou(rgba, truth):
    solid, expected = rgba[..., 3] > 127, truth[..., 3] > 127
    return (solid & expected).sum() / (solid | expected).sum()


def drawn(draw_on, size=256):
    """RGBA, antialiased: ``draw_on`` draws at four times the size."""
    picture = Image.new("RGBA", (4 * size, 4 * size))
    draw_on(ImageDraw.Draw(picture))
    return np.array(picture.reduce(4))


def room(size=256):
    """A busy background, never red."""
    patches = np.random.default_rng(0).integers(0, 256, (12, 12, 3), np.uint8)
    patches[..., 0] //= 8
    return np.asarray(Image.fromarray(patches).resize((size, size), Image.Resampling.BICUBIC))


@pytest.mark.parametrize("quality", [None, 70])
@pytest.mark.parametrize("colour", [WHITE, (0, 0, 0), (128, 128, 128), (0, 255, 0), (200, 220, 240)])
def test_plain_backdrops(tmp_path, front, colour, quality):
    rgba = cut(tmp_path, over(colour, front), "a.jpg" if quality else "a.png", quality=quality)
    assert iou(rgba, front) > (0.97 if quality else 0.99)
    assert np.abs(np.subtract(bounds_of(rgba[..., 3] > 0), bounds_of(front[..., 3] > 0))).max() <= 2


@pytest.mark.parametrize("colour", [WHITE, (0, 0, 0), (0, 0, 255)])
def test_a_keyed_edge_is_soft_and_has_none_of_the_backdrop(tmp_path, colour):
    disc = drawn(lambda draw: draw.ellipse((200, 200, 800, 800), objects.BODY))
    rgba = cut(tmp_path, over(colour, disc))
    assert np.abs(rgba[..., 3].astype(int) - disc[..., 3]).max() < 30
    assert objects.is_colour(rgba[rgba[..., 3] > 0], objects.BODY, 20).all()


def test_a_grainy_gradient(tmp_path, front):
    wall = np.linspace(235, 180, 256)[:, None, None] + np.random.default_rng(0).normal(0, 2, (256, 256, 3))
    assert iou(cut(tmp_path, over(wall, front)), front) > 0.98


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_a_soft_shadow_leaves_no_slab(tmp_path, front, name):
    shade = Image.new("L", (256, 256))
    ImageDraw.Draw(shade).ellipse((40, 200, 220, 232), 100)
    floor = 255 - np.asarray(shade.filter(ImageFilter.GaussianBlur(6)))[..., None]
    assert iou(cut(tmp_path, over(floor, front), name, quality=90), front) > 0.975


def test_opaque_alpha_is_no_mask(tmp_path, front):
    assert iou(cut(tmp_path, over(WHITE, front).convert("RGBA")), front) > 0.99


def test_white_parts_stay_on_white(tmp_path):
    def snowman(draw):
        draw.ellipse((300, 420, 760, 900), (246, 246, 246))
        draw.ellipse((330, 100, 730, 500), objects.BODY)
        draw.ellipse((470, 270, 530, 330), WHITE)  # an eye

    truth = drawn(snowman)
    rgba = cut(tmp_path, over(WHITE, truth))
    assert iou(rgba, truth) > 0.98
    assert rgba[75, 125].tolist() == [255] * 4


@pytest.mark.parametrize("name", ["a.png", "a.jpg"])
def test_a_ring_keeps_its_hole(tmp_path, name):
    ring = drawn(lambda draw: draw.ellipse((150, 150, 870, 870), outline=objects.ARM, width=200))
    rgba = cut(tmp_path, over(WHITE, ring), name)
    assert iou(rgba, ring) > 0.98
    assert rgba[128, 128, 3] == 0


@pytest.mark.parametrize("cameras", ["estimated", "options", "file"])
@pytest.mark.parametrize(("seen_from_behind", "alpha"), [(WHITE, 0), (objects.BODY, 255)])
def test_the_opposite_view_tells_a_white_belly_from_a_hole(tmp_path, seen_from_behind, alpha, cameras):
    objects.save_posed(tmp_path, objects.views())
    posings = {"options": Posing(None, [0], 10, 7), "file": Posing(cameras=tmp_path / "transforms.json")}
    for name, middle in (("front.png", WHITE), ("back.png", seen_from_behind)):
        disc = drawn(lambda draw, middle=middle: draw.ellipse((150, 150, 870, 870), middle, objects.BODY, 200))
        over(WHITE, disc).save(tmp_path / name)
    rgba = read_inputs([tmp_path / "front.png", tmp_path / "back.png"], posings.get(cameras, Posing())).views[0].rgba
    assert rgba[len(rgba) // 2, len(rgba) // 2].tolist() == [alpha] * 4


def test_a_mask_file_settles_it(tmp_path, front):
    Image.fromarray(front[..., 3]).save(tmp_path / "mask.png")
    rgba = cut(tmp_path, over(room(), front), posing={"masks": [tmp_path / "mask.png"]})
    assert np.array_equal(rgba[..., 3], front[..., 3])


def test_a_box_picks_from_a_picture_with_alpha(tmp_path, front):
    rgba = cut(tmp_path, Image.fromarray(np.hstack([front, front])), posing={"boxes": [(256, 0, 600, 256)]})
    assert np.array_equal(rgba[..., 3], np.hstack([0 * front, front])[..., 3])
    with pytest.raises(InputError, match=r"--box.*a\.png, which is 256 x 256"):
        cut(tmp_path, Image.fromarray(front), posing={"boxes": [(0.1, 0.1, 0.9, 0.9)]})


@pytest.mark.parametrize(
    "blank", [Image.new("RGBA", (64, 64)), Image.new("RGB", (64, 64), WHITE), Image.new("L", (1, 1))]
)
def test_an_empty_cut_out_is_named(tmp_path, blank):
    with pytest.raises(InputError, match=r"a\.png is empty"):
        cut(tmp_path, blank)


def test_a_large_photo_keeps_detail_up_to_the_limit(tmp_path, front):
    photo = Image.new("RGB", (4000, 3000), WHITE)
    photo.paste(over(WHITE, front).resize((700, 700), Image.Resampling.LANCZOS), (2500, 900))
    photo.save(tmp_path / "a.jpg", quality=90)
    Image.fromarray(front).resize((3400, 3400), Image.Resampling.NEAREST).save(tmp_path / "b.tif")
    views = read_inputs([tmp_path / "a.jpg", tmp_path / "b.tif"], Posing(azimuths=[0, 0])).views
    heights = [(view.rgba[..., 3] > 127).any(axis=1).sum() for view in views]
    assert heights == pytest.approx([(front[..., 3] > 127).any(axis=1).sum() * 700 / 256, 2048], rel=0.01)


def test_many_views_keep_fewer_pixels_each(tmp_path, monkeypatch):
    monkeypatch.setattr("dcpp.inputs.cutting.OBJECT_SIDE", 64)
    paths = objects.save_pictures(tmp_path, objects.views([0]))
    pixels = [sum(view.rgba.size for view in read_inputs(paths * n, Posing(azimuths=[0] * n)).views) for n in (8, 64)]
    assert pixels[1] < 1.5 * pixels[0]


def sheet(azimuths, columns, ruled):
    """Captioned views on nothing, each with a loose hat and a loose shadow."""
    page = Image.new("RGBA", (200 * columns + 40, 260 * -(-len(azimuths) // columns)))
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(15)
    for index, view in enumerate(objects.views(azimuths, size=200, fov=8, distance=9)):
        x, y = 20 + 200 * (index % columns), 260 * (index // columns) + 20
        for level in (y + 50, y + 120) if ruled and index % columns == 0 else ():
            draw.line((5, level, page.width - 5, level), (150, 150, 200))
        page.alpha_composite(Image.fromarray(view.rgba), (x, y))
        draw.ellipse((x + 85, y - 2, x + 115, y + 12), (120, 0, 160))
        draw.ellipse((x + 55, y + 186, x + 145, y + 196), (90, 90, 90))
        draw.text((x + 60, y + 204), f"VIEW no. {index + 1}", "black", font)
    return np.array(page)


@pytest.mark.parametrize("ruled", [False, True])
@pytest.mark.parametrize(("name", "columns"), [("row.png", 4), ("grid.png", 2), ("row.jpg", 4), ("column.jpg", 1)])
def test_a_sheet_is_split_in_reading_order(tmp_path, name, columns, ruled):
    azimuths = [0, 90, 180, 270]
    page = sheet(azimuths, columns, ruled)
    (Image.fromarray(page) if name.endswith("png") else over(WHITE, page)).save(tmp_path / name, quality=90)
    posed = read_inputs([tmp_path / name], Posing())
    assert [view.camera.azimuth for view in posed.views] == azimuths
    for view, truth in zip(posed.views, objects.views(azimuths, size=200, fov=8, distance=9), strict=True):
        solid = view.rgba[..., 3] > 127
        (left, top, right, bottom), expected = bounds_of(solid), bounds_of(truth.rgba[..., 3] > 127)
        assert (right - left, bottom - top) == pytest.approx((expected[2] - expected[0], expected[3] + 2), abs=2)
        assert ndimage.label(solid)[1] == 2  # the figure and its hat
        assert (objects.is_colour(view.rgba, objects.MARK).sum() > 300) == (view.camera.azimuth == 180)


def test_one_azimuth_keeps_a_picture_whole_and_a_wrong_count_is_named(tmp_path, front):
    Image.fromarray(np.hstack([front, front])).save(tmp_path / "pair.png")
    (view,) = read_inputs([tmp_path / "pair.png"], Posing(azimuths=[0])).views
    assert (view.rgba[..., 3] > 127).sum() == 2 * (front[..., 3] > 127).sum()
    with pytest.raises(InputError, match="--azimuths has 3 values for 2 views"):
        read_inputs([tmp_path / "pair.png"], Posing(azimuths=[0, 90, 180]))


def test_a_thin_spear_is_no_guide_line(tmp_path, front):
    armed = front.copy()
    armed[10:215, 190:192] = (0, 0, 0, 255)
    Image.fromarray(armed).save(tmp_path / "a.png")
    (view,) = read_inputs([tmp_path / "a.png"], Posing()).views
    assert (view.rgba[..., 3] > 127).sum() == (armed[..., 3] > 127).sum()


@pytest.fixture
def rembg_home(tmp_path, monkeypatch):
    """Where rembg looks for its models. It cannot download any."""

    def unreachable(*arguments, **options):
        raise ConnectionError("no network")

    monkeypatch.setenv("U2NET_HOME", str(tmp_path))
    monkeypatch.setattr("pooch.retrieve", unreachable)
    segmenter.shared_segmenter.cache_clear()
    yield tmp_path
    segmenter.shared_segmenter.cache_clear()


def test_a_photo_goes_to_rembg_which_is_loaded_once(tmp_path, rembg_home):
    import onnx.parser

    finds_red = """
        <ir_version: 8, opset_import: ["" : 13]>
        red (float[1, 3, 320, 320] picture) => (float[1, 1, 320, 320] mask) <float[1, 3, 1, 1] weights = {9, 0, 0}> {
            logits = Conv(picture, weights)
            mask = Sigmoid(logits)
        }
    """
    onnx.save(onnx.parser.parse_model(finds_red), rembg_home / "u2net.onnx")
    truth = drawn(lambda draw: draw.polygon([(200, 100), (900, 500), (300, 800)], objects.NOSE))
    over(room(), truth).save(tmp_path / "a.png")
    for _ in range(2):
        posed = read_inputs([tmp_path / "a.png"], Posing(**AS_GIVEN))
        assert iou(posed.views[0].rgba, truth) > 0.97
        assert "a.png with rembg's u2net" in posed.notes[0]
        (rembg_home / "u2net.onnx").unlink(missing_ok=True)


@pytest.mark.slow
def test_sam_serves_a_box_and_takes_over_from_rembg(tmp_path, rembg_home, front, monkeypatch):
    from transformers import SamModel

    encode, embeddings = SamModel.get_image_embeddings, []

    def once(model, pixels):  # both runs show it the same photo
        embeddings.append(embeddings[0] if embeddings else encode(model, pixels))
        return embeddings[0]

    monkeypatch.setattr(SamModel, "get_image_embeddings", once)
    monkeypatch.setattr(segmenter, "_SIDE", 200)  # so that the box has to be scaled
    over(room(), front).save(tmp_path / "a.png")
    for boxes in (None, [bounds_of(front[..., 3] > 0)]):
        posed = read_inputs([tmp_path / "a.png"], Posing(**AS_GIVEN, boxes=boxes))
        assert iou(posed.views[0].rgba, front) > 0.9
        assert "with SAM" in posed.notes[0]
