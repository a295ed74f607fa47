"""Running chains on threads, in short batches, so that they progress together and can be stopped promptly."""

import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from queue import PriorityQueue

import numpy as np

from .._extensions import load_extension
from .._types import Integers
from .chain_builder import ChainBuilder
from .chain_handle import ChainHandle, Snapshot
from .draw_buffer import DrawBuffer, merge_buffers
from .fit import Fit
from .model_spec import ModelSpec
from .planning import Stage, estimate_sweep_seconds, plan_first_pilot
from .progress import Progress
from .schedule import Schedule
from .search import Search

BATCH_SECONDS = 0.05
MAX_BATCH_LABELS = 2**19
MAX_BATCH_GROWTH = 8


class Worker:
    """One chain, and its draws so far."""

    def __init__(self, handle: ChainHandle, buffer: DrawBuffer) -> None:
        self.handle, self.chain, self.buffer = handle, handle.chain, buffer
        self.batch_size = 1  # in sweeps; it depends on timing, so no result may depend on it
        self.restore_point: tuple[Snapshot, DrawBuffer] | None = None  # the latest state that a checkpoint can hold
        self._labels = np.empty((max(MAX_BATCH_LABELS // buffer.row_count, 1), buffer.row_count), np.intc)
        self.updates_restore_point = False
        self._snapshot_interval = load_extension("chain", handle.model.instruction_set).REBUILD_INTERVAL

    def run_batch(self, schedule: Schedule) -> None:
        start_time, start, buffer = time.perf_counter(), self.chain.sweep_count, self.buffer
        max_sweeps = max(schedule.warmup - start, 0) + len(self._labels) * buffer.label_stride * schedule.thin
        stop = min(start + min(self.batch_size, max_sweeps), schedule.sweep_count)
        if self.updates_restore_point and stop - stop % self._snapshot_interval > start:
            stop -= stop % self._snapshot_interval
        trace = np.empty(((stop - start) // schedule.thin + 1, self.chain.trace_width))
        trace, labels, records = self.chain.draw(
            stop - start,
            schedule.warmup,
            schedule.thin,
            trace,
            buffer.label_stride,
            self._labels,
            buffer.mixture_stride,
        )
        if len(trace):
            buffer.append(trace, labels, records)
        if self.updates_restore_point and self.chain.sweep_count % self._snapshot_interval == 0:
            self.set_restore_point()
        target_size = int((stop - start) * BATCH_SECONDS / (time.perf_counter() - start_time))
        self.batch_size = max(1, min(MAX_BATCH_GROWTH * self.batch_size, target_size))

    def set_restore_point(self) -> None:
        self.restore_point = self.handle.take_snapshot(), self.buffer.copy()


class Runner:
    """The chains of one call of `sample`. Without a `stage`, they start with a pilot.

    `model` is the first of the candidate `models` until the chains are started.
    """

    def __init__(self, models: list[ModelSpec], stage: Stage | None, seed: int, chain_count: int) -> None:
        self.model = model = models[0]
        self.stage, self.seed, self.chain_count = stage or _plan_first_stage(model), seed, chain_count
        self.schedule = self.stage.schedule  # they differ only after `end_warmup`
        self._models, self._is_cancelled = models, False
        self.instruction_sets: tuple[str, ...] = (model.instruction_set,)
        # A move that waits for its own threads must not take them from the pool on which it runs.
        self._chain_pool, self._move_pool = (ThreadPoolExecutor(model.thread_count) for _ in range(2))
        self.workers: list[Worker] = []
        self.keeps_restore_points = False

    @property
    def draw_count(self) -> int:
        """That of the slowest chain."""
        return min((worker.buffer.draw_count for worker in self.workers), default=0)

    @contextmanager
    def manage_threads(self) -> Iterator[None]:
        """Stop and join every thread when the block ends, for whatever reason."""
        try:
            yield
        finally:
            self._is_cancelled = True
            for worker in self.workers:
                worker.chain.is_cancelled = True
            self._chain_pool.shutdown(cancel_futures=True)
            self._move_pool.shutdown()

    def start_chains(self, initial_labels: list[Integers | None]) -> None:
        """Build the chains, unless they were restored."""
        if self.workers:
            return
        search = Search(self._models, self._check_cancelled)
        search.select_model(self._chain_pool, needs_start=initial_labels[0] is None)
        self.model = search.model
        if self.stage.is_pilot:
            self.begin_stage(_plan_first_stage(self.model, search.singleton_count))
        builder = self._create_builder()

        def build_chain(seed: np.random.SeedSequence, labels: Integers | None) -> ChainHandle:
            return builder.build_chain(seed, *(search.select_start(seed, builder) if labels is None else (labels, {})))

        handles = self._chain_pool.map(build_chain, self._spawn_seeds(), initial_labels)
        self._set_workers([Worker(handle, self.create_buffer()) for handle in handles])

    def restore_chains(
        self, row_order: Integers, snapshots: list[Snapshot], load_buffer: Callable[[int, ChainHandle], DrawBuffer]
    ) -> None:
        """Rebuild the chains. `load_buffer` returns the draws of a chain, given its index and handle."""
        self.keeps_restore_points = True
        handles = map(self._create_builder(row_order).restore_chain, self._spawn_seeds(), snapshots, strict=True)
        self._set_workers([Worker(handle, load_buffer(index, handle)) for index, handle in enumerate(handles)])

    def run_schedule(self, progress: Progress, callback: Callable[[], None], deadline: float = math.inf) -> bool:
        """Advance every chain to the end of the schedule, calling `callback` between batches.

        Returns False if `time.monotonic()` reached `deadline` first.
        """

        def count_sweeps() -> int:
            return sum(worker.chain.sweep_count for worker in self.workers)

        def enqueue_chain(index: int) -> bool:
            sweep_count = self.workers[index].chain.sweep_count
            if is_pending := sweep_count < self.schedule.sweep_count and time.monotonic() < deadline:
                idle_chains.put((sweep_count, index))
            return is_pending

        def run_batch() -> bool:
            """Advance the chain with the fewest sweeps, so that all end together. Returns whether it needs more."""
            index = idle_chains.get()[1]
            if time.monotonic() < deadline:
                self.workers[index].run_batch(self.schedule)
            return enqueue_chain(index)

        total, idle_chains = self.chain_count * self.schedule.sweep_count, PriorityQueue[tuple[int, int]]()
        with progress.track_stage("Pilot" if self.stage.is_pilot else "Sampling", count_sweeps(), total) as report:
            pending = {self._chain_pool.submit(run_batch) for index in range(self.chain_count) if enqueue_chain(index)}
            while pending:
                done, pending = wait(pending, timeout=0.2, return_when=FIRST_COMPLETED)
                pending |= {self._chain_pool.submit(run_batch) for future in done if future.result()}
                report(count_sweeps())
                callback()
        return count_sweeps() == total

    def begin_stage(self, stage: Stage) -> None:
        """Discard the draws so far, and follow the schedule of `stage`."""
        for worker in self.workers:
            worker.buffer = self.create_buffer()
            if worker.restore_point:
                worker.restore_point = worker.restore_point[0], worker.buffer.copy()
        self.stage, self.schedule = stage, stage.schedule

    def end_warmup(self, draws: int, thin: int) -> None:
        """Take these draws from the furthest sweep so far. A checkpoint keeps `stage` and its last state."""
        for worker in self.workers:
            worker.buffer, worker.updates_restore_point = self.create_buffer(), False
        self.schedule = Schedule(max(worker.chain.sweep_count for worker in self.workers), draws, thin)

    def create_buffer(self) -> DrawBuffer:
        return DrawBuffer(self.model.n, self.chain_count)

    def take_fit(self) -> Fit:
        """Move the draws so far out of the chains' buffers."""
        buffers = [worker.buffer for worker in self.workers]
        for worker in self.workers:
            worker.buffer = self.create_buffer()
        draws = merge_buffers(buffers, [worker.handle for worker in self.workers])
        return Fit(self.model, draws, self.schedule, self.seed, self.instruction_sets)

    def _create_builder(self, row_order: Integers | None = None) -> ChainBuilder:
        threads_per_chain = math.ceil(self.model.thread_count / self.chain_count)
        return ChainBuilder(self.model, threads_per_chain, self._move_pool.map, row_order, self._check_cancelled)

    def _check_cancelled(self) -> None:
        if self._is_cancelled:
            raise CancelledError

    def _spawn_seeds(self) -> list[np.random.SeedSequence]:
        return np.random.SeedSequence(self.seed).spawn(self.chain_count)

    def _set_workers(self, workers: list[Worker]) -> None:
        if self.keeps_restore_points:
            for worker in workers:
                worker.updates_restore_point = True
                worker.set_restore_point()
        self.workers = workers


def _plan_first_stage(model: ModelSpec, singleton_count: int = 0) -> Stage:
    return Stage(plan_first_pilot(estimate_sweep_seconds(model, singleton_count=singleton_count)), is_pilot=True)
