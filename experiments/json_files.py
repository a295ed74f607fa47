"""Strict JSON, and the versioned records that the runner stores."""

import json
from pathlib import Path
from types import UnionType
from typing import Any

from dpmm import InputError


def encode_json(content: Any) -> bytes:
    """Encode as strict JSON. NumPy values become lists and numbers, and non-finite numbers become null."""
    finite = json.loads(json.dumps(content, default=lambda value: value.tolist()), parse_constant=lambda _: None)
    return (json.dumps(finite, indent=2, ensure_ascii=False) + "\n").encode(errors="backslashreplace")


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged: {error}") from None


def read_versioned_json(path: Path, max_version: int, **key_types: type | UnionType) -> dict[str, Any]:
    """Read a record that has a `format_version` of at most `max_version`, and these keys with these types."""
    record = read_json(path)
    if not isinstance(record, dict) or not isinstance(version := record.get("format_version"), int):
        raise InputError(f"{path} was not written by dpmm")
    if version > max_version:
        raise InputError(f"{path} has format version {version}, from a newer dpmm; upgrade")
    return check_record(path, record, **key_types)


def check_record(path: Path, record: Any, /, **key_types: type | UnionType) -> dict[str, Any]:
    """Return `record`, which was read from `path`, if it is a JSON object that has these keys with these types."""
    if not isinstance(record, dict):
        raise InputError(f"{path} is damaged: expected a JSON object, not {type(record).__name__}")
    for key, key_type in key_types.items():
        if key not in record or not isinstance(record[key], key_type):
            raise InputError(f"{path} is damaged: {key!r} is missing or has the wrong type")
    return record
