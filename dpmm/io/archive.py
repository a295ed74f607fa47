"""The container of the stored formats: an .npz of plain arrays, with a JSON header that has the format and version."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from os import PathLike
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

import numpy as np

from .._errors import InputError, convert_parser_errors
from .._types import NamedArrays
from .atomic import replacing

type Destination = str | PathLike[str] | IO[bytes]
type Header = dict[str, Any]

VERSIONS = {"posterior": 3, "checkpoint": 3}


class NewerFormatError(InputError):
    pass


def write_archive(destination: Destination, kind: str, header: Header, arrays: NamedArrays) -> None:
    text = json.dumps({"format": f"dpmm {kind}", "version": VERSIONS[kind]} | header)
    with replacing(destination) if isinstance(destination, str | PathLike) else nullcontext(destination) as file:
        np.savez(file, header=np.frombuffer(text.encode(), np.uint8), **arrays)


@contextmanager
def open_archive(path: str | PathLike[str], kind: str) -> Iterator[tuple[Header, NamedArrays]]:
    """Yield a file's header and arrays. An error in interpreting them inside the block is reported as file damage."""
    with Path(path).open("rb") as file:
        try:
            arrays = _read_arrays(file)
            header = json.loads(arrays.pop("header").tobytes())
            require(header["format"] == f"dpmm {kind}", f"it is a {header['format']}")
            if header["version"] > VERSIONS[kind]:
                raise NewerFormatError(f"{path} has format version {header['version']}, from a newer dpmm; upgrade")
            yield header, arrays
        except NewerFormatError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else error
            raise InputError(f"{path} is damaged, or is not a dpmm {kind}: {cause}") from error


def require(condition: Any, message: str) -> None:
    if not condition:
        raise InputError(message)


def require_shape(name: str, array: Any, expected: tuple[int, ...]) -> None:
    require(array.shape == expected, f"{name} has shape {array.shape}; expected {expected}")


def add_prefix(prefix: str, arrays: NamedArrays) -> NamedArrays:
    return {prefix + name: values for name, values in arrays.items()}


def select_prefix(prefix: str, arrays: NamedArrays) -> NamedArrays:
    """Return the arrays whose keys start with `prefix`, without it."""
    return {name.removeprefix(prefix): values for name, values in arrays.items() if name.startswith(prefix)}


def _read_arrays(file: IO[bytes]) -> NamedArrays:
    """Read an .npz archive, verifying every member's CRC. `numpy.load` skips the CRC if a header understates a size."""
    arrays = {}
    with convert_parser_errors(), ZipFile(file) as archive:
        for member in archive.infolist():
            with archive.open(member) as stream:
                arrays[member.filename.removesuffix(".npy")] = np.lib.format.read_array(stream, allow_pickle=False)
                require(not stream.read(1), f"{member.filename} is longer than its header states")
    return arrays
