"""Turns a function that takes option records into a command, and lets lists be typed with spaces or commas."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from dcpp.errors import DcppError
from dcpp.memory import out_of_memory
from dcpp.options import Field, Options

OutputFolder = Annotated[
    Path | None,
    typer.Option(
        "-o", "--output", metavar="DIR", help="Where the result goes. Default: a new folder, named after the input."
    ),
]


def add_command(app: typer.Typer, name: str, function: Callable[..., None]) -> None:
    """A parameter whose type is an ``Options`` record becomes one option per field. The rest are typer's own."""
    parameters = inspect.signature(function).parameters
    records: dict[str, type[Options]] = {
        key: parameter.annotation
        for key, parameter in parameters.items()
        if inspect.isclass(parameter.annotation) and issubclass(parameter.annotation, Options)
    }
    fields = {key: [f for f in record.fields() if f.option.on_command_line] for key, record in records.items()}

    def run(**values: Any) -> None:
        for key, record in records.items():
            values[key] = record(**{field.name: values.pop(field.name) for field in fields[key]})
        try:
            function(**values)
        except Exception as error:
            if message := out_of_memory(error, name):
                raise DcppError(message) from error
            raise

    flat: list[inspect.Parameter] = []
    for key, parameter in parameters.items():
        flat += map(_parameter, fields[key]) if key in records else [parameter.replace(kind=parameter.KEYWORD_ONLY)]
    run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in flat}
    app.command(name, cls=ListCommand, help=inspect.getdoc(function))(run)


def _parameter(field: Field) -> inspect.Parameter:
    kind: Any = list[field.item] if field.many else field.item  # type: ignore[name-defined]
    flag = f"{field.flag}/--no-{field.flag[2:]}" if field.item is bool else field.flag
    metavar = "|".join(field.option.choices) or field.option.metavar
    option = typer.Option(flag, help=field.option.help, metavar=f"{metavar}..." if field.many else metavar)
    annotation: Any = Annotated[kind | None if field.default is None else kind, option]
    return inspect.Parameter(field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=annotation)


class ListCommand(TyperCommand):
    """Reads ``--azimuths 0 -90`` and ``--azimuths 0,-90`` as ``--azimuths=0 --azimuths=-90``.

    A list is an option whose metavar ends in dots. It goes on while the words are of its kind: files for ``FILE...``,
    the choices for ``a|b...``, and otherwise numbers.
    """

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        lists = {
            flag: parameter.metavar.removesuffix("...")
            for parameter in self.params
            for flag in parameter.opts
            if flag.startswith("--") and parameter.metavar and parameter.metavar.endswith("...")
        }
        words, spread = list(args), []
        while words and words[0] != "--":
            word = words.pop(0)
            flag, equals, first = word.partition("=")
            if flag not in lists:
                spread.append(word)
                continue
            if not equals and words and not words[0].startswith("--"):
                first = words.pop(0)
            items = _items(first, lists[flag])
            while words and _belongs(words[0], lists[flag]):
                items += _items(words.pop(0), lists[flag])
            if not items:
                raise typer.BadParameter("it needs at least one value.", param_hint=flag)
            spread += [f"{flag}={item}" for item in items]
        return super().parse_args(ctx, spread + words)


def _items(word: str, metavar: str) -> list[str]:
    whole = "," in metavar or (metavar == "FILE" and Path(word).exists())
    return [item for item in ([word] if whole else map(str.strip, word.split(","))) if item]


def _belongs(word: str, metavar: str) -> bool:
    if metavar == "FILE":
        return not word.startswith("-")
    items = [item for item in word.split(",") if item]
    return all(item in metavar.split("|") if "|" in metavar else _is_number(item) for item in items)


def _is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True
