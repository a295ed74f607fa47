"""Random-walk Metropolis updates that need no tuning, for families that are written in NumPy.

Each step's scale is random, over a wide range that depends only on what the update holds fixed.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from .._types import Floats, Integers, NamedArrays
from ..model.hyperpriors import Hyperprior, encode_positive_prior
from .schema import Schema, join_fields, split_fields

if TYPE_CHECKING:
    from .base import Family

PRIOR_DRAWS = 32
MIN_LOG_STEP, MAX_LOG_STEP = -4.5, 1  # in units of the prior's interquartile range over the root of the row count
HYPERPARAMETER_STEPS = 0.2, 1.0


def update_by_metropolis(
    family: Family,
    parameters: NamedArrays,
    rows: Floats,
    labels: Integers,
    values: dict[str, Any],
    rng: np.random.Generator,
) -> NamedArrays:
    """Update one scalar at a time, in all the components at once."""
    schema: Schema = {name: each.shape[1:] for name, each in parameters.items()}
    count, row_indices = len(next(iter(parameters.values()))), np.arange(len(rows))
    current = join_fields(parameters, schema, (count,))
    atoms = join_fields(family.sample_parameters(values, PRIOR_DRAWS, rows.shape[1], rng), schema, (PRIOR_DRAWS,))
    spreads = np.subtract(*np.sort(atoms, axis=0)[[3 * PRIOR_DRAWS // 4, PRIOR_DRAWS // 4]])
    steps = rng.standard_normal(current.shape) * np.exp(rng.uniform(MIN_LOG_STEP, MAX_LOG_STEP, current.shape))
    steps *= spreads / np.sqrt(np.bincount(labels, minlength=count) + 1)[:, None]

    def compute_log_target(flat: Floats) -> Floats:
        log_priors = family.compute_log_prior(split_fields(flat, schema), values)
        supported = np.where(log_priors[:, None] > -np.inf, flat, current)
        log_likelihoods = family.compute_log_likelihood(split_fields(supported, schema), rows)
        return log_priors + np.bincount(labels, log_likelihoods[row_indices, labels], count)

    with np.errstate(all="ignore"):  # a proposal may be outside the support, where NaN rejects it
        log_targets = compute_log_target(current)
        for index in range(current.shape[1]):
            proposal = current.copy()
            proposal[:, index] += steps[:, index]
            proposed = compute_log_target(proposal)
            is_accepted = proposed > log_targets - rng.standard_exponential(count)
            current[is_accepted], log_targets[is_accepted] = proposal[is_accepted], proposed[is_accepted]
    return split_fields(current, schema)


def update_positive_value(
    value: float, hyperprior: Hyperprior, compute_log_likelihood: Callable[[float], float], rng: np.random.Generator
) -> float:
    """Update the logarithm of a hyperparameter."""
    power, shape, rate, minimum = encode_positive_prior(hyperprior).values()

    def compute_log_target(x: float) -> float:
        return power * shape * np.log(x) - rate * x**power + compute_log_likelihood(x) if x >= minimum else -np.inf

    log_target = compute_log_target(value)
    for step in HYPERPARAMETER_STEPS:
        proposed = compute_log_target(proposal := value * float(np.exp(rng.normal(0, step))))
        if proposed > log_target - rng.standard_exponential():
            value, log_target = proposal, proposed
    return value
