"""The command line: one thin module per command, and no heavy import at load."""

import atexit
import errno
import gc
from collections.abc import Sequence
from typing import Annotated

import typer

from dcpp import __version__
from dcpp.cli.batch import batch
from dcpp.cli.bench import bench
from dcpp.cli.command import add_command
from dcpp.cli.edit import edit
from dcpp.cli.eval import evaluate
from dcpp.cli.generate import generate
from dcpp.cli.mesh import mesh
from dcpp.cli.models import models
from dcpp.cli.render import render
from dcpp.cli.scene import scene
from dcpp.cli.terminal import answer, say
from dcpp.cli.train import train
from dcpp.errors import DcppError, InputError

INTERRUPTED = 130  # what typer makes of Ctrl-C

app = typer.Typer(add_completion=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]})
add_command(app, "generate", generate)
add_command(app, "mesh", mesh)
add_command(app, "edit", edit)
add_command(app, "scene", scene)
add_command(app, "batch", batch)
add_command(app, "eval", evaluate)
add_command(app, "render", render)
add_command(app, "train", train)
add_command(app, "models", models)
add_command(app, "bench", bench)


@app.callback(invoke_without_command=True)
def _dcpp(
    context: typer.Context, version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False
) -> None:
    """A few pictures of an object in; new views, a turntable video and a textured mesh out."""
    if version:
        answer(f"dcpp {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        say(context.get_help())
        raise typer.Exit(2)


def main(arguments: Sequence[str] | None = None) -> int:
    """Runs a command. The exit status is 0 when done, 2 for wrong input and 1 for anything else."""
    if arguments is None:  # its own process, in which searching PyTorch's objects for garbage would take half a second
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
    try:
        status = typer.main.get_command(app).main(arguments, "dcpp", standalone_mode=False) or 0
    except typer.TyperException as error:
        return _fail(f"{error.format_message()}\nAdd --help to see the options.", 2)
    except DcppError as error:
        return _fail(str(error), 2 if isinstance(error, InputError) else 1)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            return _fail("The disk is full. Free some space, or write to another disk. Earlier results are kept.", 1)
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error), 1)
    return _fail("Interrupted. Earlier results are kept.", 1) if status == INTERRUPTED else int(status)


def _fail(message: str, status: int) -> int:
    say(f"dcpp: {message}", "red")
    return status
