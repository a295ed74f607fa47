"""When a run's checkpoint is saved: periodically, at the end, on Ctrl-C and on SIGTERM."""

import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from types import FrameType

from .._types import Integers
from .._validation import check_positive
from ..inference.request import Request
from ..inference.runner import Runner
from .checkpoint import describe_inputs, read_checkpoint, write_checkpoint

MAX_SAVING_SHARE = 1 / 20  # of the run's time


class Checkpointer:
    def __init__(
        self, path: str | PathLike[str], seconds: float, request: Request, initial_labels: list[Integers | None]
    ) -> None:
        self.path, self._request, self._inputs = Path(path), request, describe_inputs(request, initial_labels)
        self._min_interval = check_positive("checkpoint_seconds", seconds)
        self._next_save_time = time.monotonic() + self._min_interval
        try:
            tempfile.TemporaryFile(dir=self.path.parent).close()
        except OSError as error:
            raise type(error)(f"cannot write the checkpoint in {self.path.parent}: {error.strerror}") from None

    def resume(self, lengths: dict[str, int], seed: int | None) -> Runner:
        return read_checkpoint(self.path, self._request, self._inputs, lengths, seed)

    def save_if_due(self, runner: Runner) -> None:
        if (start := time.monotonic()) >= self._next_save_time:
            write_checkpoint(self.path, runner, self._inputs)
            self._next_save_time = start + max(self._min_interval, (time.monotonic() - start) / MAX_SAVING_SHARE)

    @contextmanager
    def save_on_exit(self, runner: Runner) -> Iterator[None]:
        """Save when the block finishes, or is stopped by Ctrl-C or SIGTERM."""
        runner.keeps_restore_points = True
        with self._handle_sigterm():
            try:
                yield
            except KeyboardInterrupt, SystemExit:
                write_checkpoint(self.path, runner, self._inputs)
                raise
            write_checkpoint(self.path, runner, self._inputs)

    @contextmanager
    def _handle_sigterm(self) -> Iterator[None]:
        """Save on SIGTERM, and exit only if the signal would have ended the process.

        A job launcher installs its own handler, which must still run: submitit ignores SIGTERM in order to requeue.
        """
        previous_handler = signal.getsignal(signal.SIGTERM)  # None if it was installed from C
        if previous_handler is None or threading.current_thread() is not threading.main_thread():
            yield
            return

        def handle_signal(number: int, frame: FrameType | None) -> None:
            self._next_save_time = 0
            if callable(previous_handler):
                previous_handler(number, frame)
            elif previous_handler == signal.SIG_DFL:
                sys.exit(128 + number)

        signal.signal(signal.SIGTERM, handle_signal)
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, previous_handler)
