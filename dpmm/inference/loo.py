"""Leave-one-out densities, from the identity 1 / p(xᵢ | x₋ᵢ) = E[1 / p(xᵢ | the other rows' state)].

That state includes the other rows' latent cells, which are not stored, so chains are restarted from stored draws.
"""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from .._extensions import load_extension
from .._resources import map_in_threads
from .._types import Floats, Integers
from .chain_builder import ChainBuilder
from .chain_handle import ChainHandle
from .draws import SIZE, Draws
from .model_spec import ModelSpec

RESTART_COUNT, MAX_RESTART_ROWS = 8, 50_000  # from that many rows, there is one restart per chain
# The states that are averaged, in all: fewer for large data, where one row changes little, and for a short run.
MIN_STATES, MAX_STATES, MAX_ROW_STATES = 64, 1000, 2_000_000
SWEEPS_PER_STATE = 2
MAX_HARMONIC_VARIANCE = 1


class LooEstimate:
    """Running sums over states of each row's log density given the others, for these fitted rows."""

    def __init__(self, rows: Integers) -> None:
        self.rows, self.state_count, self.log_reciprocals = rows, 0, np.full(len(rows), -np.inf)
        self.moments = np.zeros((2, len(rows)))

    def add_state(self, builder: ChainBuilder, handle: ChainHandle) -> tuple[Integers, dict[str, Any], Floats]:
        """Advance the chain and add its state. Returns its labels, learned values and records."""
        builder.advance(handle.chain, SWEEPS_PER_STATE - 1)
        trace, labels, records = handle.draw_once()
        values = {name: each[0] for name, each in handle.decode_traces(trace[None]).items()}
        log_densities = _score_rows(builder, handle, self.rows, labels, values, records)
        self.state_count += 1
        self.log_reciprocals = np.logaddexp(self.log_reciprocals, -log_densities)
        self.moments += [log_densities, log_densities.clip(-1e100) ** 2]
        return labels, values, records

    def merge(self, other: LooEstimate) -> None:
        self.state_count += other.state_count
        self.log_reciprocals = np.logaddexp(self.log_reciprocals, other.log_reciprocals)
        self.moments += other.moments

    def compute_log_densities(self, is_corrected: bool) -> Floats:
        """Return the log harmonic means.

        One is too high if the log density varies widely, as it does when the state includes many shared parameters that
        the row has influenced. With `is_corrected`, such a log density is taken to be Gaussian over the states.
        """
        harmonic, (mean, mean_square) = np.log(self.state_count) - self.log_reciprocals, self.moments / self.state_count
        variances = (mean_square - mean**2) * self.state_count / max(self.state_count - 1, 1)
        is_wide = is_corrected & (variances > MAX_HARMONIC_VARIANCE)
        return np.where(is_wide, np.minimum(harmonic, mean - variances / 2), harmonic)


def compute_loo(model: ModelSpec, draws: Draws, seed: int) -> Floats:
    """A row with a frequency is left out with all its copies."""
    builder = ChainBuilder(replace(model, max_threads=1, row_map=None))  # the restarts already use every thread
    chains, indices = draws.select_draws(RESTART_COUNT if model.n < MAX_RESTART_ROWS else 1, draws.label_stride)
    total_states = int(np.clip(min(MAX_ROW_STATES / model.n, math.prod(draws.shape)), MIN_STATES, MAX_STATES))

    def restart_chain(restart: int) -> tuple[LooEstimate, bool]:
        chain, draw = chains[restart], indices[restart]
        labels, values = (
            draws.labels[chain, draw // draws.label_stride],
            draws.get_hyperparameters(model.family, chain, draw),
        )
        handle = builder.build_chain(np.random.SeedSequence([seed, chain, draw]), labels, values)
        estimate = LooEstimate(np.arange(model.n))
        for _ in range(max(total_states // len(chains), 1)):
            estimate.add_state(builder, handle)
        return estimate, handle.chain.state.family.has_shared_parameters

    (total, has_shared_parameters), *others = map_in_threads(restart_chain, range(len(chains)), model.thread_count)
    for estimate, _ in others:
        total.merge(estimate)
    return total.compute_log_densities(has_shared_parameters)


def _score_rows(
    builder: ChainBuilder,
    handle: ChainHandle,
    rows: Integers,
    labels: Integers,
    values: dict[str, Any],
    records: Floats,
) -> Floats:
    """Return log p(xᵢ | the other rows' state) for these fitted rows. A rounded cell is scored at its imputed value."""
    model, prior = builder.model, handle.chain.state.partition_prior
    positions, labels = builder.row_positions[rows], labels[rows]
    observations, sizes = builder.cells.observations.select(positions), records[:-1, SIZE]
    sources = model.family.get_cell_sources(model.d)
    cells, columns = np.flatnonzero(sources >= 0), sources[sources >= 0]
    recorded = observations.values[:, columns]
    observations.values[:, columns] = np.where(np.isfinite(recorded), handle.rows[positions][:, cells], recorded)
    log_existing = load_extension("leave_one_out", model.instruction_set).score_rows(handle.chain.state)[positions]
    new_component = model.select_components(records, np.array([len(sizes)]), is_predictive=True)
    log_new = model.family.compute_prior_predictive(
        new_component, model.family.get_hyperparameters() | values, observations.values
    )
    if new_component.level_probabilities is not None:
        likelihoods, codes = observations.level_likelihoods, observations.pattern_codes
        log_existing += np.log(likelihoods.max(axis=1))[codes]
        log_new += np.log(likelihoods @ new_component.level_probabilities[-1])[codes]
    # A row with a cell that the kernel has as missing or censored is scored under the components' sampled parameters.
    is_incomplete = np.isnan(builder.kernel_cells.values[positions]).any(axis=1) | np.isinf(recorded).any(axis=1)
    incomplete = np.flatnonzero(is_incomplete)
    components = model.select_components(records, np.arange(len(sizes)), is_predictive=False)
    for own in np.unique(labels[incomplete]):
        rows, others = incomplete[labels[incomplete] == own], sizes - (np.arange(len(sizes)) == own)
        log_existing[rows] = observations.select(rows).compute_log_mixture(
            model.family,
            components,
            np.where(others, others + prior.offset, 0),
        )
    # Without a singleton, there is one component fewer.
    counts = np.array([len(sizes), len(sizes) - 1])
    new_masses = np.array([prior.compute_new_mass(count) for count in counts.tolist()]).clip(1e-300)
    log_total_masses = np.log(model.n - 1 + counts * prior.offset + new_masses)
    is_singleton = (sizes == 1).astype(int)[labels]
    log_weights = np.logaddexp(log_existing, log_new + np.log(new_masses)[is_singleton])
    return log_weights - log_total_masses[is_singleton] + observations.log_constants
