from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import dcpp
from dcpp.cli.command import OutputFolder
from dcpp.cli.terminal import TerminalProgress, answer, show_agreement
from dcpp.errors import InputError
from dcpp.options import MeshOptions, ModelOptions, ViewOptions


def generate(
    images: Annotated[list[Path], Argument(metavar="IMAGE", help="Pictures of one object, or a folder of them.")],
    *,
    azimuths: Annotated[
        list[float] | None,
        Option(metavar="DEG...", help="One per picture: 0 is the front, 90 the object's own left, 180 the back."),
    ] = None,
    elevations: Annotated[
        list[float] | None,
        Option(metavar="DEG...", help="Positive from above: one for all, or one each. Default: estimated."),
    ] = None,
    fov: Annotated[float | None, Option(metavar="DEG", help="The angle across each picture's longer side.")] = None,
    distance: Annotated[
        float | None, Option(metavar="D", help="From the origin. With --elevations and --fov, the cameras are exact.")
    ] = None,
    cameras: Annotated[Path | None, Option(metavar="FILE", help="A transforms.json with exact cameras.")] = None,
    masks: Annotated[list[Path] | None, Option(metavar="FILE...", help="One per picture: the object in white.")] = None,
    box: Annotated[
        list[str] | None,
        Option(metavar="X0,Y0,X1,Y1...", help="Where the object is, in pixels: one for all, or one each."),
    ] = None,
    views: ViewOptions,
    mesh: Annotated[bool, Option(help="Write mesh.glb. dcpp mesh can do so later.")] = True,
    output: OutputFolder = None,
    model: ModelOptions,
) -> None:
    """Make new views, a turntable video and a textured mesh from pictures."""
    posing = dcpp.Posing(azimuths, elevations, fov, distance, cameras, masks, [_edges(each) for each in box or ()])
    result = dcpp.generate(
        images,
        output,
        posing=posing,
        views=views,
        mesh=MeshOptions() if mesh else None,
        model=model,
        progress=TerminalProgress(),
    )
    show_agreement(result)
    answer(result.folder)


def _edges(box: str) -> list[float]:
    try:
        return [float(edge) for edge in box.split(",")]
    except ValueError:
        raise InputError(f"--box {box} is not made of numbers. Write it as in 10,20,300,400.") from None
