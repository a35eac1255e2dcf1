"""New views of a few pieces of furniture, from one picture with its depth and instances.

    python examples/scene.py [FOLDER]

The picture is a render of procedural furniture, so nothing is downloaded.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

import dcpp
from dcpp.data.lighting import Light
from dcpp.data.render import MeshRenderer
from dcpp.data.scenes import compose
from dcpp.geometry.camera import Camera

elevation, distance, fov = 25, 1.6, 45
furniture = compose(np.random.default_rng(3)).parts
render = MeshRenderer(furniture, Light(rays=100_000)).render(Camera.orbit(0, elevation, distance, fov, 512))

with TemporaryDirectory() as folder:
    picture, depth, instances = (Path(folder, name) for name in ("room.png", "depth.npy", "instances.png"))
    Image.fromarray(render.rgba).save(picture)
    np.save(depth, render.depth)
    Image.fromarray(render.instances.astype(np.uint8)).save(instances)
    options = dcpp.SceneOptions(depth, instances, elevation, fov, distance)
    result = dcpp.scene(picture, sys.argv[1] if len(sys.argv) > 1 else None, options=options)

print(result.folder)
