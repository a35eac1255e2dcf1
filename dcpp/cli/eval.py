from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from dcpp.backbones.catalogue import BACKBONES
from dcpp.cli.terminal import TerminalProgress, answer, console
from dcpp.errors import InputError
from dcpp.options import EvalOptions, ModelOptions, Option
from dcpp.scenes.recipe import SCENE_BACKBONES
from dcpp.sharing import is_speaker


@dataclass(frozen=True)
class AnyModelOptions(ModelOptions):
    """The options of either kind of model."""

    backbone: Annotated[
        str, Option("The diffusion model; see dcpp models.", choices=tuple(dict.fromkeys(BACKBONES + SCENE_BACKBONES)))
    ] = "builtin"


def evaluate(
    options: EvalOptions,
    model: AnyModelOptions,
    json: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Where the scores go, with a contact sheet beside them. Default: a new eval.json."
        ),
    ] = None,
) -> None:
    """Score the model on Google Scanned Objects or on composed scenes, beside the paper."""
    from dcpp.evaluation import run, saving

    if options.dataset != "scenes" and model.backbone not in BACKBONES:
        raise InputError(f"--backbone {model.backbone} makes scenes. Score it with --dataset scenes.")
    if json is not None:
        saving.check_destination(json)
    result = run.evaluate(options, model=model, progress=TerminalProgress())
    if not is_speaker():
        return
    console().print(result.table(), soft_wrap=False)
    for path in result.save(json):
        answer(path)
