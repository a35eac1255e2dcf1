"""The parts of calibration, against the pinhole camera, finite differences and torch."""

import json
from dataclasses import replace

import numpy as np
import objects
import pytest
import torch
from safetensors.numpy import load_file

from dcpp.calibration import network, prior
from dcpp.calibration.bends import NODES, Bend
from dcpp.calibration.coherence import Outlines
from dcpp.calibration.rig import ELEVATION, Rig
from dcpp.calibration.sketches import Distances, Sketch
from dcpp.data.objects import Objects
from dcpp.geometry.view import View
from dcpp.inputs.framing import squared
from dcpp.training.cameras import Rings, train


def true_rig(views, sketches):
    numbers = [
        [
            at.elevation,
            1 / at.distance,
            *sketch.place(np.array([at.cx, at.cy])),
            np.log(sketch.unit * at.distance / at.fx),
            at.azimuth,
            0,
        ]
        for at, sketch in zip((view.camera for view in views), sketches, strict=True)
    ]
    return Rig(np.array(numbers), np.full((len(views), 3), np.nan))


def test_a_sketch_holds_the_distance_to_a_disc():
    radii = np.hypot(*(np.indices((300, 400)) + 0.5 - [[[140]], [[230]]]))
    sketch = Sketch.of(np.dstack([(100.5 - radii).clip(0, 1) * 255] * 4).astype(np.uint8))
    assert np.linalg.norm(sketch.pixels(sketch.landmarks(80)) - (230, 140), axis=1) == pytest.approx(100, abs=0.2)
    x, y = sketch.place(np.array([[230.0, 140 - 60], [230 + 110, 140], [230, 140 + 400]])).T
    for grid in (sketch.distance, sketch.wrapped):
        assert Distances([grid])(np.zeros(3, int), x, y) * sketch.unit == pytest.approx([-40, 10, 300], abs=1)


@pytest.mark.parametrize("lens", [(np.nan,) * 3, (0.2, -0.1, 2.5)])
def test_a_rig_projects_as_its_pinhole_does_and_knows_its_rates(lens):
    sketch, random = Sketch.of(objects.view().rgba), np.random.default_rng(0)
    rig = Rig(np.array([[25, 0.4, 0.05, -0.1, -0.2, 70, 6]]), np.array([lens]))
    points = np.column_stack([random.uniform(-0.5, 0.5, (9, 3)), np.ones(9)])
    seen = points @ rig.matrices[0].T
    pixels, _ = rig.camera(0, sketch, (128, 128)).project(points[:, :3])
    assert sketch.pixels(seen[:, :2] / seen[:, 3:]) == pytest.approx(pixels)
    change = random.normal(0, 1e-4, 7)
    moved = points @ rig.holding(rig.numbers + change).matrices[0].T
    assert seen @ np.tensordot(change, rig.rates[0], 1).T == pytest.approx(moved - seen, abs=2e-7)


def test_outlines_are_coherent_under_their_own_cameras_only():
    views = objects.views((0, 70, 180, 250), 20, size=200)
    sketches = [Sketch.of(view.rgba) for view in views]
    rig = true_rig(views, sketches)
    outlines = Outlines.of([each.landmarks(128) for each in sketches], [each.distance for each in sketches], rig)
    assert outlines.misses(rig).gaps.max(initial=0) < 0.004
    assert outlines.misses(rig.holding(rig.numbers + 15 * np.eye(7)[ELEVATION])).gaps.max() > 0.015


def test_the_prior_trains_and_numpy_runs_what_torch_saved(tmp_path, monkeypatch):
    monkeypatch.setattr("dcpp.training.cameras.BATCH", 4)
    rings = Rings.rendered(Objects(), 1, np.random.default_rng(0))
    layers = train(rings, rings, steps=2)
    layers.save(tmp_path / "prior.safetensors")
    saved = load_file(tmp_path / "prior.safetensors")
    assert {name: each.shape for name, each in saved.items()} == {n: e.shape for n, e in prior._weights().items()}
    monkeypatch.setattr(prior, "_weights", lambda: saved)
    squares, aspects = rings.squares / 255, rings.facts[..., 7]
    with torch.no_grad():
        wanted = network.look(layers, squares, aspects)
    for found, expected in zip(network.look(prior._layer, squares.numpy(), aspects.numpy()), wanted, strict=True):
        assert expected.max() > 0.05
        np.testing.assert_allclose(found, expected, atol=3e-3)


def test_a_bend_moves_the_picture_and_survives_padding_and_json():
    view = objects.view(size=(160, 200))
    at = view.camera
    box = (np.array([[-20, 0], [180, 200]]) - (at.cx, at.cy)) / at.fx
    bend = Bend(box, np.full((NODES, NODES, 2), (1 / 50, -1 / 100), np.float16))
    assert np.abs(bend(view).rgba[2:, :-4].astype(int) - view.rgba[:-2, 4:]).mean() < 0.05
    uneven = replace(bend, moves=np.random.default_rng(0).normal(0, 0.002, (NODES, NODES, 2)).astype(np.float16))
    elsewhere = View(view.rgba, at.moved(np.eye(3), 0.3, 2))
    again = Bend.from_json(json.loads(json.dumps(uneven.to_json())))
    assert np.array_equal(again(squared(elsewhere)).rgba, squared(uneven(view)).rgba)
