"""An edit from end to end. Input is checked before anything heavy is imported."""

import re
from dataclasses import asdict, replace
from pathlib import Path

from dcpp import __version__
from dcpp.editing.drawing import Drawing
from dcpp.editing.earlier import SAME_INPUT, Earlier, Saved
from dcpp.editing.options import EditOptions
from dcpp.errors import InputError
from dcpp.inputs.transforms import read_folder
from dcpp.options import MeshOptions, ModelOptions, ViewOptions
from dcpp.outputs import layout
from dcpp.outputs.folder import new_output, output_folder
from dcpp.outputs.transforms import write_png
from dcpp.progress import SILENT, Progress, Stopwatch
from dcpp.result import Result
from dcpp.targets import view_angles


def edit(
    folder: Path | str,
    options: EditOptions,
    output: Path | str | None = None,
    *,
    model: ModelOptions = ModelOptions(),
    progress: Progress = SILENT,
) -> Result:
    """Makes a result of ``generate`` or ``edit`` again, with one view changed. ``folder`` stays as it is.

    The new result goes into the folder ``output``, by default a new one that is named after ``folder``.
    """
    run = Stopwatch(progress)
    run.stage("read")
    earlier, output = Earlier.read(Path(folder)), None if output is None else Path(output)
    source = _checked_source(earlier, options, output)
    if not earlier.settings.get("model", {}).get("symmetry", True):
        model = replace(model, symmetry=False)
    drawing = options.image and Drawing.read(options.image)
    meshes, cameras = earlier.meshes(), [each.camera for each in earlier.views]
    mesh_files = [name for each in meshes for name in layout.mesh_files(each.formats)]
    names = [*layout.numbered("views", len(cameras)), *layout.numbered("inputs", len(earlier.inputs) + 1), *mesh_files]
    names += [layout.TRANSFORMS, layout.SURFACE, layout.VIDEO, layout.PAGE]
    with new_output(_name_after(earlier.folder)) if output is None else output_folder(output, names) as out:
        run.stage("load")
        from dcpp import predict, stages
        from dcpp.editing.revision import Revision
        from dcpp.editing.subject import Subject

        assert options.azimuth is not None
        subject = Subject.load(earlier, model, run.stage)
        if drawing:
            run.stage("find the change")
            change = subject.change(drawing, options.azimuth, options.elevation, source)
        else:
            run.stage("follow the prompt")
            from dcpp.editing.prompt import instructed

            view = subject.seen(subject.camera(options.azimuth, options.elevation))
            change = subject.painted_over(instructed(view.rgba, options, model), view)
        run.notes(notes := [change.summary(), *earlier.notes(source)])
        revision = Revision.of(subject, change, model, run.stage)
        run.notes(revision.prediction.notes)
        notes += revision.prediction.notes
        run.stage("extract")
        shapes = [
            stages.make_shape(revision.prediction, revision.inputs, each.faces, originals=revision.originals)
            for each in meshes or [MeshOptions()]
        ]
        run.stage("views")
        view_files = stages.write_views(out.staged, shapes[0], cameras)
        stages.save_surface(out.staged, shapes[0], read_folder(out.staged).views)
        run.stage("video")
        azimuths, elevations = zip(*((camera.azimuth, camera.elevation) for camera in cameras), strict=True)
        angles = view_angles(ViewOptions(target_azimuths=azimuths, target_elevations=elevations))
        stages.write_turntable(out.staged, shapes[0], subject.orbit, angles, cameras[0].width)
        for name, saved in zip(view_files, earlier.views, strict=True):
            if earlier.views_are_generated and saved.intact and not change.corrects:
                write_png(out.staged / name, revision.carried(saved.read()).rgba)
        run.stage("texture")
        for shape, each in zip(shapes, meshes, strict=False):
            stages.write_meshes(out.staged, shape, each)
        run.stage("compare")
        agreement = stages.write_index(out, shapes[0], notes)
        facts = earlier.record.facts
        done = asdict(options) | {"elevation": round(change.view.camera.elevation, 4), "model": asdict(model)}
        out.facts.update(
            {key: facts[key] for key in ("settings", "seed", "models", "exact_cameras") if key in facts},
            dcpp=__version__,
            edits=[*facts.get("edits", ()), done],
            inputs=[asdict(each) for each in agreement],
            notes=notes,
            seconds=run.seconds(),
        )
        if change.corrects or not earlier.fitted:
            out.facts.update(seed=model.seed, models=predict.model_versions(model))
    return Result(out.folder, view_files, mesh_files, agreement)


def _checked_source(earlier: Earlier, options: EditOptions, output: Path | None) -> Saved | None:
    """The picture of the earlier result that ``--image`` names, if it names one."""
    if output is not None and output.exists() and output.samefile(earlier.folder):
        raise InputError(f"-o {output} is the result that is edited, which is kept. Give another folder, or no -o.")
    source = earlier.find(options.image) if options.image else None
    if source and not source.is_at(options.azimuth or 0, options.elevation, SAME_INPUT):
        raise InputError(
            f"{options.image} is the view at --azimuth {source.camera.azimuth:.4g} --elevation "
            f"{source.camera.elevation:z.3g}. Give those angles, or copy the file to use it as another view."
        )
    return source


def _name_after(folder: Path) -> Path:
    """What makes ``front_edit_3d`` of ``front_3d``, and a numbered folder of that in turn."""
    return Path(re.sub(r"(_edit)?_3d(_\d+)?$", "", folder.resolve().name)[:50] + "_edit.png")
