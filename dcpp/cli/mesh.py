from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import dcpp
from dcpp.cli.terminal import TerminalProgress, answer, show_agreement
from dcpp.options import DEVICE_HELP, SYMMETRY_HELP, MeshOptions, ModelOptions


def mesh(
    folder: Annotated[
        Path,
        Argument(
            metavar="DIR", help="A result of dcpp generate, or any folder with a transforms.json and its pictures."
        ),
    ],
    options: MeshOptions,
    symmetry: Annotated[bool, Option("--symmetry/--no-symmetry", help=SYMMETRY_HELP)] = ModelOptions.symmetry,
    device: Annotated[str, Option("--device", metavar="DEVICE", help=DEVICE_HELP)] = ModelOptions.device,
) -> None:
    """Write a textured mesh into a folder of posed pictures."""
    model = ModelOptions(device=device, symmetry=symmetry)
    result = dcpp.mesh(folder, options, model=model, progress=TerminalProgress())
    show_agreement(result)
    for path in result.meshes:
        answer(path)
