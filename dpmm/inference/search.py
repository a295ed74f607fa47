"""Pilot chains, which choose among candidate models and among starting points.

A Gibbs sampler whose hyperparameters have adapted to one partition may never leave it for a far better one. So short
chains are run from starts of different kinds, and are compared by their leave-one-out densities. Nothing here affects
the distribution that the main chains leave invariant.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Floats, Integers
from .chain_builder import ChainBuilder
from .initialization import MAX_CELLS, run_kmeans, sample_mixture_labels
from .loo import LooEstimate
from .model_spec import ModelSpec
from .planning import estimate_sweep_seconds
from .splits import split_by_projections

ROWS_PER_COLUMN, MAX_SUBSAMPLE_SHARE = 500, 1 / 4
# With many rows, a learned scale would shrink to fit the narrow cells of an over-split partition, and these would then
# take thousands of sweeps to merge. So the pilot of a large table runs longer, on a subsample.
SWEEPS, LONG_SWEEPS, SCORED_STATES = 40, 270, 16
# Above this, pilots are half as long, and a model that is clearly worse than the first one gets no further starts.
COSTLY_SWEEP_SECONDS = 0.012
# Each singleton is scored under every component, so a pilot that soon has so many is far shorter.
PROBE_SWEEPS, MAX_SINGLETONS, SINGLETON_DIVISOR = 4, 100, 8
MIN_ROWS = 12
MAX_INTEGRATION_COST, MIN_SCORED_ROWS = 100_000, 128  # in each scored state, if cells are missing or censored
SEED = 0  # of the comparison, so that the model depends on the data alone
# A pilot is clearly better if it gains this many standard errors and, in order to change the model, nats per row.
MIN_Z_SCORE, MIN_MODEL_GAIN = 2.5, 0.1
WINSORIZED_SHARE = 0.02
MAX_DEVIATION = 20  # scales; an outlier must not determine a start
MAX_REFINEMENTS, REFINEMENT_CELLS = 3, 3


@dataclass(frozen=True, eq=False)
class Pilot:
    """The last state of a pilot chain."""

    model: ModelSpec
    labels: Integers
    values: dict[str, Any]  # of the learned hyperparameters
    records: Floats
    log_densities: Floats  # leave-one-out, by row

    def is_better(self, other: Pilot, min_gain: float = 0) -> bool:
        gains = self.log_densities - other.log_densities
        gains = gains.clip(*np.quantile(gains, [WINSORIZED_SHARE, 1 - WINSORIZED_SHARE]))
        return bool(gains.mean() > max(min_gain, MIN_Z_SCORE * gains.std() / np.sqrt(len(gains))))


class Search:
    """Chooses the model of a fit, and then each chain's start. `callback` is called often, and may raise to cancel."""

    def __init__(self, models: list[ModelSpec], callback: Callable[[], None]) -> None:
        first, self._models, self._callback = models[0], models, callback
        self.model = first
        self._best: Pilot | None = None
        size = ROWS_PER_COLUMN * first.d
        self._is_subsampled = size <= MAX_SUBSAMPLE_SHARE * first.n
        rng = np.random.default_rng(SEED)
        rows = rng.choice(first.n, size, replace=False) if self._is_subsampled else np.arange(first.n)
        self._pilot_models = [model.select_rows(rows) for model in models]
        self._is_costly = estimate_sweep_seconds(self._pilot_models[0]) > COSTLY_SWEEP_SECONDS
        scored_count = int(MAX_INTEGRATION_COST / max(first.integration_cost, 1))
        self._scored_rows = np.sort(rng.permutation(len(rows))[: max(scored_count, MIN_SCORED_ROWS)])

    def select_model(self, pool: Executor, needs_start: bool) -> None:
        """Set `model`. In one column, or with nothing learned, the Voronoi start is enough."""
        first = self._pilot_models[0]
        is_searchable = first.n >= MIN_ROWS and first.d > 1 and first.family.list_learned()
        if not (is_searchable and (needs_start or len(self._models) > 1)):
            return
        builders = [ChainBuilder(model, callback=self._callback) for model in self._pilot_models]
        rng, seed = np.random.default_rng(SEED), np.random.SeedSequence(SEED)
        rows = builders[0].cells.sample_initial_rows(rng)[builders[0].row_positions]
        rows = ((rows - np.median(rows, axis=0)) / first.preprocessing.scales).clip(-MAX_DEVIATION, MAX_DEVIATION)
        starts = _list_starts(rows, rng)
        pilots = self._compare_starts(pool, builders, seed, starts)
        if (leader := max(pilots, key=_compute_score)).is_better(pilots[0], MIN_MODEL_GAIN):
            # The first model is the most flexible, and so the slowest to find its mode. Give it longer before it loses.
            retries = [
                pool.submit(self._run_pilot, builders[0], seed, each.labels, LONG_SWEEPS)
                for each in (leader, pilots[0])
            ]
            pilots[0] = max((future.result() for future in retries), key=_compute_score)
        better = [pilot for pilot in pilots if pilot.is_better(pilots[0], MIN_MODEL_GAIN)]
        index = pilots.index(max(better, key=_compute_score, default=pilots[0]))
        self._best = self._refine_pilot(builders[index], pilots[index], rows) if needs_start else None
        self.model, self._pilot_models = self._models[index], [self._pilot_models[index]]

    @property
    def singleton_count(self) -> int:
        """That of the best pilot, if there is one."""
        return _count_singletons(self._best.labels) if self._best else 0

    def select_start(
        self, seed: np.random.SeedSequence, builder: ChainBuilder
    ) -> tuple[Integers | None, dict[str, Any]]:
        """Return a chain's labels and hyperparameters: its own pilot's, unless the best pilot is clearly better."""
        if not (self._best or self._is_subsampled or self.model.sampler.adapts_to_initial_state):
            return None, {}
        seed = np.random.SeedSequence(seed.generate_state(4).tolist())
        pilot_builder = ChainBuilder(self._pilot_models[0], callback=self._callback)
        pilot = self._run_pilot(pilot_builder, seed, None, LONG_SWEEPS if self._is_subsampled else SWEEPS)
        if self._best and self._best.is_better(pilot):
            pilot = self._best
        if not self._is_subsampled:
            return pilot.labels, pilot.values
        rng = np.random.default_rng(seed)
        rows = builder.cells.sample_initial_rows(rng)
        labels = sample_mixture_labels(self.model, rows, pilot.records[:-1], rng, self._callback)
        return labels[builder.row_positions], pilot.values

    def _compare_starts(
        self, pool: Executor, builders: list[ChainBuilder], seed: np.random.SeedSequence, starts: list[Integers]
    ) -> list[Pilot]:
        """Return the best pilot of each model."""
        pilots, futures = [*pool.map(lambda builder: self._run_pilot(builder, seed, starts[0]), builders)], []
        for index, builder in enumerate(builders):
            if not (self._is_costly and pilots[0].is_better(pilots[index], MIN_MODEL_GAIN)):
                futures += [(index, pool.submit(self._run_pilot, builder, seed, labels)) for labels in starts[1:]]
        for index, future in futures:
            pilots[index] = max(pilots[index], future.result(), key=_compute_score)
        return pilots

    def _refine_pilot(self, builder: ChainBuilder, pilot: Pilot, rows: Floats) -> Pilot:
        """Restart from subdivided components while that is better. A covariance may have absorbed a missed split."""
        rng = np.random.default_rng(SEED)
        for _ in range(MAX_REFINEMENTS):
            labels = REFINEMENT_CELLS * pilot.labels
            for k in range(pilot.labels.max() + 1):
                labels[pilot.labels == k] += run_kmeans(rows[pilot.labels == k], REFINEMENT_CELLS, rng)
            labels = np.unique(labels, return_inverse=True)[1]
            if not (refined := self._run_pilot(builder, np.random.SeedSequence(SEED), labels)).is_better(pilot):
                break
            pilot = refined
        return pilot

    def _run_pilot(
        self, builder: ChainBuilder, seed: np.random.SeedSequence, labels: Integers | None, sweep_count: int = SWEEPS
    ) -> Pilot:
        if labels is not None:
            labels = np.minimum(labels, builder.model.partition_prior.max_components - 1).astype(np.intc)
        handle, estimate = builder.build_chain(seed, labels), LooEstimate(self._scored_rows)
        divisor = 2 if self._is_costly else 1
        builder.advance(handle.chain, PROBE_SWEEPS)
        if _count_singletons(handle.chain.get_state()[0]) > MAX_SINGLETONS:
            divisor *= SINGLETON_DIVISOR
        builder.advance(handle.chain, max(sweep_count // divisor - PROBE_SWEEPS, 0))
        for _ in range(max(SCORED_STATES // divisor, 2)):
            state = estimate.add_state(builder, handle)
        return Pilot(builder.model, *state, estimate.compute_log_densities(is_corrected=True))


def _list_starts(rows: Floats, rng: np.random.Generator) -> list[Integers]:
    """Return the distinct partitions among those by projections, by k-means, and into one cluster."""
    cells, leaves = run_kmeans(rows, MAX_CELLS, rng), split_by_projections(rows, rng)
    return [leaves, cells, *[np.zeros(len(rows), int)] * bool(leaves.any())]


def _count_singletons(labels: Integers) -> int:
    return int(np.count_nonzero(np.bincount(labels) == 1))


def _compute_score(pilot: Pilot) -> float:
    return float(pilot.log_densities.mean())
