from pathlib import Path
from typing import Annotated

from typer import Argument

import dcpp
from dcpp.cli.command import OutputFolder
from dcpp.cli.terminal import TerminalProgress, answer
from dcpp.options import RenderOptions, ViewOptions


def render(
    source: Annotated[Path, Argument(metavar="MESH", help="A GLB, glTF, OBJ, PLY, STL or OFF file.")],
    views: ViewOptions,
    options: RenderOptions,
    output: OutputFolder = None,
) -> None:
    """Render a mesh: colour with alpha, depth, instance ids and cameras."""
    answer(dcpp.render(source, output, views=views, options=options, progress=TerminalProgress()))
