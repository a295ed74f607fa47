"""Creating and locking directories. The operating system releases a lock when its process dies."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

LOCK_FILE = ".dpmm.lock"
# Long enough to outlast another process's call of is_locked.
LOCK_TIMEOUT_SECONDS = 0.5


@contextmanager
def create_directory(path: Path) -> Iterator[None]:
    """Create a directory and its parents. Those that were created here and are still empty are removed at the end."""
    if path.exists() and not path.is_dir():
        raise NotADirectoryError(f"{path} is not a directory; choose another output directory")
    created = [directory for directory in (path, *path.parents) if not directory.exists()]
    try:
        path.mkdir(parents=True, exist_ok=True)
        yield
    finally:
        for directory in created:
            with suppress(OSError):
                directory.rmdir()


@contextmanager
def hold_lock(path: Path, *, wait: bool = False) -> Iterator[None]:
    """Hold the lock file at `path`. If another process has it, wait or raise BlockingIOError."""
    lock = FileLock(path)
    try:
        lock.acquire(timeout=LOCK_TIMEOUT_SECONDS)
    except Timeout:
        message = f"{path.parent} is in use by another dpmm process"
        if not wait:
            raise BlockingIOError(f"{message}; wait for it to end, or choose another output directory") from None
        print(f"{message}; waiting.", file=sys.stderr, flush=True)
        lock.acquire()
    try:
        yield
    finally:
        # This is safe while the lock is held: filelock retries if the file that it locked has been unlinked.
        path.unlink(missing_ok=True)
        lock.release()


def is_locked(directory: Path) -> bool:
    """Return whether a live process holds the directory's lock."""
    if not (directory / LOCK_FILE).exists():
        return False
    try:
        with FileLock(directory / LOCK_FILE, blocking=False):
            return False
    except Timeout:
        return True
