"""``dcpp scene`` from end to end. Input is checked before anything heavy is imported."""

from dataclasses import asdict
from pathlib import Path

from dcpp import __version__
from dcpp.errors import InputError
from dcpp.options import ModelOptions, ViewOptions
from dcpp.outputs import layout
from dcpp.outputs.folder import new_output, output_folder
from dcpp.progress import SILENT, Progress, Stopwatch
from dcpp.result import Result
from dcpp.scenes.given import read_given
from dcpp.scenes.options import SceneOptions, check_scene_model

LARGEST_SIZE = 2048


def scene(
    image: Path | str,
    output: Path | str | None = None,
    *,
    options: SceneOptions = SceneOptions(),
    views: ViewOptions = ViewOptions(),
    model: ModelOptions = ModelOptions(),
    progress: Progress = SILENT,
) -> Result:
    """Makes new views of a picture that holds several objects, each view with its instance mask.

    The picture is taken at azimuth 0. The result goes into the folder ``output``, by default a new one.
    """
    check_scene_model(model)
    if views.size > LARGEST_SIZE:
        raise InputError(f"--size must be at most {LARGEST_SIZE:,} for a scene, not {views.size}.")
    run = Stopwatch(progress)
    run.stage("read")
    given, count = read_given(Path(image), options), len(views.azimuths)
    names = [*layout.numbered("views", count), *layout.numbered("instances", count), *layout.numbered("inputs", 1)]
    names += [layout.TRANSFORMS, layout.VIDEO, layout.PAGE]
    names += [name for kind, name in layout.ESTIMATED.items() if getattr(given, kind) is None]
    with new_output(given.path) if output is None else output_folder(Path(output), names) as out:
        run.stage("load")
        from dcpp.scenes import writing
        from dcpp.scenes.reading import stage_scene
        from dcpp.scenes.views import Scenery
        from dcpp.scenes.weights import scene_backbone, scene_model_versions

        backbone = scene_backbone(model)
        staged = stage_scene(given, options, model.device, run)
        run.notes(staged.notes)
        run.stage("views")
        scenery = Scenery(staged.scene, backbone, model, staged.picture_for(views.size))
        orbit, angles = writing.target_orbit(staged.scene, views, options.exact)
        writing.write_views(out.staged, scenery, staged, [orbit.camera(each, views.size) for each in angles])
        if scenery.reprojection and model.backbone == "builtin":  # other views do not agree with one another
            run.stage("video")
            writing.write_turntable(out.staged, scenery, orbit, angles, views.size)
        run.stage("compare")
        agreement = writing.write_index(out, scenery, staged, given.path.name, count)
        estimators = {"depth": options.depth_model, "instances": options.segmenter}
        out.facts.update(
            dcpp=__version__,
            settings={"scene": asdict(options), "views": asdict(views), "model": asdict(model)},
            seed=model.seed,
            models=scene_model_versions(model) | {kind: {"name": estimators[kind]} for kind in staged.estimated},
            exact_cameras=options.exact,
            reprojection=scenery.reprojection is not None,
            objects=int(staged.scene.instances.max()),
            inputs=[asdict(agreement)],
            notes=staged.notes,
            seconds=run.seconds(),
        )
    return Result(out.folder, layout.numbered("views", count), [], [agreement])
