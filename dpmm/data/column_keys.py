"""Arguments that identify columns by name or by index."""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

from .._errors import InputError


def find_column(name: str, key: Any, columns: tuple[str, ...]) -> int:
    """Return the index of the column that `key`, a value of the argument `name`, identifies."""
    if isinstance(key, Integral) and not isinstance(key, bool) and -len(columns) <= int(key) < len(columns):
        return int(key) % len(columns)
    if isinstance(key, str) and key in columns:
        return columns.index(key)
    shown = ", ".join(map(repr, columns[:10])) + ", .." * (len(columns) > 10)
    raise InputError(f"{name} names the column {key!r}, but the {len(columns)} columns are {shown}")


def check_column_key(name: str, key: Any) -> str | int:
    if isinstance(key, bool) or not isinstance(key, str | Integral):
        raise InputError(f"{name} must be a column's name or index, not {key!r}")
    return str(key) if isinstance(key, str) else int(key)


def check_column_mapping[T](
    name: str, mapping: Any, columns: tuple[str, ...], check_value: Callable[[str, Any], T]
) -> dict[int, T]:
    if not isinstance(mapping, Mapping | None):
        raise InputError(f"{name} must be a mapping whose keys are column names or indices, not {mapping!r}")
    checked: dict[int, T] = {}
    for key, value in (mapping or {}).items():
        if (index := find_column(name, key, columns)) in checked:
            raise InputError(f"{name} names the column {columns[index]!r} twice")
        checked[index] = check_value(f"{name}[{key!r}]", value)
    return dict(sorted(checked.items()))
