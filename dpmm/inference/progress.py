"""The progress of a run: a bar on a terminal, and occasional lines anywhere else."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

lazy from tqdm import tqdm

# Lines are this far apart, or a share of the time so far if that is longer, so that a long run's log stays short.
LINE_SECONDS, LINE_SHARE = 10, 0.1
LINE_FORMAT = "{desc}: {n:,} of {total:,} sweeps, {remaining} left"


class Progress:
    """With `is_shown` True, each stage prints a last line. With None, a short run prints no line at all."""

    def __init__(self, is_shown: bool | None) -> None:
        self._is_shown, self._start_time = is_shown, time.monotonic()
        self._next_line_time = self._start_time + LINE_SECONDS

    @contextmanager
    def track_stage(self, description: str, initial: int, total: int) -> Iterator[Callable[[int], object]]:
        """Yield a function that takes the number of sweeps so far, summed over the chains."""
        if self._is_shown is False or sys.stderr is None:
            yield lambda _: None
        elif sys.stderr.isatty():
            with tqdm(desc=description, total=total, initial=initial, unit=" sweeps", leave=False) as bar:
                yield lambda count: bar.update(count - bar.n)
        else:
            start_time = time.monotonic()

            def print_line(count: int) -> None:
                if (now := time.monotonic()) >= self._next_line_time or (self._is_shown and count == total):
                    self._next_line_time = now + max(LINE_SECONDS, LINE_SHARE * (now - self._start_time))
                    line = tqdm.format_meter(
                        count, total, now - start_time, prefix=description, bar_format=LINE_FORMAT, initial=initial
                    )
                    print(line, file=sys.stderr, flush=True)

            yield print_line
