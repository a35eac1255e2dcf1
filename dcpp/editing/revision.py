"""The object after a change: its surface, and pictures that all agree with the change."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

from dcpp.calibration.bends import Original
from dcpp.editing.change import Change
from dcpp.editing.outlines import Draft
from dcpp.editing.repainting import Brush, with_fill_held
from dcpp.editing.reshaping import reshaped
from dcpp.editing.subject import Subject
from dcpp.errors import InputError
from dcpp.geometry.view import View
from dcpp.inputs.pictures import MAX_VIEWS
from dcpp.options import ModelOptions
from dcpp.predict import Prediction, predict
from dcpp.surface.symmetry import still_needed


@dataclass(frozen=True, eq=False)
class Revision:
    prediction: Prediction
    inputs: list[View]
    originals: list[Original | None]  # of the bent inputs that the change left alone
    carried: Callable[[View], View]  # brings any other picture of the earlier object up to date

    @classmethod
    def of(cls, subject: Subject, change: Change, model: ModelOptions, stage: Callable[[str], None]) -> Revision:
        place = len(subject.inputs) if (twin := subject.replaced_by(change)) is None else twin
        if place >= MAX_VIEWS:
            raise InputError(f"{subject.earlier.folder} has {MAX_VIEWS} inputs, the limit. Change one of those.")
        others = [view for index, view in enumerate(subject.inputs) if index != place]
        draft = Draft.of(change, subject.painter.surface.distance, others) if change.reshapes else None
        others = [draft.applied(view) for view in others] if draft else others
        if change.corrects:  # what was invented for the wrong shape goes with it
            surface = predict([*others, change.view], model, stage).surface
        else:
            surface = with_fill_held(subject.painter)
            surface = reshaped(surface, change, [*others, change.view], model, stage) if draft else surface
        stage("repaint")
        brush = Brush.of(change, subject.painter, surface, draft.added if draft else change.added, others)

        def carried(view: View) -> View:
            return brush.applied(draft.applied(view, may_widen=False) if draft else view)

        inputs = [brush.applied(view) for view in others]
        inputs.insert(place, change.view)
        originals = [
            Original(saved.read().rgba, saved.bend) if saved.bend and saved.intact and new is old else None
            for saved, old, new in zip(subject.earlier.inputs, subject.inputs, inputs, strict=False)
        ]
        if not change.corrects:
            surface = replace(surface, reflected=still_needed(surface.reflected, change.view)).with_views(carried)
        return cls(Prediction(surface, None), inputs, originals, carried)
