"""The stages of one call of `sample`: its pilots, its final stage, and an early end."""

import math
import time
from dataclasses import replace

import numpy as np

from .inference.draws import SIZE
from .inference.fit import Fit
from .inference.planning import estimate_sweep_seconds, plan_next_stage
from .inference.progress import Progress
from .inference.runner import Runner
from .io.checkpointer import Checkpointer
from .posterior import Posterior


class Stages:
    """`deadline` is a value of `time.monotonic()`, or infinity."""

    def __init__(self, runner: Runner, progress: Progress, checkpointer: Checkpointer | None, deadline: float) -> None:
        self._runner, self._progress, self._checkpointer, self._deadline = runner, progress, checkpointer, deadline
        self._pilot: Fit | None = None  # the last one, while it has sampled more sweeps than the current stage
        self.is_timed_out = False

    def run(self) -> Posterior:
        runner = self._runner
        if not self._checkpointer and self._deadline < math.inf:
            self._run_until((time.monotonic() + self._deadline) / 2)
            if any(worker.chain.sweep_count < runner.schedule.warmup for worker in runner.workers):
                runner.end_warmup(runner.schedule.draws, runner.schedule.thin)
        while self._run_until(self._deadline):
            if not runner.stage.is_pilot:
                return Posterior(runner.take_fit())
            self._begin_next_stage()
        self.is_timed_out = True
        if not (self._pilot or runner.draw_count):
            runner.end_warmup(draws=1, thin=1)
            self._run_until(math.inf)
        fit = self._pilot or runner.take_fit()
        return Posterior(replace(fit, schedule=replace(fit.schedule, draws=fit.draws.shape[1])))

    def build_incomplete_posterior(self) -> Posterior | None:
        """Return the draws so far, after an interruption."""
        if pilot := self._pilot:  # a schedule that is longer than the draws marks them as incomplete
            return Posterior(replace(pilot, schedule=replace(pilot.schedule, draws=pilot.schedule.draws + 1)))
        return Posterior(self._runner.take_fit()) if self._runner.draw_count else None

    def _begin_next_stage(self) -> None:
        self._pilot = pilot = self._runner.take_fit()
        singleton_count = np.count_nonzero(pilot.draws.records[:, SIZE] == 1) / pilot.draws.record_counts.size
        sweep_seconds = estimate_sweep_seconds(pilot.model, pilot.draws.trace["n_clusters"].mean(), singleton_count)
        verdict = Posterior(pilot)._verdict
        self._runner.begin_stage(plan_next_stage(pilot.schedule, sweep_seconds, verdict.estimate_shortfall))

    def _run_until(self, deadline: float) -> bool:
        return self._runner.run_schedule(self._progress, self._finish_batch, deadline)

    def _finish_batch(self) -> None:
        runner = self._runner
        if self._pilot and runner.draw_count * runner.schedule.thin >= self._pilot.schedule.sampled_sweep_count:
            self._pilot = None
        if self._checkpointer:
            self._checkpointer.save_if_due(runner)
