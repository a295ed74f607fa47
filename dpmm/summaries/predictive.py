"""The posterior predictive distribution: its density, credible bands and simulation."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._resources import check_memory
from .._types import Floats, Integers
from .._validation import check_fraction, check_integer
from ..inference.draws import SIZE, WEIGHT, Draws
from ..inference.model_spec import ModelSpec
from ..inference.observations import Observations

# The draws that are averaged: fewer for large data, whose mixtures vary less from draw to draw.
MIN_MIXTURES, MAX_MIXTURES, MAX_ROW_MIXTURES = 100, 4000, 4_000_000
TYPICAL_COMPONENTS = 8  # with more, the last budget is reduced in proportion
MAX_BAND_MIXTURES = 600
# A row is far out beyond MAX_REACH times the data's greatest distance from the median, or from MIN_REACH scales.
MAX_REACH, MIN_REACH = 3, 3
MAX_TINY_SIZE, MAX_REDRAWS = 10, 20
# A band instantiates unoccupied atoms until this share of their mass remains, which gets its expected density.
BAND_LEFTOVER, MAX_BAND_ATOMS = 1e-3, 100


class Band(NamedTuple):
    """A predictive density with a pointwise credible band.

    Attributes
    ----------
    mean, lower, upper : ndarray of shape (m,)
    """

    mean: Floats
    lower: Floats
    upper: Floats


def compute_log_density(model: ModelSpec, draws: Draws, rows: Observations) -> Floats:
    return np.logaddexp(*compute_predictive_terms(model, draws, rows)) + rows.log_constants


def compute_predictive_terms(model: ModelSpec, draws: Draws, rows: Observations) -> tuple[Floats, Floats]:
    """Return the logs of the predictive density's terms for the occupied components and a new one, up to a constant."""
    records = draws.get_record_indices(*_select_mixtures(model, draws, MAX_MIXTURES))
    is_new = draws.records[records, SIZE] == 0
    occupied, new = (
        rows.compute_log_mixture(
            model.family,
            model.select_components(draws.records, indices, is_predictive=True),
            draws.records[indices, WEIGHT] / is_new.sum(),
        )
        for indices in (records[~is_new], records[is_new])
    )
    return occupied, new


def compute_density_band(model: ModelSpec, draws: Draws, rows: Observations, level: float, seed: int) -> Band:
    """Each draw's density is that of a whole random measure: sampled weights and parameters, and unoccupied atoms."""
    tail, rng, family = (1 - check_fraction("level", level)) / 2, np.random.default_rng(seed), model.family
    chains, indices = _select_mixtures(model, draws, MAX_BAND_MIXTURES)
    check_memory(f"A band at {len(rows):,} points", 16 * len(rows) * len(chains), "Use fewer points.")
    densities = np.empty((len(chains), len(rows)))
    for density, chain, draw, records in zip(
        densities, chains, indices, draws.split_record_indices(chains, indices), strict=True
    ):
        values, count = _get_draw_values(model, draws, chain, draw), len(records) - 1
        leftover = max(BAND_LEFTOVER * draws.records[records[-1], WEIGHT], 1e-300)
        sizes = draws.records[records[:-1], SIZE].astype(int)
        weights = model.partition_prior.sample_weights(sizes, values["alpha"], rng, leftover, MAX_BAND_ATOMS)
        terms = [
            (model.select_components(draws.records, records[:-1], is_predictive=False), weights[:count]),
            (model.select_components(draws.records, records[-1:], is_predictive=True), weights[-1:]),
        ]
        if unoccupied_count := len(weights) - count - 1:
            atoms = family.build_components(
                family.sample_parameters(values, unoccupied_count, model.d, rng), model.context
            )
            if patterns := model.preprocessing.patterns:
                atoms = replace(atoms, level_probabilities=rng.dirichlet(patterns.concentrations, unoccupied_count))
            terms.append((atoms, weights[count:-1]))
        density[:] = sum(np.exp(rows.compute_log_mixture(family, *term) + rows.log_constants) for term in terms)
    mean = np.exp(compute_log_density(model, draws, rows))
    return Band(mean, *np.quantile(densities, [tail, 1 - tail], axis=0))


def simulate_rows(model: ModelSpec, draws: Draws, n: int, seed: Any) -> Floats:
    """Sample independent rows. Under a default prior, a far-out row of a new or tiny component is sampled again.

    The conjugate prior ties the spread of the means to ρ, so one narrow direction makes it too wide in all the others.
    """
    n, rng, preprocessing = check_integer("n", n, 0), np.random.default_rng(seed), model.preprocessing
    check_memory(f"{n:,} rows", 32 * n * model.d, "Simulate them in batches.")
    rows, records = _sample_predictive(model, draws, n, rng)
    if preprocessing.is_automatic:
        cells, pending = model.encode_rows(model.select_modeled_columns()).values, np.arange(n)
        reaches = np.max(np.abs(cells), axis=0, where=np.isfinite(cells), initial=0)
        reaches = MAX_REACH * np.maximum(reaches, MIN_REACH * preprocessing.scales)
        for _ in range(MAX_REDRAWS):
            pending = pending[draws.records[records[pending], SIZE] <= MAX_TINY_SIZE]
            if not len(pending := pending[(np.abs(rows[pending] - preprocessing.offsets) > reaches).any(axis=1)]):
                break
            rows[pending], records[pending] = _sample_predictive(model, draws, len(pending), rng)
    for limit in preprocessing.limits:
        rows[limit.side * (rows[:, limit.column] - limit.threshold) > 0, limit.column] = limit.value
    for column, column_type in preprocessing.types.items():
        if column_type.is_latent:
            rows[:, column] = column_type.round_values(rows[:, column])
    if patterns := preprocessing.patterns:
        probabilities: Any = model.select_components(draws.records, records, is_predictive=True).level_probabilities
        patterns.insert_masses(rows, probabilities[records], rng)
    return rows


def _sample_predictive(model: ModelSpec, draws: Draws, n: int, rng: np.random.Generator) -> tuple[Floats, Integers]:
    """Return uncensored rows, each from a draw of its own, and the records of their components."""
    family = model.family
    chains, indices = _select_mixtures(model, draws, MAX_MIXTURES)
    records = draws.get_record_indices(chains, indices)
    draw_positions = np.cumsum(draws.records[records, SIZE] == 0) - 1  # valid for the new components' records
    choices = rng.choice(len(records), n, p=draws.records[records, WEIGHT] / len(chains))
    rows, is_new = np.empty((n, model.d)), draws.records[records[choices], SIZE] == 0
    used, positions = np.unique(records[choices[~is_new]], return_inverse=True)
    if len(used):
        parameters = family.decode_parameters(model.select_components(draws.records, used, is_predictive=False))
        rows[~is_new] = family.sample_conditional_rows(parameters, positions, model.context, rng)
    for choice in np.unique(choices[is_new]):
        members, position = np.flatnonzero(choices == choice), draw_positions[choice]
        values = _get_draw_values(model, draws, chains[position], indices[position])
        parameters = family.sample_parameters(values, len(members), model.d, rng)
        rows[members] = family.sample_conditional_rows(parameters, np.arange(len(members)), model.context, rng)
    return rows, records[choices]


def _get_draw_values(model: ModelSpec, draws: Draws, chain: int, draw: int) -> dict[str, Any]:
    """Return the hyperparameters of a stored mixture, and the parameters that its components share."""
    first = model.select_components(
        draws.records, draws.get_record_indices([chain], np.array([draw]))[:1], is_predictive=False
    )
    shared = model.family.extract_shared_values(model.family.decode_parameters(first))
    return draws.get_hyperparameters(model.family, chain, draw) | shared


def _select_mixtures(model: ModelSpec, draws: Draws, max_count: int) -> tuple[Integers, Integers]:
    budget = MAX_ROW_MIXTURES / model.n / max(draws.trace["n_clusters"].mean() / TYPICAL_COMPONENTS, 1)
    return draws.select_draws(int(np.clip(budget, MIN_MIXTURES, max_count)), draws.mixture_stride)
