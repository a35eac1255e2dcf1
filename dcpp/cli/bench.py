import os
from json import dumps
from pathlib import Path
from typing import Annotated

from typer import Option

import dcpp
from dcpp.cli.terminal import TerminalProgress, answer, console
from dcpp.errors import InputError
from dcpp.timing.cases import BenchOptions


def bench(
    options: BenchOptions,
    json: Annotated[Path | None, Option(metavar="FILE", help="A new file for the figures.")] = None,
) -> None:
    """Time the commands by stage, with their peak memory, beside other programs."""
    if json is not None and (os.path.lexists(json) or not json.parent.is_dir()):
        raise InputError(f"--json {json} exists, or its folder does not. Give a new name in an existing folder.")
    timings = dcpp.bench(options, progress=TerminalProgress())
    console().print(timings.table(), soft_wrap=False)
    if json is not None:
        with json.open("x", encoding="utf-8") as file:
            print(dumps(timings.results(), indent=2), file=file)
        answer(json)
