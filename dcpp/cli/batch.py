from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from rich import box
from rich.table import Table
from rich.text import Text
from typer import Argument, Exit, Option

import dcpp
from dcpp.cli.terminal import TerminalProgress, answer, console, printable
from dcpp.options import MeshOptions, ModelOptions, ViewOptions
from dcpp.sharing import is_speaker

if TYPE_CHECKING:
    from dcpp.batching import BatchResult


def batch(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="It holds one folder of pictures per object.")],
    *,
    azimuths: Annotated[
        list[float] | None, Option(metavar="DEG...", help="Of every object's pictures, in the order of their names.")
    ] = None,
    elevations: Annotated[list[float] | None, Option(metavar="DEG...", help="One for all, or one each.")] = None,
    fov: Annotated[float | None, Option(metavar="DEG", help="As for dcpp generate.")] = None,
    distance: Annotated[float | None, Option(metavar="D", help="As for dcpp generate.")] = None,
    views: ViewOptions,
    mesh: Annotated[bool, Option(help="Write each object's mesh.")] = True,
    meshing: MeshOptions,
    output: Annotated[
        Path | None,
        Option("-o", "--output", metavar="DIR", help="Where the results go. Default: FOLDER_3d, here; a run goes on."),
    ] = None,
    model: ModelOptions,
) -> None:
    """Run generate on every subfolder, and skip what is done."""
    result = dcpp.batch(
        folder,
        output,
        posing=dcpp.Posing(azimuths, elevations, fov, distance),
        views=views,
        mesh=meshing if mesh else None,
        model=model,
        progress=TerminalProgress(),
    )
    if not is_speaker():  # and with status 0, or the launcher would end the speaker before its table
        return
    console().print(_table(result), soft_wrap=False)
    answer(result.folder)
    if result.failures:
        raise Exit(2 if all(item.status == "refused" for item in result.failures) else 1)


def _table(result: "BatchResult") -> Table:
    counts = Counter(item.status for item in result.items)
    table = Table(caption=", ".join(f"{count} {status}" for status, count in counts.items()), box=box.SIMPLE_HEAD)
    for heading in ("Object", "Status", "Inputs", "Outline IoU", "Seconds", "Remarks"):
        table.add_column(heading, overflow="fold")
    for item in result.items:
        worst = min(item.inputs, key=lambda each: each.outline_iou, default=None)
        figures = (str(len(item.inputs)), worst.figures["outline IoU"]) if worst else ("-", "-")
        cells = item.name, item.status, *figures, f"{item.seconds:.1f}", "\n".join(item.remarks)
        table.add_row(*(Text(printable(cell)) for cell in cells))
    return table
