"""What to change in a result."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from dcpp.errors import InputError
from dcpp.options import Option, Options


@dataclass(frozen=True)
class EditOptions(Options):
    """One view, and how it is to look."""

    azimuth: Annotated[
        float | None, Option("The view's azimuth: 0 is the front, 90 the object's own left. Required.", "DEG")
    ] = None
    elevation: Annotated[
        float | None,
        Option(
            "Default: that of the picture which was changed; for a new drawing, the inputs' median.", "DEG", (-90, 90)
        ),
    ] = None
    image: Annotated[Path | None, Option("A view or an input that you changed, or a new drawing.", "FILE")] = None
    prompt: Annotated[str | None, Option("An instruction for InstructPix2Pix, in place of --image.", "TEXT")] = None
    prompt_model: Annotated[str, Option("InstructPix2Pix's weights: a name on the hub, or a folder.", "NAME")] = (
        "timbrooks/instruct-pix2pix"
    )
    prompt_steps: Annotated[int, Option("InstructPix2Pix's denoising steps.", "N", (1, 1000))] = 20

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.azimuth is None:
            raise InputError("--azimuth is missing. Give the angle of the view to change, such as 90.")
        if (self.image is None) == (self.prompt is None):
            raise InputError("Give either --image with the changed view, or --prompt with an instruction.")
        if self.prompt is not None and not self.prompt.strip():
            raise InputError('--prompt is empty. Give an instruction, such as "make the shirt red".')
