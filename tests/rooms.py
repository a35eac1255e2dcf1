"""A small scene whose truth is known: a cabinet, a table and a drum on one floor."""

from dataclasses import replace
from functools import cache

import numpy as np
import trimesh
from PIL import Image

from dcpp.data.model import Part, plain
from dcpp.data.render import MeshRenderer
from dcpp.data.shapes import turn
from dcpp.geometry.camera import Camera

ELEVATION, FOV, DISTANCE, FLOOR = 25, 49.134, 1.5, -0.15
EXACT = {"elevation": ELEVATION, "fov": FOV, "distance": DISTANCE}
MARK = (250, 240, 0)


def _part(mesh, colour, instance, yaw, x, y, z):
    part = Part(np.array(mesh.vertices), np.array(mesh.faces), texture=plain(colour))
    return replace(part.moved(turn("y", yaw), (x, FLOOR + y, z)), instance=instance)


@cache
def renderer():
    box, corners = trimesh.creation.box, [(x, 0, z) for x in (-0.16, 0.16) for z in (-0.09, 0.09)]
    drum = trimesh.creation.cylinder(0.11, segment=[(0, 0, 0), (0, 0.2, 0)])
    return MeshRenderer(
        [
            _part(box((0.3, 0.4, 0.2)), (200, 40, 40), 1, 25, -0.3, 0.2, -0.2),
            _part(box((0.05, 0.05, 0.004)).apply_translation((-0.07, 0, 0.1)), MARK, 1, 25, -0.3, 0.3, -0.2),
            _part(box((0.4, 0.04, 0.26)), (40, 160, 60), 2, -20, 0.25, 0.22, -0.1),
            *(
                _part(box((0.04, 0.2, 0.04)).apply_translation(at), (40, 160, 60), 2, -20, 0.25, 0.1, -0.1)
                for at in corners
            ),
            _part(drum, (40, 60, 210), 3, 0, -0.05, 0, 0.3),
        ]
    )


def shot(azimuth, size=128, elevation=ELEVATION, height=None):
    return renderer().render(Camera.orbit(azimuth, elevation, DISTANCE, FOV, size, height))


def save(folder, render):
    """The picture, its depth and its instances."""
    paths = folder / "room.png", folder / "depth.npy", folder / "ids.png"
    Image.fromarray(render.rgba).save(paths[0])
    np.save(paths[1], render.depth)
    Image.fromarray(render.instances.astype(np.uint8)).save(paths[2])
    return paths


def arguments(paths):
    camera = "--elevations", ELEVATION, "--fov", FOV, "--distance", DISTANCE
    return paths[0], "--depth", paths[1], "--instances", paths[2], *camera
