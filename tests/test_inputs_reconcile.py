from dataclasses import replace

import numpy as np
import objects

from dcpp.data.render import MeshRenderer
from dcpp.geometry.view import View
from dcpp.inputs.reconcile import reconciled

LENS = {"size": 256, "fov": 2.4, "distance": 30}


def with_arm_raised(by):
    *rest, arm = objects.figure()
    back = objects.camera(180, **LENS)
    return View(MeshRenderer([*rest, arm.moved(1.0, (0, by, 0))]).render(back).rgba, back, "back")


def arm_height(view):
    rows, columns = np.nonzero(objects.is_colour(view.rgba, objects.ARM) & (view.rgba[..., 3] > 127))
    points = view.camera.position + 30 * view.camera.rays(np.column_stack([columns, rows]) + 0.5)
    return points[points[:, 0] > 0.25, 1].mean()


def test_an_arm_drawn_higher_at_the_back_meets_its_front_half_way():
    notes = []
    front, back = reconciled([objects.view(0, **LENS), with_arm_raised(0.06)], notes)
    np.testing.assert_allclose([arm_height(front), arm_height(back)], 0.03, atol=0.006)
    assert "az0 and back" in notes[0]


def test_views_that_agree_or_are_near_or_are_not_opposite_stay_as_they_are():
    raised = with_arm_raised(0.06)
    near = [objects.view(0), replace(raised, camera=objects.camera(180, size=256))]
    for views in (objects.views((0, 180), **LENS), [objects.view(90, **LENS), raised], near):
        assert reconciled(views, []) == views
