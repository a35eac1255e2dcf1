"""Frozen dataclasses from the tables of a TOML or JSON file."""

import types
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

Record = TypeVar("Record")


def from_table(kind: type[Record], table: Any) -> Record:
    """Raises ValueError for a setting that is unknown or of the wrong type. A missing one takes its default."""
    if not isinstance(table, dict):
        raise ValueError(f"{table!r} is not a table")
    assert is_dataclass(kind)
    hints = get_type_hints(kind)
    if unknown := sorted(set(table) - {field.name for field in fields(kind)}):
        raise ValueError(f"there is no setting {unknown[0]!r}")
    return kind(**{name: _typed(name, hints[name], value) for name, value in table.items()})  # type: ignore[return-value]


def _typed(name: str, kind: Any, value: Any) -> Any:
    if get_origin(kind) is types.UnionType:  # with None
        return None if value is None else _typed(name, get_args(kind)[0], value)
    if isinstance(kind, type) and is_dataclass(kind):
        return from_table(kind, value)
    if get_origin(kind) is tuple and isinstance(value, list):
        return tuple(_typed(name, get_args(kind)[0], item) for item in value)
    if type(value) is not kind and not (kind is float and type(value) is int):
        raise ValueError(f"{name} must be of type {'list' if get_origin(kind) else kind.__name__}, not {value!r}")
    return value
