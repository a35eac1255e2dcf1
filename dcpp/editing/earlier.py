"""The result that an edit starts from, as it lies on disk. The user may have painted on its files."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from dcpp.calibration.bends import Bend
from dcpp.errors import InputError
from dcpp.geometry.camera import Camera, signed_turn
from dcpp.geometry.view import View
from dcpp.inputs.frames import Frame, read_frames
from dcpp.inputs.pictures import read_rgba
from dcpp.inputs.transforms import read_folder
from dcpp.options import MeshOptions
from dcpp.outputs import layout
from dcpp.outputs.record import Record, file_hash, read_record
from dcpp.provenance import surface_belongs

SAME_VIEW, SAME_INPUT = 1.0, 10.0  # degrees within which a picture is the one meant; an input's angles are estimates


@dataclass(frozen=True, eq=False)
class Saved:
    """One of a result's pictures."""

    path: Path
    camera: Camera
    name: str
    intact: bool  # the file is as dcpp wrote it
    bend: Bend | None  # that brings it into line with the other inputs

    def read(self) -> View:
        rgba = read_rgba(self.path)
        return View(rgba, self.camera.resized(*rgba.shape[1::-1]), self.name)

    def bent(self, view: View) -> View:
        return self.bend(view) if self.bend else view

    def is_at(self, azimuth: float, elevation: float | None, slack: float) -> bool:
        """Whether its camera has the angles, to within ``slack`` degrees."""
        level = elevation is None or abs(self.camera.elevation - elevation) <= slack
        return level and turn_between(self.camera.azimuth, azimuth) <= slack


@dataclass(frozen=True, eq=False)
class Earlier:
    folder: Path
    record: Record
    views: list[Saved]
    inputs: list[Saved]
    fitted: bool  # the saved surface is that of the inputs as they were written

    @classmethod
    def read(cls, folder: Path) -> Earlier:
        path = folder / layout.TRANSFORMS
        inputs, views = read_frames(path) if path.is_file() else ([], [])
        if not inputs or not views or not all({"w", "h"} <= each.lens.keys() for each in (*inputs, *views)):
            raise InputError(f"{folder} is not a result of dcpp generate. Give the folder that it wrote.")
        if (folder / "instances").is_dir():
            raise InputError(f"{folder} is a scene, which has no surface to change. Give a result of dcpp generate.")
        record = read_record(folder)

        def intact(file: Path) -> bool:
            name = file.relative_to(folder).as_posix() if file.is_relative_to(folder) else ""
            return file.is_file() and record.files.get(name) == file_hash(file)

        def saved(frame: Frame, name: str | None = None) -> Saved:
            camera = frame.camera((round(frame.lens["w"]), round(frame.lens["h"])))
            return Saved(frame.path, camera, name or "/".join(frame.path.parts[-2:]), intact(frame.path), frame.bend)

        names = [each["name"] for each in record.facts.get("inputs", ())]
        given = [saved(frame, names[i] if len(names) == len(inputs) else None) for i, frame in enumerate(inputs)]
        if not (fitted := intact(path) and intact(folder / layout.SURFACE)):  # then the files are all there is to go by
            fitted = surface_belongs(folder / layout.SURFACE, read_folder(folder).views)
            given = [replace(each, intact=True) for each in given]
        return cls(folder, record, [saved(frame) for frame in views], given, fitted)

    @property
    def settings(self) -> dict[str, Any]:
        return dict(self.record.facts.get("settings", {}))

    @property
    def views_are_generated(self) -> bool:
        """Whether ``views/`` holds a backbone's own pictures, which the surface cannot give again."""
        return self.record.facts.get("models", {}).get("lifter", {}).get("name", "depth") != "depth"

    def find(self, path: Path) -> Saved | None:
        """The picture of the result that ``path`` is."""
        return next((each for each in (*self.inputs, *self.views) if each.path.resolve() == path.resolve()), None)

    def notes(self, source: Saved | None) -> list[str]:
        """What the user should know of the folder's state, in an edit that takes its picture from ``source``."""
        if not self.fitted:
            return [f"{layout.SURFACE} is missing or does not belong to the inputs, so the surface was fitted again."]
        changed = [each for each in (*self.inputs, *self.views) if not each.intact and each is not source]
        names = ", ".join("/".join(each.path.parts[-2:]) for each in changed[:4]) + " ..." * (len(changed) > 4)
        left_out = f"What was changed in {names} is left out, unless --image shows it. Each picture takes an edit."
        return [left_out] if changed and self.record.files else []

    def meshes(self) -> list[MeshOptions]:
        """The settings of the last meshes written and, for the formats that were written before, the defaults."""
        last = [MeshOptions(**table)] if (table := self.settings.get("mesh")) else []
        present = [kind for kind, names in layout.MESHES.items() if (self.folder / names[0]).is_file()]
        others = [kind for kind in present if not (last and kind in last[0].formats)]
        return last + ([MeshOptions(formats=others)] if others else [])


def turn_between(azimuth: float, other: float) -> float:
    return abs(signed_turn(azimuth - other))
