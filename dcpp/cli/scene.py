from pathlib import Path
from typing import Annotated

from typer import Argument

import dcpp
from dcpp.cli.command import OutputFolder
from dcpp.cli.terminal import TerminalProgress, answer
from dcpp.options import ViewOptions
from dcpp.scenes.options import SceneModelOptions, SceneOptions


def scene(
    image: Annotated[Path, Argument(metavar="IMAGE", help="A picture of several objects on one floor.")],
    *,
    options: SceneOptions,
    views: ViewOptions,
    output: OutputFolder = None,
    model: SceneModelOptions,
) -> None:
    """Make new views of a picture that holds several objects, with an instance mask for each."""
    answer(dcpp.scene(image, output, options=options, views=views, model=model, progress=TerminalProgress()).folder)
