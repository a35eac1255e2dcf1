"""One side view for both sides. The true other side is rendered from the mesh."""

import shutil
from dataclasses import replace

import numpy as np
import objects
import pytest
from fields import photograph
from PIL import Image, ImageDraw

import dcpp
from dcpp.data.model import plain
from dcpp.data.primitives import superellipsoid
from dcpp.data.render import MeshRenderer
from dcpp.geometry.likeness import on_white, outline_iou, psnr
from dcpp.geometry.view import View
from dcpp.inputs.pictures import read_rgba
from dcpp.predict import predict
from dcpp.surface.hints import render_hint
from dcpp.surface.paint import Painter
from dcpp.surface.symmetry import reflections

SPOT = (40, 60, 220)


def lump(radii, centre, colour):
    return replace(superellipsoid().moved(np.array(radii), centre), texture=plain(colour))


def animal():
    """It faces +Z, and has a flat spot on each flank that the front and back hardly show."""
    return [
        lump((0.25, 0.25, 0.42), (0, -0.1, -0.05), objects.BODY),
        lump((0.17, 0.17, 0.17), (0, 0.22, 0.3), objects.HEAD),
        lump((0.03, 0.1, 0.12), (0.226, -0.1, -0.05), SPOT),
        lump((0.03, 0.1, 0.12), (-0.226, -0.1, -0.05), SPOT),
    ]


def views_of(parts, azimuths, elevation=0.0, **lens):
    cameras = [objects.camera(azimuth, elevation, **lens) for azimuth in azimuths]
    return [View(MeshRenderer(parts).render(at).rgba, at) for at in cameras]


@pytest.mark.parametrize(
    ("azimuths", "elevation", "shift"),
    [((0, 90, 180), 0, 0), ((0, 270), 25, 0), ((180, 50), 10, 0), ((0, 90, 180), 15, 0.12)],
)
def test_the_reflection_is_what_its_camera_would_see(azimuths, elevation, shift):
    parts = [part.moved(1.0, (shift, 0, 0)) for part in animal()]
    views = views_of(parts, azimuths, elevation, fov=10, distance=8)
    (reflection,) = reflections(views)
    truth = MeshRenderer(parts).render(reflection.camera).rgba
    assert reflection.trust == 1
    assert reflection.camera.position[0] * views[1].camera.position[0] < 0
    assert outline_iou(reflection.rgba, truth) > 0.98
    assert psnr(on_white(reflection.rgba), on_white(truth)) > 28


@pytest.mark.parametrize("azimuths", [(0,), (90,), (0, 180), (0, 20), (45, 135), (0, 90, 180, 270), (0, 90, 315)])
def test_it_takes_a_head_on_view_and_one_side_alone(azimuths):
    assert reflections(views_of(animal(), azimuths)) == ()


def test_one_arm_forbids_it():
    assert reflections(objects.views((0, 90, 180))) == ()


def colour_trusts(views):
    return [view.trust for view in reflections(views)]


def test_a_print_or_a_half_of_another_colour_leaves_only_the_shape():
    random = np.random.default_rng(0)
    ball = superellipsoid().moved(0.45)
    printed = replace(ball, texture=random.integers(0, 256, (12, 12, 3), dtype=np.uint8))
    halved = replace(ball, texture=plain((255,) * 3), colours=np.where(ball.vertices[:, :1] > 0, (1, 0, 0), (0, 0, 1)))
    assert [colour_trusts(views_of([each], (0, 90, 180))) for each in (ball, printed, halved)] == [[1], [0], [0]]


def test_so_does_a_small_mark_on_one_flank():
    assert colour_trusts(views_of(animal()[:3], (0, 90, 180), fov=10, distance=8)) == [0]


def test_lettering_on_the_side_of_a_plain_box_is_not_mirrored(quick):
    views = views_of([replace(superellipsoid(0.15, 0.15).moved(0.3), texture=plain(objects.BODY))], (0, 90, 180))
    assert colour_trusts(views) == [1]
    side = Image.fromarray(views[1].rgba)
    ImageDraw.Draw(side).text((64, 64), "MILK", "black", anchor="mm", font_size=22)
    views[1] = replace(views[1], rgba=np.asarray(side))
    painter = Painter(predict(views, quick, lambda stage: None).surface, views)
    lettered, other = (render_hint(painter, objects.camera(azimuth)).rgba for azimuth in (90, 270))
    assert len(painter.surface.reflected) == 1
    assert spot_area(lettered, (0, 0, 0)) > 50
    assert spot_area(other, (0, 0, 0)) == 0


def test_a_front_that_the_frame_cuts_off_does_not_tell_the_middle():
    box = replace(superellipsoid(0.15, 0.15).moved(0.3), texture=plain(objects.BODY))
    front, side = views_of([box], (0, 90))
    cut = View(np.ascontiguousarray(front.rgba[:, 50:]), front.camera.cropped((50, 0, 128, 128), 78, 128))
    assert [len(reflections([each, side])) for each in (front, cut)] == [1, 0]


def test_light_from_one_side_does_not():
    views = views_of(animal(), (0, 90, 180))
    shade = np.stack([*[np.linspace(0.6, 1, 128)] * 3, np.ones(128)], axis=1)
    assert colour_trusts([replace(view, rgba=(view.rgba * shade).astype(np.uint8)) for view in views]) == [1]


@pytest.fixture(scope="module")
def results(tmp_path_factory, quick):
    """From front, side and back; with symmetry and without."""
    paths = objects.save_posed(tmp_path_factory.mktemp("animal"), views_of(animal(), (0, 90, 180)))
    views = dcpp.ViewOptions(target_azimuths=[90, 270], size=64)
    return [
        dcpp.generate(paths[0].parent, tmp_path_factory.mktemp("result"), views=views, mesh=None, model=model)
        for model in (quick, replace(quick, symmetry=False))
    ]


def spot_area(rgba, colour=SPOT):
    return int((objects.is_colour(rgba, colour) & (rgba[..., 3] > 127)).sum())


def test_the_unseen_flank_gets_its_spot_and_the_user_is_told(results):
    (seen, mirrored), (_, guessed) = ([spot_area(read_rgba(path)) for path in result.views] for result in results)
    assert mirrored == pytest.approx(seen, rel=0.15)
    assert guessed < 0.7 * seen
    assert ["--no-symmetry" in (result.folder / "index.html").read_text() for result in results] == [True, False]


def test_a_later_mesh_has_the_spot_too(results):
    dcpp.mesh(results[0].folder, dcpp.MeshOptions(faces=1000, texture_size=256))
    seen, mirrored = (photograph(results[0].folder / "mesh.glb", objects.camera(each)).rgba for each in (90, 270))
    assert spot_area(mirrored) == pytest.approx(spot_area(seen), rel=0.15)


def test_a_later_mesh_can_do_without(results, cli, tmp_path):
    folder = shutil.copytree(results[0].folder, tmp_path / "copy")
    status, _, err = cli("mesh", folder, "--no-symmetry", "--faces", "1000", "--texture-size", "256")
    assert (status, "without symmetry" in err) == (0, True)
    assert (folder / "surface.npz").read_bytes() == (results[0].folder / "surface.npz").read_bytes()
    seen, guessed = (photograph(folder / "mesh.glb", objects.camera(each)).rgba for each in (90, 270))
    assert spot_area(guessed) < 0.7 * spot_area(seen)


@pytest.mark.parametrize("painted", [0, 1])
def test_paint_on_one_flank_stays_on_that_flank(results, quick, tmp_path, painted):
    rgba = read_rgba(results[0].views[painted]).copy()
    area = spot_area(rgba)
    rgba[objects.is_colour(rgba, SPOT), :3] = objects.ARM
    Image.fromarray(rgba).save(tmp_path / "new.png")
    options = dcpp.EditOptions(azimuth=(90, 270)[painted], image=tmp_path / "new.png")
    edited = dcpp.edit(results[0].folder, options, tmp_path / "edited", model=quick)
    this, other = (read_rgba(edited.views[index]) for index in (painted, 1 - painted))
    assert spot_area(this, objects.ARM) == pytest.approx(area, rel=0.2)
    assert spot_area(other) == pytest.approx(area, rel=0.2)
    assert spot_area(other, objects.ARM) == 0
    assert ("--no-symmetry" in (edited.folder / "index.html").read_text()) == (painted == 0)
