from pathlib import Path
from typing import Annotated

from typer import Argument

import dcpp
from dcpp.cli.command import OutputFolder
from dcpp.cli.terminal import TerminalProgress, answer, show_agreement
from dcpp.editing.options import EditOptions
from dcpp.options import ModelOptions


def edit(
    folder: Annotated[Path, Argument(metavar="DIR", help="A result of dcpp generate or dcpp edit. It is kept.")],
    *,
    options: EditOptions,
    output: OutputFolder = None,
    model: ModelOptions,
) -> None:
    """Change one view of a result, or add one, and get the whole object again."""
    result = dcpp.edit(folder, options, output, model=model, progress=TerminalProgress())
    show_agreement(result)
    answer(result.folder)
