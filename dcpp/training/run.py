"""Training as the API and the command line start it. Input is checked before anything heavy is imported."""

import os
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from filelock import FileLock, Timeout

from dcpp.errors import InputError
from dcpp.options import TrainOptions
from dcpp.outputs.folder import check_folder
from dcpp.training.recipe import find_recipe, read_recipe

Report = Callable[[int, float, dict[str, float]], None]


def train(
    recipe: Path | str,
    output: Path | str | None = None,
    *,
    options: TrainOptions = TrainOptions(),
    report: Report = lambda step, progress, figures: None,
) -> Path:
    """Trains what the recipe says and returns the weights file. A run that ``output`` already holds goes on.

    ``report`` hears of every step: its number, the share of the run that is done, and the loss with other figures.
    """
    path = find_recipe(Path(recipe))
    settings = read_recipe(path)
    start_from = str(options.start_from or settings.start_from)
    settings = replace(settings, steps=options.steps or settings.steps, start_from=start_from)
    if start_from and not Path(start_from).is_file():
        raise InputError(f"{start_from} is not a file. Give the weights to go on from with --start-from.")
    folder = Path("runs", path.stem) if output is None else Path(output)
    check_folder(folder)
    with ExitStack() as held:
        if os.environ.get("RANK", "0") == "0":  # of several processes, only the first writes
            folder.mkdir(parents=True, exist_ok=True)
            try:
                held.enter_context(FileLock(folder / ".lock", blocking=False))
            except Timeout as error:
                raise InputError(f"Another run is training in {folder}. Choose another folder with -o.") from error
        from dcpp.devices import check_device
        from dcpp.training.loop import run_recipe

        check_device(options.device)
        return run_recipe(settings, folder, options, report)
