from pathlib import Path
from typing import Annotated

import typer

from dcpp.cli.terminal import TerminalProgress, answer, console
from dcpp.options import EvalOptions, ModelOptions


def evaluate(
    options: EvalOptions,
    model: ModelOptions,
    json: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE", help="Where the scores go, with a contact sheet beside them. Default: a new eval.json."
        ),
    ] = None,
) -> None:
    """Score the model on Google Scanned Objects, beside the paper."""
    from dcpp.evaluation import report, run

    if json is not None:
        report.check_destination(json)
    result = run.evaluate(options, model=model, progress=TerminalProgress())
    console().print(result.table(), soft_wrap=False)
    for path in result.save(json):
        answer(path)
