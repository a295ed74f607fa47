"""Opening a data file, and importing the optional library for its format."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path, PurePath, PurePosixPath
from types import ModuleType
from typing import IO
from zipfile import ZipFile

from ..._errors import InputError, convert_parser_errors

COMPRESSION_MODULES = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": "compression.zstd"}


@contextmanager
def open_source(path: Path) -> Iterator[tuple[IO[bytes], PurePath]]:
    """Yield the decompressed content of a file, and the name whose extension gives the content's format."""
    suffix = path.suffix.lower()
    with path.open("rb") as file:
        if suffix == ".zip":
            yield _extract_member(file)
        elif suffix in COMPRESSION_MODULES:
            with convert_parser_errors(f"not a readable {suffix} file ({{}})"):
                content = import_module(COMPRESSION_MODULES[suffix]).decompress(file.read())
            yield io.BytesIO(content), PurePath(path.stem)
        else:
            yield file, path


def import_extra(module: str, extra: str) -> ModuleType:
    try:
        return import_module(module)
    except ImportError:
        raise InputError(f"this format needs the {extra} extra: pip install 'dpmm-gibbs[{extra}]'") from None


def _extract_member(file: IO[bytes]) -> tuple[IO[bytes], PurePath]:
    with convert_parser_errors("not a readable .zip file ({})"), ZipFile(file) as archive:
        # macOS adds hidden metadata files to the archives that it creates.
        members = [each for each in archive.infolist() if not each.is_dir()]
        names = [each.filename for each in members if not PurePosixPath(each.filename).name.startswith(".")]
        if len(names) == 1:
            return io.BytesIO(archive.read(names[0])), PurePosixPath(names[0])
    raise InputError(f"the archive holds {len(names)} files, not one: {names[:10]}; extract the table first")
