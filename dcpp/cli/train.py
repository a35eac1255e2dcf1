from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import dcpp
from dcpp.cli.terminal import answer, console
from dcpp.options import TrainOptions


def train(
    recipe: Annotated[Path, Argument(metavar="RECIPE", help="A TOML file, or the name of a built-in recipe.")],
    options: TrainOptions,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="DIR", help="The run's folder; a run in it goes on. Default: runs/RECIPE."),
    ] = None,
) -> None:
    """Train a lifter, a backbone's adapters or the scene model."""
    from rich.progress import Progress

    with Progress(console=console(stderr=True)) as bar:
        task = bar.add_task("Starting", total=1)

        def report(step: int, progress: float, figures: dict[str, float]) -> None:
            bar.update(task, completed=progress, description=f"Step {step}, loss {figures['loss']:7.4f}")

        weights = dcpp.train(recipe, output, options=options, report=report)
    answer(weights)
