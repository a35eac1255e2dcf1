"""The cameras that users' pictures get, and views that disagree."""

import json
from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import objects
import pytest
from PIL import Image
from test_inputs_posed import FLAT, overlaps, save_cropped, solid_of

import dcpp
from dcpp.data.lighting import Light
from dcpp.data.model import Part, load_model, plain
from dcpp.data.render import MeshRenderer
from dcpp.errors import InputError
from dcpp.geometry.likeness import on_white, outline_iou, psnr
from dcpp.geometry.view import View
from dcpp.inputs.posed import Posing, read_inputs
from dcpp.inputs.transforms import read_folder
from dcpp.lifting.reconstruct import reconstruct
from dcpp.surface.hints import render_hint
from dcpp.surface.paint import Painter

QUARTERS = [0, 90, 180, 270]
DRAWN = {"size": 256, "fov": 2.4, "distance": 30}


@cache
def creature(number):
    """A lit animal (0 or 2) or figure (1), which the prior was not trained on."""
    parts = defaultdict(dict)
    with np.load(Path(__file__).parent / "fixtures" / "creatures.npz") as arrays:
        for key in arrays:
            owner, part, field = key.split("/")
            if owner == str(number):
                parts[part][field] = arrays[key]
    return MeshRenderer([Part(**fields) for fields in parts.values()], Light(rays=10_000))


def shots(renderer, azimuths, elevations=0, size=200, **lens):
    angles = zip(azimuths, np.broadcast_to(elevations, len(azimuths)), strict=True)
    return [renderer.render(objects.camera(*each, size, **lens)) for each in angles]


def angles_of(posed):
    return np.array([(view.camera.azimuth, view.camera.elevation) for view in posed.views]).T


def art(raised=0.07, azimuths=(0, 180), **lens):
    """The figure, with its arm higher in the back view."""
    *rest, arm = objects.figure()
    views = objects.views(azimuths, **lens)
    back = MeshRenderer([*rest, arm.moved(1.0, (0, raised, 0))]).render(objects.camera(180, **lens))
    return [back if azimuth == 180 else view for azimuth, view in zip(azimuths, views, strict=True)]


def arm_height(view):
    """Of its outer half, as a share of the figure's height."""
    solid = solid_of(view)
    rows, columns = np.nonzero(objects.is_colour(view.rgba, objects.ARM) & solid)
    away = np.abs(columns - np.nonzero(solid)[1].mean())
    top, bottom = np.flatnonzero(solid.any(axis=1))[[0, -1]]
    return (bottom - rows[away > np.median(away)].mean()) / (bottom - top)


@pytest.mark.parametrize(("azimuths", "limit"), [(QUARTERS, 3), ([0, 180], 10), ([30], 12)])
def test_pictures_from_above_get_their_elevation(tmp_path, azimuths, limit):
    errors = []
    for seed, elevation in enumerate((25, 15, 30)):
        paths = save_cropped(tmp_path, shots(creature(seed), azimuths, elevation, fov=40, distance=2))
        posed = read_inputs(paths, Posing(azimuths))
        errors.append(np.abs(angles_of(posed)[1] - elevation).max())
        assert posed.suspicions == []
    assert np.median(errors) < limit
    assert "Estimated: elevation" in posed.notes[-1]


def test_flat_colours_from_above_are_not_taken_for_a_drawing(tmp_path):
    posed = read_inputs(save_cropped(tmp_path, objects.views(QUARTERS, 25, size=200)), Posing(QUARTERS))
    assert angles_of(posed)[1] == pytest.approx(25, abs=5)
    assert not any(posed.originals)


def test_colours_settle_the_elevation_where_round_outlines_do_not(tmp_path):
    lit = MeshRenderer(objects.figure(), Light(rays=10_000))
    posed = read_inputs(save_cropped(tmp_path, shots(lit, QUARTERS, fov=8, distance=9)), Posing(QUARTERS))
    assert angles_of(posed)[1] == pytest.approx(0, abs=3)


def test_the_lens_is_estimated_and_a_drawing_does_not_taper(tmp_path):
    def distances(elevation, **lens):
        sets = (save_cropped(tmp_path, shots(creature(seed), QUARTERS, elevation, **lens)) for seed in range(3))
        return [read_inputs(paths, Posing(QUARTERS)).views[0].camera.distance for paths in sets]

    drawing = read_inputs(save_cropped(tmp_path, objects.views(QUARTERS, **DRAWN)), Posing(QUARTERS))
    assert min(view.camera.distance for view in drawing.views) > 20
    assert "no perspective" in drawing.notes[-1]
    assert np.median(distances(0, fov=1, distance=70)) > 10  # shaded: the outlines alone must tell
    assert np.median(distances(15, fov=50, distance=1.6)) == pytest.approx(1.6, rel=0.3)


def test_rough_azimuths_are_refined(tmp_path):
    stated = np.arange(0, 360, 60)
    true = stated + np.array([12, -15, 6, -9, 14, -8])
    paths = save_cropped(tmp_path, shots(creature(0), true, [20, 24, 15, 22, 17, 20]))
    azimuths, elevations = angles_of(read_inputs(paths, Posing(stated.tolist())))
    assert np.abs((azimuths - true + 180) % 360 - 180).mean() < 3
    assert elevations == pytest.approx([20, 24, 15, 22, 17, 20], abs=4)


@pytest.mark.parametrize(
    ("azimuths", "lens", "options"),
    [
        ((0, 180), DRAWN, {}),
        ((0, 90, 180, 270), DRAWN, {}),
        ((0, 90, 180), {"size": 256}, {"fov": 30, "elevations": [0]}),
    ],
)
def test_an_arm_drawn_higher_at_the_back_meets_its_front_and_the_cameras_stay_level(tmp_path, azimuths, lens, options):
    views = art(0.07, azimuths, **lens)
    posed, back = read_inputs(objects.save_pictures(tmp_path, views), Posing(azimuths, **options)), azimuths.index(180)
    np.testing.assert_allclose(angles_of(posed), [azimuths, np.zeros(len(azimuths))], atol=1e-6)
    assert options or min(view.camera.distance for view in posed.views) > 20
    before, after = (arm_height(each[back]) - arm_height(each[0]) for each in (views, posed.views))
    assert before > 0.06
    assert abs(after) < before / 4
    assert "Bent to meet" in posed.notes[-1]
    assert posed.suspicions == []


def test_a_head_drawn_larger_at_the_front_is_not_put_down_to_perspective(tmp_path):
    views = art(0.07, **DRAWN)
    wider = Image.fromarray(views[0].rgba[:100]).transform((256, 100), Image.Transform.EXTENT, (10, 0, 246, 100))
    views[0].rgba[:100] = np.asarray(wider)
    posed = read_inputs(objects.save_pictures(tmp_path, views), Posing([0, 180]))

    def head_width(view):
        solid = solid_of(view)
        rows = np.flatnonzero(solid.any(axis=1))
        return solid[rows[0] : rows[0] + len(rows) // 5].sum() / len(rows) ** 2

    assert head_width(views[0]) > 1.05 * head_width(views[1])
    assert head_width(posed.views[0]) == pytest.approx(head_width(posed.views[1]), rel=0.02)


def test_views_that_agree_are_not_bent(tmp_path):
    posed = read_inputs(save_cropped(tmp_path, shots(creature(1), QUARTERS, 20)), Posing(QUARTERS))
    assert not any(posed.originals)
    assert overlaps(read_inputs(save_cropped(tmp_path, objects.views(**DRAWN)), Posing([0, 180])).views) > [0.97] * 2


def test_bent_art_keeps_its_limb_and_is_saved_and_judged_as_supplied(tmp_path, quick):
    views, options = art(**DRAWN), dcpp.MeshOptions(faces=1500, texture_size=128)
    settings = {"posing": Posing([0, 180]), "views": dcpp.ViewOptions(frames=1, size=32), "mesh": options}
    result = dcpp.generate(
        objects.save_pictures(tmp_path, views), tmp_path / "out", model=replace(quick, steps=0), **settings
    )
    renderer, cameras = MeshRenderer(load_model(result.meshes[0])), [v.camera for v in read_folder(result.folder).views]
    before = [renderer.render(camera) for camera in cameras]
    for index, (view, seen, agreement) in enumerate(zip(views, before, result.inputs, strict=True)):
        saved = Image.open(result.folder / f"inputs/00{index}.png")
        given = Image.fromarray(view.rgba)
        assert np.array_equal(saved.crop(saved.getbbox()), given.crop(given.getbbox()))
        assert agreement.outline_iou == pytest.approx(outline_iou(np.asarray(saved), seen.rgba), abs=0.012)
        arms = [objects.is_colour(rgba, objects.ARM).sum() for rgba in (view.rgba, seen.rgba)]
        assert arms[1] == pytest.approx(arms[0], rel=0.2)

    dcpp.mesh(result.folder, options)
    again = MeshRenderer(load_model(result.meshes[0]))
    assert all(psnr(on_white(again.render(seen.camera).rgba), on_white(seen.rgba)) > 33 for seen in before)

    listed = json.loads((result.folder / "transforms.json").read_text())
    listed["inputs"][1]["bend"]["moves"] = "AAAA"
    (result.folder / "transforms.json").write_text(json.dumps(listed))
    with pytest.raises(InputError, match=r'inputs\[1\] has a damaged "bend"'):
        dcpp.mesh(result.folder)


def test_left_and_right_swapped_are_named_with_the_mend(tmp_path, quick):
    names = ["front.png", "right.png", "back.png", "left.png"]
    paths = objects.save_pictures(tmp_path, shots(creature(0), QUARTERS, 15), names)
    views = dcpp.ViewOptions(frames=1, size=32)
    result = dcpp.generate(paths, tmp_path / "out", views=views, mesh=None, model=replace(quick, steps=0))
    (warning,) = result.warnings
    assert "swapped for right.png, left.png" in warning
    assert "--azimuths 0 90 180 270" in warning
    assert "swapped for right.png" in (result.folder / "index.html").read_text(encoding="utf-8")
    record = json.loads((result.folder / "run.json").read_text())
    assert record["suspicions"] == [warning]
    assert all({"azimuth", "elevation", "fov", "distance"} <= each.keys() for each in record["inputs"])


@pytest.mark.parametrize("side", [90, 270])
def test_a_side_gains_nothing_from_having_no_neighbour_to_compare_colours_with(tmp_path, side):
    paths = objects.save_pictures(tmp_path, shots(creature(2), [45, side], **FLAT), ["front_left.png", "side.png"])
    posed = read_inputs(paths, Posing())
    assert angles_of(posed)[0] == pytest.approx([45, side])
    assert posed.suspicions == []


def test_three_quarter_views_that_pass_for_sides_are_named_with_their_angles(tmp_path):
    def suspicions(azimuths):
        return read_inputs(save_cropped(tmp_path, shots(creature(1), azimuths, **FLAT)), Posing()).suspicions

    (doubt,) = suspicions([45, 180, 315])
    assert doubt.startswith("picture_a.png and picture_c.png") and "--azimuths 45 180 315" in doubt
    assert suspicions([90, 180, 270]) == []


@pytest.mark.parametrize("azimuths", [[0, 90, 180], QUARTERS])
def test_a_view_of_another_colour_is_named(tmp_path, azimuths):
    views = objects.views(azimuths, **FLAT)
    other = MeshRenderer([replace(part, texture=plain((150, 60, 200)), colours=None) for part in objects.figure()])
    views[1] = other.render(views[1].camera)
    (suspicion,) = read_inputs(objects.save_pictures(tmp_path, views), Posing(azimuths)).suspicions
    assert suspicion.startswith("picture_b.png seems to show another object")


def test_a_view_of_another_shape_is_named(tmp_path):
    azimuths = list(range(0, 360, 60))
    views = objects.views(azimuths, 20, size=200)
    squat = [part.moved(np.array([1.2, 0.45, 1.2])) for part in objects.figure()]
    views[3] = MeshRenderer(squat).render(views[3].camera)
    (suspicion,) = read_inputs(objects.save_pictures(tmp_path, views), Posing(azimuths)).suspicions
    assert suspicion.startswith("picture_d.png seems to show another object")


def seen_again(posed, like):
    """The pictures' surface from cameras placed, relative to the first, as ``like`` are."""
    painter = Painter(reconstruct(posed.views, detail=0.4), posed.views)
    return [render_hint(painter, camera).rgba for camera in like]


def test_what_lies_outside_a_frame_is_not_carved_away(tmp_path):
    views = objects.views([0, 90, 180], **FLAT)
    views[2] = View(views[2].rgba[:130], views[2].camera)
    posed = read_inputs(objects.save_pictures(tmp_path, views), Posing([0, 90, 180]))
    assert outline_iou(*seen_again(posed, [posed.views[0].camera]), posed.views[0].rgba) > 0.93


@pytest.mark.slow
def test_one_more_view_scores_better_on_the_same_targets(tmp_path):
    def boxed(rgba):
        picture = Image.fromarray(rgba)
        return on_white(np.asarray(picture.crop(picture.getbbox()).resize((64, 64), Image.Resampling.BOX)))

    scores = np.zeros((3, 2))
    for seed, more in np.ndindex(scores.shape):
        azimuths, targets = [0, 180, 90][: 2 + more], shots(creature(seed), (45, 135, 225, 315), 15, size=96)
        posed = read_inputs(save_cropped(tmp_path, shots(creature(seed), azimuths, 15)), Posing(azimuths))
        pairs = zip(seen_again(posed, [target.camera for target in targets]), targets, strict=True)
        scores[seed, more] = np.mean([psnr(boxed(made), boxed(target.rgba)) for made, target in pairs])
    assert scores[:, 1].mean() > scores[:, 0].mean() + 0.5
