"""A test of a component family's correctness."""

from dataclasses import replace
from typing import Any

import numpy as np
lazy from scipy import stats
lazy from scipy.special import expit

from ._errors import InputError
from ._extensions import instruction_set
from ._types import Floats, Integers, NamedArrays
from ._validation import check_fraction, check_integer
from .data.recording import Recording
from .families.base import Family
from .families.context import Components
from .families.schema import join_fields
from .inference.chain_builder import ChainBuilder
from .inference.model_spec import ModelSpec
from .inference.request import Request, create_default_names
from .inference.resolution import resolve_models, resolve_sampler
from .model.partition_priors import DirichletProcess
from .model.samplers import Sampler

__all__ = ["FamilyCheckError", "check_family"]

ROW_COUNT, SWEEP_COUNT = 6, 6
MAX_TESTED_VALUES = 6  # of each parameter or hyperparameter
MOVEMENT_REPLICATES, DENSITY_ROWS = 30, 20
COUNT_NAME = "the number of components"
PROCESS = DirichletProcess(1)


class FamilyCheckError(AssertionError):
    """A family's sampler does not leave the posterior of its own model invariant."""


def check_family(
    family: Family,
    X: Any = None,
    *,
    d: int | None = None,
    sampler: Sampler | None = None,
    missing_share: float = 0,
    replicate_count: int = 1000,
    significance: float = 1e-4,
    seed: int = 0,
) -> dict[str, float]:
    """Test that a family's prior draw, simulation, density and updates all describe one model.

    Each replicate draws hyperparameters, a partition, parameters and six rows from the prior, so that the state is an
    exact draw from the posterior given those rows. It then runs six sweeps from it. If the sampler is right, the joint
    distribution is unchanged, which paired tests check for the number of components, the log likelihood, and the
    parameters and hyperparameters. A further test compares the density with simulated rows. A pass does not show that
    the sampler mixes well.

    Parameters
    ----------
    family : Family
        It must implement `sample_rows`. A vague prior gives the test little power.
    X : array_like or data frame, optional
        A table from which the family takes its defaults, and any columns that it conditions on.
    d : int, optional
        Without `X`, the number of columns. By default, that which the family's arguments imply, or 1.
    sampler : Sampler, optional
        By default, the family's own.
    missing_share : float, default 0
        The probability that each cell is removed before the sweeps.
    replicate_count : int, default 1000
    significance : float, default 0.0001
        An upper bound on the probability that a correct family fails, by Bonferroni's correction.
    seed : int, default 0

    Returns
    -------
    dict of str to float
        Each test's p-value.

    Raises
    ------
    FamilyCheckError
        If a test fails, or if a parameter never changes.

    Examples
    --------
    >>> p_values = dpmm.testing.check_family(dpmm.GammaPoisson(shape=2, rate=1), d=2, replicate_count=100)
    >>> min(p_values.values()) > 1e-5
    True

    References
    ----------
    Geweke (2004), *Journal of the American Statistical Association* 99, 799–804.
    """
    significance, rng = check_fraction("significance", significance), np.random.default_rng(seed)
    missing_share = missing_share and check_fraction("missing_share", missing_share)
    model = _build_template(family, X, d, sampler)
    replicate_count, subject = check_integer("replicate_count", replicate_count, MOVEMENT_REPLICATES), family.describe()
    for name, (before, after) in _run_replicates(model, MOVEMENT_REPLICATES, 0, rng, has_label_moves=False).items():
        if np.ptp(before) and np.allclose(before, after, rtol=1e-9, atol=0) and name != COUNT_NAME:
            raise FamilyCheckError(f"the updates of {subject} never changed {name}")
    p_values = {"the density of simulated rows": _test_density(model, replicate_count, rng)}
    for name, (before, after) in _run_replicates(model, replicate_count, missing_share, rng).items():
        p_values |= _compare_ranks(name, before, after)
    if failed := {name: p for name, p in p_values.items() if not p > significance / len(p_values)}:
        details = ", ".join(f"{name} (p = {failed[name]:.1g})" for name in sorted(failed, key=failed.__getitem__))
        raise FamilyCheckError(f"{subject} is inconsistent in {details}")
    return p_values


def _build_template(family: Family, X: Any, d: int | None, sampler: Sampler | None) -> ModelSpec:
    """Return a model whose rows each replicate replaces. Every value is exact, and no column is left out."""
    if not isinstance(family, Family):
        raise InputError(f"family must be an instance of a subclass of dpmm.Family, not {family!r}")
    if X is None:
        family, d = family.resolve_without_data(None if d is None else check_integer("d", d))
        rng = np.random.default_rng(0)
        parameters = family.sample_parameters(family.sample_hyperparameters(d, rng), 100, d, rng)
        X = family.sample_rows(parameters, np.arange(100), rng)
    else:
        fitted = resolve_models(Request.from_arguments(X, family))[0]
        family, X = fitted.family, fitted.context.templates
    preprocessing = family.preprocess(X, create_default_names(X.shape[1]), Recording())[1]
    model = ModelSpec(X, None, preprocessing, family, PROCESS, family.resolve_sampler(sampler), instruction_set(), 1)
    return replace(model, sampler=resolve_sampler(sampler, model))


def _test_density(model: ModelSpec, replicate_count: int, rng: np.random.Generator) -> float:
    """Simulate each row from one of two components. The densities must give calibrated odds of which it was.

    The p-value is Bernstein's bound, which holds even if the components hardly overlap.
    """
    family, context, score, variance = model.family, model.context, 0.0, 1e-300
    for _ in range(replicate_count):
        parameters = family.sample_parameters(family.sample_hyperparameters(model.d, rng), 2, model.d, rng)
        rows = family.sample_conditional_rows(parameters, labels := rng.integers(2, size=DENSITY_ROWS), context, rng)
        components = family.build_components(parameters, context)
        first, second = family.compute_log_densities(components, rows - context.preprocessing.offsets)
        probabilities = expit(second - first)
        score += (labels - probabilities) @ (2 * probabilities - 1)
        variance += (probabilities * (1 - probabilities)) @ (2 * probabilities - 1) ** 2
    return min(2 * float(np.exp(-(score**2) / (2 * (variance + abs(score) / 3)))), 1.0)


def _run_replicates(
    model: ModelSpec, count: int, missing_share: float, rng: np.random.Generator, has_label_moves: bool = True
) -> NamedArrays:
    """Return each tested quantity before and after the sweeps, with shape (2, count)."""
    replicates = [_run_replicate(model, missing_share, rng, has_label_moves) for _ in range(count)]
    return {name: np.transpose([[state[name] for state in each] for each in replicates]) for name in replicates[0][0]}


def _run_replicate(
    template: ModelSpec, missing_share: float, rng: np.random.Generator, has_label_moves: bool
) -> tuple[dict[str, float], dict[str, float]]:
    """Return the tested quantities before and after the sweeps."""
    family, context, d = template.family, template.context, template.d
    values, labels = family.sample_hyperparameters(d, rng), PROCESS.sample_partition(ROW_COUNT, rng)
    parameters = family.sample_parameters(values, int(labels.max()) + 1, d, rng)
    rows = family.sample_conditional_rows(parameters, labels, context, rng)
    rows[rng.random(rows.shape) < missing_share] = np.nan
    initial, schema = family.build_components(parameters, context), template.parameter_schema
    handle = ChainBuilder(replace(template, X=rows)).start_at_parameters(
        np.random.SeedSequence(rng.integers(2**63)),
        labels,
        values,
        join_fields(initial.arrays, schema, initial.indices.shape),
        has_label_moves,
    )
    handle.chain.advance(SWEEP_COUNT - 1)
    trace, final_labels, records = handle.draw_once()
    final = template.select_components(records, np.arange(len(records) - 1), is_predictive=False)
    final_values = {name: each[0] for name, each in handle.decode_traces(trace[None]).items()}
    return (
        _measure_state(family, rows, labels, initial, values),
        _measure_state(family, rows, final_labels, final, final_values),
    )


def _measure_state(
    family: Family, rows: Floats, labels: Integers, components: Components, values: dict[str, Any]
) -> dict[str, float]:
    log_densities = family.compute_log_densities(components, rows - components.context.preprocessing.offsets)
    arrays: NamedArrays = {
        f"parameter {name}": each[labels[0]] for name, each in family.decode_parameters(components).items()
    }
    arrays |= {f"hyperparameter {name}": values[name] for name in family.list_learned()}
    return {
        COUNT_NAME: len(components.indices),
        "the log likelihood": log_densities[labels, np.arange(len(rows))].sum(),
    } | {
        name + f"[{index}]" * (np.size(each) > 1): float(value)
        for name, each in arrays.items()
        for index, value in enumerate(np.ravel(each)[:MAX_TESTED_VALUES])
    }


def _compare_ranks(name: str, before: Floats, after: Floats) -> dict[str, float]:
    """Return the p-values of paired t tests of the pooled ranks' location and spread. Rounding errors are ignored."""
    ranks = stats.rankdata(np.float32([before, after]).clip(-3e38, 3e38)).reshape(2, -1) - (len(before) + 0.5)
    differences = {name: ranks[1] - ranks[0], f"the spread of {name}": np.abs(ranks[1]) - np.abs(ranks[0])}
    return {key: float(stats.ttest_1samp(each, 0).pvalue) for key, each in differences.items() if np.ptp(each)}
