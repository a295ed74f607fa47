"""Run a sampler through the public API, and compare its posterior means with a target."""

import os
import warnings
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from scipy import stats

import dpmm

from . import summaries
from .oracle import Estimate
from .problem import Spec

FALSE_POSITIVE_RATE = 1e-4  # family-wise, per test case
FIT_COUNT, CHAIN_COUNT, DRAW_COUNT = 10, 4, 1000
# The largest tolerance, in posterior standard deviations. The standard deviation is taken as ½ for an indicator, and
# as half the expected value for a density.
MAX_TOLERANCE = 0.1
# An event with this expected count among independent draws is never observed with probability e⁻²⁰.
RARE_EVENT_COUNT = 20
SEED = int(os.environ.get("EXACTNESS_SEED", "0"))


class BiasError(AssertionError):
    """A posterior mean differs from the target by more than its tolerance."""


class PrecisionError(AssertionError):
    """The Monte Carlo error is too large to detect bias."""


@dataclass
class Comparison:
    name: str
    actual: float
    expected: float
    tolerance: float
    max_tolerance: float

    def __str__(self):
        return f"{self.name}: actual {self.actual:.5f}, expected {self.expected:.5f} ± {self.tolerance:.5f}"


def assert_exact(target, sampler, thin=2, draws=DRAW_COUNT):
    """Compare `sampler` with `target`. If a tolerance exceeds its maximum, retry with 3 × the fits and 2 × `thin`."""
    for name, estimate in target.means.items():
        if not np.isfinite(estimate.value).all():  # NaN would satisfy every comparison below
            raise ValueError(f"the target's {name!r} is not finite: {estimate.value}")
    for fit_count, thinning in [(FIT_COUNT, thin), (3 * FIT_COUNT, 2 * thin)]:
        comparisons = compare_means(target, sample_posteriors(target.problem, sampler, fit_count, thinning, draws))
        imprecise = [comparison for comparison in comparisons if not comparison.tolerance <= comparison.max_tolerance]
        if not imprecise:
            break
    if biased := [
        comparison for comparison in comparisons if abs(comparison.actual - comparison.expected) > comparison.tolerance
    ]:
        raise BiasError("\n".join(map(str, biased)))
    if imprecise:
        raise PrecisionError("\n".join(map(str, imprecise)))


def sample_posteriors(problem, sampler, fit_count, thin, draws):
    """Yield independent fits: `logpdf` pools the chains of a fit, so its standard error needs replicate fits."""
    options = {name: getattr(problem, name) for name in ("resolution", "bounds", "point_masses", "sample_weight")}
    for fit_index in range(fit_count):
        with warnings.catch_warnings(action="ignore", category=dpmm.ConvergenceWarning):
            posterior = dpmm.sample(
                problem.rows,
                prior=build_object(problem.prior),
                process=build_object(problem.process),
                sampler=build_object(sampler),
                draws=draws,
                warmup=draws * thin // 10,
                thin=thin,
                chains=CHAIN_COUNT,
                seed=1000 * SEED + fit_index,
                progress=False,
                **options,
            )
        yield posterior


def build_object(value):
    if isinstance(value, list | tuple):
        return type(value)(map(build_object, value))
    if not isinstance(value, Spec):
        return value
    constructor = value.constructor if callable(value.constructor) else getattr(dpmm, value.constructor)
    return constructor(**{name: build_object(argument) for name, argument in value.arguments.items()})


def summarise_posterior(target, posterior):
    """Return every summary as an array of shape (chains, draws, values)."""
    problem = target.problem
    summary_values = target.summarise(np.asarray(posterior.labels))
    for name in problem.prior.learned_names + problem.process.learned_names:
        summary_values[name] = np.array(
            [summaries.summarise_hyperparameter(name, chain) for chain in posterior.trace[name]]
        )
    if len(problem.new_rows):
        summary_values["density"] = np.exp(posterior.logpdf(problem.new_rows))[None, None]
    return summary_values


def compare_means(target, posteriors):
    chain_means, variances, event_names = defaultdict(list), defaultdict(list), set()
    for posterior in posteriors:
        for name, values in summarise_posterior(target, posterior).items():
            chain_means[name].extend(values.mean(axis=1))
            if values.dtype == bool:
                event_names.add(name)
            else:
                variances[name].append(values.var(axis=(0, 1)))
    actual = {name: Estimate.from_ratio(np.array(means), np.ones(len(means))) for name, means in chain_means.items()}
    # The reciprocal of the effective sample size of K.
    inverse_ess = actual["K"].error ** 2 / max(np.mean(variances["K"]), 1e-12)

    comparisons = []
    for name, expected in target.means.items():
        rate = FALSE_POSITIVE_RATE / len(target.means) / len(expected.value)
        tolerance = np.hypot(compute_margin(actual[name], rate), compute_margin(expected, rate))
        if name in event_names:
            tolerance, scale = np.where(expected.value > 0, tolerance + RARE_EVENT_COUNT * inverse_ess, 0), 0.5
        else:
            scale = expected.value / 2 if name == "density" else np.sqrt(np.mean(variances[name], axis=0))
        columns = np.broadcast_arrays(actual[name].value, expected.value, tolerance, MAX_TOLERANCE * scale)
        comparisons += [Comparison(f"{name}[{i}]", *row) for i, row in enumerate(zip(*columns, strict=True))]
    return comparisons


def compute_margin(estimate, rate):
    return stats.t.isf(rate / 2, estimate.replicates - 1) * estimate.error
