"""An output directory that one process writes at a time, and in which dpmm replaces only its own files."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import dpmm
from dpmm import InputError

from . import legacy
from .json_files import check_record, encode_json, read_versioned_json
from .locking import LOCK_FILE, create_directory, hold_lock

MANIFEST_FILE = ".dpmm-manifest.json"
MANIFEST_VERSION = 1
CHECKPOINT_PATTERN = r"checkpoint-[0-9a-f]{12}\.npz"
TEMPORARY_FILE = re.compile(r"\.(.+)\.[0-9a-f]{8}\.partial")  # as dpmm.replacing names them


class OutputDirectory:
    """A locked directory, with a manifest of the SHA-256 of each file that dpmm wrote there.

    A file is *owned* if its content is in the manifest. Any other file, including one of dpmm's that was edited, is
    the user's, and is never replaced or removed. File names are relative paths with forward slashes.
    """

    def __init__(self, path: Path, input_paths: Iterable[Path] = ()) -> None:
        self.path, self._input_paths = path, list(input_paths)
        # A list holds two digests while the file is being replaced. None accepts any content.
        self._digests: dict[str, list[str] | None]
        if (path / MANIFEST_FILE).exists():
            self._digests = read_versioned_json(path / MANIFEST_FILE, MANIFEST_VERSION, files=dict)["files"]
            check_record(path / MANIFEST_FILE, self._digests, **dict.fromkeys(self._digests, list))
        else:
            self._digests = dict.fromkeys(legacy.list_output_files(path))
        if any(Path(name).is_absolute() or ".." in Path(name).parts for name in self._digests):
            raise InputError(f"{path / MANIFEST_FILE} is damaged: it lists a file outside {path}")

    def list_files(self) -> list[str]:
        """Return the existing files that dpmm wrote, whether or not they have been edited since."""
        return [name for name in self._digests if (self.path / name).exists()]

    def list_checkpoints(self) -> list[str]:
        """Return the checkpoints. They are identified by name, because the library rewrites them as it samples."""
        return [path.name for path in self.path.glob("checkpoint-*") if re.fullmatch(CHECKPOINT_PATTERN, path.name)]

    def check_writable(self, names: Iterable[str]) -> None:
        """Raise FileExistsError if writing any of these files would replace an input or a file of the user's."""
        for name in names:
            path = self.path / name
            if self._is_input(name):
                cause = "is this run's input"
            elif os.path.lexists(path.parent) and not path.parent.is_dir():
                path, cause = path.parent, "is not a directory"
            elif os.path.lexists(path) and not self._is_owned(name):
                cause = "has changed since dpmm wrote it" if name in self._digests else "was not written by dpmm"
            else:
                continue
            raise FileExistsError(
                f"{path} {cause}, and an output would replace it; move it, or choose another output directory"
            )

    def check_unmodified(self, names: Iterable[str]) -> None:
        """Raise InputError if any of these files differs from what dpmm wrote, so that it is not reused as a result."""
        for name in names:
            path, digests = self.path / name, self._digests.get(name)
            if digests is not None and path.is_file() and _hash_file(path) not in digests:
                raise InputError(f"{path} has changed since dpmm wrote it; restore it, or move it and run again")

    @contextmanager
    def open_file(self, name: str) -> Iterator[IO[bytes]]:
        """Write a file atomically. The manifest is saved first, so ownership survives a kill at any point."""
        self.check_writable([name])
        (self.path / name).parent.mkdir(exist_ok=True)
        with dpmm.replacing(self.path / name) as file:
            yield file
            file.flush()
            self.check_writable([name])
            current = [_hash_file(self.path / name)] if (self.path / name).exists() else []
            self._digests[name] = [_hash_file(Path(file.name)), *current]
            self._save_manifest()

    def write_bytes(self, name: str, content: bytes) -> None:
        with self.open_file(name) as file:
            file.write(content)

    def write_text(self, name: str, text: str) -> None:
        self.write_bytes(name, text.encode(errors="backslashreplace"))  # a path may hold undecodable bytes

    def write_json(self, name: str, content: object) -> None:
        self.write_bytes(name, encode_json(content))

    def remove_files(self, names: Iterable[str]) -> None:
        """Remove, in order, those of these files that are owned and are not inputs."""
        names = [name for name in names if name in self._digests]
        if names and not (self.path / MANIFEST_FILE).exists():
            self._save_manifest()  # without one, ownership depends on the files that are about to be removed
        for name in names:
            if self._is_owned(name) and not self._is_input(name):
                (self.path / name).unlink()
            self._digests.pop(name, None)
        if names:
            self._save_manifest()

    def remove_temporary_files(self, fingerprint: str = "") -> None:
        """Remove the incomplete files of a killed process, and the checkpoints: all, or those of one run."""
        for name in self.list_checkpoints():
            if name.startswith(f"checkpoint-{fingerprint[:12]}"):
                (self.path / name).unlink()
        for parent in {Path(name).parent for name in [MANIFEST_FILE, *self._digests]}:
            for path in (self.path / parent).glob(".*.partial"):
                target = match[1] if (match := TEMPORARY_FILE.fullmatch(path.name)) else ""
                is_output = (parent / target).as_posix() in (MANIFEST_FILE, *self._digests)
                if is_output or re.fullmatch(CHECKPOINT_PATTERN, target):
                    path.unlink()

    def _is_input(self, name: str) -> bool:
        path = self.path / name
        return path.exists() and any(each.exists() and path.samefile(each) for each in self._input_paths)

    def _is_owned(self, name: str) -> bool:
        path = self.path / name
        if name not in self._digests or path.is_symlink() or not path.is_file():
            return False
        return (digests := self._digests[name]) is None or _hash_file(path) in digests

    def _save_manifest(self) -> None:
        for name in [name for name, digests in self._digests.items() if digests is None]:
            self._digests[name] = [_hash_file(self.path / name)] if self._is_owned(name) else []
        with dpmm.replacing(self.path / MANIFEST_FILE) as file:
            file.write(encode_json({"format_version": MANIFEST_VERSION, "files": self._digests}))


@contextmanager
def open_output_directory(
    path: Path, input_paths: Iterable[Path] = (), *, wait: bool = False, lock_file: str = LOCK_FILE
) -> Iterator[OutputDirectory]:
    """Create and lock a directory. If nothing is written, nothing remains of either when the block ends."""
    with create_directory(path), hold_lock(path / lock_file, wait=wait):
        yield OutputDirectory(path, input_paths)


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
