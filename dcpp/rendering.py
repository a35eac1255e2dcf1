"""Pictures of a mesh file with their cameras, in a folder that ``mesh`` and ``generate`` read."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from dcpp import __version__
from dcpp.errors import InputError
from dcpp.geometry.view import View
from dcpp.options import RenderOptions, ViewOptions
from dcpp.outputs import layout
from dcpp.outputs.folder import new_output, output_folder
from dcpp.outputs.transforms import write_npy, write_png, write_transforms
from dcpp.progress import SILENT, Progress, Stopwatch
from dcpp.targets import Orbit, fitted_distance, view_angles

Z_UP_TO_Y_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])  # a front that faces -Y then faces +Z


def render(
    source: Path | str,
    output: Path | str | None = None,
    *,
    views: ViewOptions = ViewOptions(),
    options: RenderOptions = RenderOptions(),
    progress: Progress = SILENT,
) -> Path:
    """Renders colour with alpha, depth and instance ids of a mesh, centred with a longest side of 1.

    Returns the folder: ``output``, or a new one that is named after the mesh.
    """
    source, run, angles = Path(source), Stopwatch(progress), view_angles(views)
    if not source.is_file():
        raise InputError(f"{source} is not a file. Give a mesh, such as a GLB, OBJ, PLY or STL.")
    colours, depths, instances = (layout.numbered(kind, len(angles)) for kind in ("views", "depth", "instances"))
    depths = [name.replace(".png", ".npy") for name in depths]
    names = [*colours, *depths, *instances, layout.TRANSFORMS]
    with new_output(source) if output is None else output_folder(Path(output), names) as out:
        run.stage("read")
        from dcpp.data.lighting import Light
        from dcpp.data.model import in_unit_box, load_model
        from dcpp.data.render import MeshRenderer

        parts = in_unit_box([part.moved(Z_UP_TO_Y_UP if options.up == "z" else 1) for part in load_model(source)])
        run.stage("views")
        renderer = MeshRenderer(parts, Light() if options.light else None)
        distance = options.distance or fitted_distance(options.fov, renderer.vertices, angles)
        orbit, made = Orbit(np.zeros(3), distance, options.fov), []
        for each, depth, ids in zip(angles, depths, instances, strict=True):
            picture = renderer.render(orbit.camera(each, views.size))
            write_npy(out.staged / depth, picture.depth)
            write_png(out.staged / ids, picture.instances.astype(np.uint8 if len(parts) < 256 else np.uint16))
            made.append(View(picture.rgba, picture.camera))
        write_transforms(out.staged, made)
        settings = {"source": source, "views": asdict(views), "render": asdict(options)}
        out.facts.update(dcpp=__version__, settings=settings, seconds=run.seconds())
    return out.folder
