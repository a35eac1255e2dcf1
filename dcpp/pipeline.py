"""The whole flow, and the public Python API. Input is checked before anything heavy is imported."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from dcpp import __version__
from dcpp.errors import InputError
from dcpp.geometry.view import View
from dcpp.inputs.posed import Posing, read_inputs
from dcpp.inputs.transforms import read_folder
from dcpp.options import MeshOptions, ModelOptions, ViewOptions
from dcpp.outputs import layout
from dcpp.outputs.folder import check_folder, is_free, new_output, output_folder
from dcpp.progress import SILENT, Progress, Stopwatch
from dcpp.provenance import surface_belongs
from dcpp.result import Result
from dcpp.targets import exact_orbit, fitted_orbit, video_angles, view_angles


def generate(
    images: Sequence[Path | str] | Path | str,
    output: Path | str | None = None,
    *,
    posing: Posing = Posing(),
    views: ViewOptions = ViewOptions(),
    mesh: MeshOptions | None = MeshOptions(),
    model: ModelOptions = ModelOptions(),
    progress: Progress = SILENT,
) -> Result:
    """Makes new views, a turntable video and, unless ``mesh`` is None, a textured mesh from pictures of one object.

    The result goes into the folder ``output``, by default a new one that is named after the first picture.
    """
    run = Stopwatch(progress)
    run.stage("read")
    paths = [Path(image) for image in ([images] if isinstance(images, str | Path) else images)]
    if output is not None:
        check_folder(Path(output))
    posed = read_inputs(paths, posing)
    run.notes(posed.notes)
    angles = view_angles(views, [view.camera for view in posed.views])
    view_files, mesh_files = layout.numbered("views", len(angles)), layout.mesh_files(mesh.formats if mesh else ())
    names = [*view_files, *mesh_files, *layout.numbered("inputs", len(posed.views))]
    names += [layout.TRANSFORMS, layout.SURFACE, layout.VIDEO, layout.PAGE]
    with new_output(paths[0]) if output is None else output_folder(Path(output), names) as out:
        run.stage("load")
        from dcpp import predict, stages

        prediction = predict.predict(posed.views, model, run.stage)
        run.notes(prediction.notes)
        notes = [*posed.notes, *prediction.notes]
        run.stage("extract")
        faces = (mesh or MeshOptions()).faces
        shape = stages.make_shape(prediction, posed.views, faces, not posed.exact, posed.originals)
        if posed.exact:
            orbit = exact_orbit(shape.cameras, shape.mesh.vertices)
        else:
            orbit = fitted_orbit(shape.cameras, shape.mesh.vertices, angles + video_angles(angles))
        run.stage("views")
        view_files = stages.write_views(out.staged, shape, [orbit.camera(each, views.size) for each in angles])
        if prediction.has_own_ring:
            run.notes([f"The views are the {len(view_files)} that {model.backbone} makes, at its own cameras."])
        stages.save_surface(out.staged, shape, read_folder(out.staged).views)
        run.stage("video")
        stages.write_turntable(out.staged, shape, orbit, angles, views.size)
        if mesh:
            run.stage("texture")
            stages.write_meshes(out.staged, shape, mesh)
        run.stage("compare")
        agreement = stages.write_index(out, shape, notes, suspicions=posed.suspicions)
        settings: dict[str, Any] = {"posing": posing, "views": views, "mesh": mesh, "model": model}
        out.facts.update(
            dcpp=__version__,
            settings={name: options and asdict(options) for name, options in settings.items()},
            seed=model.seed,
            models=predict.model_versions(model),
            exact_cameras=posed.exact,
            inputs=[asdict(each) for each in agreement],
            notes=notes,
            suspicions=posed.suspicions,
            seconds=run.seconds(),
        )
    return Result(out.folder, view_files, mesh_files, agreement, posed.suspicions)


def mesh(
    folder: Path | str,
    options: MeshOptions = MeshOptions(),
    *,
    model: ModelOptions = ModelOptions(),
    progress: Progress = SILENT,
) -> Result:
    """Writes a textured mesh into ``folder``: a result of ``generate``, or any ``transforms.json`` with its pictures.

    The saved surface serves if it was fitted to those very pictures and cameras, and assumes no symmetry that ``model``
    forbids. Otherwise ``model`` fits a new one.
    """
    folder, run, mesh_files = Path(folder), Stopwatch(progress), layout.mesh_files(options.formats)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give a result of dcpp generate, or a folder with transforms.json.")
    run.stage("read")
    with output_folder(folder, mesh_files, update=True) as out:
        posed = read_folder(folder)
        saved = surface_belongs(folder / layout.SURFACE, posed.views)
        notes = list(posed.notes)
        if not saved and (folder / layout.SURFACE).exists():
            notes.append(
                f"{layout.SURFACE} does not belong to these pictures and cameras, so the surface is fitted again."
            )
        run.notes(notes)
        run.stage("load")
        from dcpp import predict, stages

        if saved:
            prediction = stages.load_surface(folder, model.device)
            if prediction.surface.reflected and not model.symmetry:
                notes.append(f"The mesh is made without symmetry. Views, video and {layout.SURFACE} stay mirrored.")
                run.notes(notes[-1:])
                prediction = predict.predict(posed.views, model, run.stage)
        else:
            prediction = predict.predict(posed.views, model, run.stage)
            out.facts.update(seed=model.seed, models=predict.model_versions(model))
            run.notes(prediction.notes)
        notes += prediction.notes
        run.stage("extract")
        inputs = _named(posed.views, out.facts) if saved else posed.views
        shape = stages.make_shape(prediction, inputs, options.faces, originals=posed.originals)
        if not saved and is_free(folder, layout.SURFACE):
            stages.save_surface(out.staged, shape, posed.views)
        run.stage("texture")
        stages.write_meshes(out.staged, shape, options)
        run.stage("compare")
        suspicions = out.facts.get("suspicions", ()) if saved else ()
        agreement = stages.write_index(out, shape, notes, True, suspicions)
        out.facts.update(
            dcpp=__version__,
            settings=out.facts.get("settings", {}) | {"mesh": asdict(options)},
            inputs=[asdict(each) for each in agreement],
            seconds=out.facts.get("seconds", {}) | run.seconds(),
        )
    return Result(folder, [], mesh_files, agreement, suspicions)


def _named(views: Sequence[View], facts: dict[str, Any]) -> Sequence[View]:
    """The inputs of an earlier run, under the names that its record gives them."""
    recorded = facts.get("inputs", ())
    if len(recorded) != len(views):
        return views
    return [replace(view, name=each["name"]) for view, each in zip(views, recorded, strict=True)]
