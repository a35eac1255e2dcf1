"""Text for the terminal. It may hold the user's file names, so it is never read as markup or as control codes."""

import re

from rich.console import Console

from dcpp.progress import Progress
from dcpp.result import Result

STAGES = {
    "read": "Reading the inputs",
    "load": "Loading the libraries",
    "lift": "Lifting the inputs to a shape",
    "fit": "Fitting the surface",
    "diffuse": "Generating the views that no input gives",
    "refit": "Fitting the surface to the generated views too",
    "find the change": "Finding what was changed",
    "follow the prompt": "Changing the view as the prompt says",
    "repaint": "Carrying the change to the other views",
    "estimating the depth": "Estimating the depth",
    "finding the objects": "Finding the objects",
    "extract": "Extracting the mesh",
    "views": "Rendering the views",
    "video": "Rendering the video",
    "texture": "Baking the texture",
    "make the inputs": "Making the inputs",
    "compare": "Comparing the result with the inputs",
}


def console(stderr: bool = False) -> Console:
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False, soft_wrap=True)


def printable(text: str) -> str:
    """Control codes, and bytes of a file name that are not text, are spelled out."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda code: ascii(code[0])[1:-1], text)


def say(text: str, style: str | None = None) -> None:
    """Progress and messages: standard error."""
    console(stderr=True).print(printable(text), style=style)


def answer(text: object) -> None:
    """The result, such as the path of what was written: standard output."""
    print(printable(str(text)))


def show_agreement(result: Result) -> None:
    for each in result.inputs:
        say(f"  {each.name}: " + ", ".join(f"{label} {value}" for label, value in each.figures.items()))
    for warning in result.warnings:
        say(f"Warning: {warning}", "yellow")


class TerminalProgress(Progress):
    def stage(self, name: str) -> None:
        say(STAGES.get(name, name[:1].upper() + name[1:]), "dim")

    def note(self, text: str) -> None:
        say(text)
