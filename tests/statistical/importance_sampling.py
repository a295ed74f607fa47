"""Quasi-Monte Carlo importance sampling of the base measure's learned hyperparameters and of latent cells."""

from dataclasses import dataclass
from itertools import count

import numpy as np
from scipy import stats

from .marginals import MAX_DOF
from .problem import Spec

SCRAMBLE_COUNT = 16
MATRIX_ARGUMENTS = {"covariance", "mean_covariance", "variance"}


@dataclass
class ImportanceSample:
    """Importance draws along the first axis, which has length one for fixed quantities."""

    hyperparameters: dict
    traces: dict  # the learned hyperparameters, shaped as the library traces them
    rows: np.ndarray
    log_weight: np.ndarray
    new_rows: list  # each with the log weight of its own missing cells


def draw_batches(problem):
    """Return one batch for each scrambling of a Sobol sequence, or one exact batch if nothing is latent."""
    uniform_counter = count()
    exact_batch = draw_batch(problem, (np.array([0.5]) for _ in uniform_counter))
    dimension_count = next(uniform_counter)
    if dimension_count == 0:
        return [exact_batch]
    # The independent base's marginals cost ten times as much as the others'.
    log_points = min(6 + dimension_count, 11 if problem.prior.name == "IndependentNormalWishart" else 12)
    log_points += problem.extra_log_points
    sequences = [stats.qmc.Sobol(dimension_count, seed=seed) for seed in range(SCRAMBLE_COUNT)]
    # Half a grid step excludes 0, where quantiles are infinite.
    return [draw_batch(problem, iter(sobol.random_base2(log_points).T + 2.0**-31)) for sobol in sequences]


def draw_batch(problem, uniforms):
    d = problem.rows.shape[1]
    masses = problem.point_masses or {}
    measured = np.where(problem.rows == [masses.get(j, np.nan) for j in range(d)], np.nan, problem.rows)
    centre, scale = np.nanmean(measured, axis=0), np.nanstd(measured, axis=0)
    if problem.bounds or masses:  # the other cells understate the spread
        scale = np.maximum(scale, 1)
    # Heavy tails keep the importance weights bounded.
    proposals = [stats.t(1.5, *column) for column in zip(centre, scale, strict=True)]

    def impute_cells(rows, resolution):
        cells, log_weight, steps = [], np.zeros(1), np.broadcast_to(resolution, rows.shape)
        for (i, j), cell in np.ndenumerate(rows):
            lower, upper = (problem.bounds or {}).get(j, (None, None))
            if (np.isnan(cell) and j not in problem.marginalised_columns) or cell in (lower, upper, masses.get(j)):
                start, stop = (
                    (0 if cell != upper else proposals[j].cdf(upper)),
                    (1 if cell != lower else proposals[j].cdf(lower)),
                )
                cell = proposals[j].ppf(start + (stop - start) * next(uniforms))
                log_weight = log_weight - proposals[j].logpdf(cell) + np.log(stop - start)
            elif steps[i, j]:
                cell = cell + steps[i, j] * (next(uniforms) - 0.5)
            cells.append(np.atleast_1d(cell))
        return np.stack(np.broadcast_arrays(*cells), axis=-1).reshape(-1, *rows.shape), log_weight

    def impute_rows(rows, resolution):
        """With point masses, append each row's pattern as a binary number. A missing cell's digit is latent."""
        imputed, log_weight = impute_cells(rows, resolution)
        if not masses:
            return imputed, log_weight
        levels = [np.zeros(1)] * len(rows)
        for (i, j), cell in np.ndenumerate(rows):
            if j in masses:
                levels[i] = 2 * levels[i] + (next(uniforms) < 0.5 if np.isnan(cell) else cell == masses[j])
                log_weight = log_weight + np.log(2) * np.isnan(cell)
        columns = np.broadcast_arrays(*np.moveaxis(imputed, 2, 0), np.stack(np.broadcast_arrays(*levels), axis=-1))
        return np.stack(columns, axis=-1), log_weight

    if problem.draw_hyperparameters:
        (hyperparameters, traces), log_weight = problem.draw_hyperparameters(problem, uniforms), np.zeros(1)
    else:
        hyperparameters, traces, log_weight = draw_prior_arguments(problem, uniforms, impute_cells)
    rows, cells_log_weight = impute_rows(repeat_rows(problem), 0 if problem.resolution is None else problem.resolution)
    new_rows = [impute_rows(row[None], 0) for row in problem.new_rows]
    return ImportanceSample(hyperparameters, traces, rows, log_weight + cells_log_weight, new_rows)


def draw_prior_arguments(problem, uniforms, impute_cells):
    """Return the hyperparameters, the learned ones as they are traced, and the log importance weights."""
    d = problem.rows.shape[1]
    hyperparameters, log_weight = {}, np.zeros(1)
    matrix_names = MATRIX_ARGUMENTS & problem.prior.arguments.keys() if problem.is_gaussian else set()
    for name, value in problem.prior.arguments.items():
        if not isinstance(value, Spec):
            hyperparameters[name] = np.array([value], dtype=float)
        elif value.name == "Flat":
            hyperparameters[name], log_weight = impute_cells(np.full(d, np.nan)[None], np.zeros(d))
            hyperparameters[name] = hyperparameters[name][:, 0]
        elif value.name in MULTIVARIATE_SAMPLERS:
            hyperparameters[name] = MULTIVARIATE_SAMPLERS[value.name](uniforms, **value.arguments)
        elif name in matrix_names:
            hyperparameters[name] = draw_scalars(take_uniforms(uniforms, d), value)
        elif name == "loading_precision":
            hyperparameters[name] = draw_scalars(take_uniforms(uniforms, problem.prior["rank"]), value)
        else:
            is_wishart_dof = problem.is_gaussian and name == "dof" and problem.prior.name != "NormalGamma"
            lower_bound = d - 1 if is_wishart_dof else 0
            hyperparameters[name] = lower_bound + draw_scalars(next(uniforms), value)
    traces = {name: hyperparameters[name] for name in problem.prior.learned_names}
    for name in matrix_names:
        hyperparameters[name] = convert_to_matrices(hyperparameters[name], d)
    if problem.prior.name in SHARED_COVARIANCE_SAMPLERS:
        arguments = {name: hyperparameters.pop(name) for name in hyperparameters.keys() - {"mean", "mean_covariance"}}
        hyperparameters["covariance"] = SHARED_COVARIANCE_SAMPLERS[problem.prior.name](uniforms, **arguments)
    return hyperparameters, traces, log_weight


def repeat_rows(problem):
    return np.repeat(problem.rows, problem.sample_weight or 1, axis=0)


def make_scalar_distribution(hyperprior):
    if hyperprior.name == "Gamma":
        return stats.gamma(hyperprior["shape"], scale=1 / np.asarray(hyperprior["rate"]))
    return stats.invgamma(hyperprior["shape"], scale=hyperprior["scale"])


def draw_scalars(uniforms, hyperprior):
    distribution = make_scalar_distribution(hyperprior)
    excluded = distribution.cdf(hyperprior.arguments.get("minimum", 0))
    return distribution.ppf(excluded + (1 - excluded) * uniforms)


def draw_spike_and_slab(uniforms, variance):
    """Draw the number of slab columns, and then a random order of the columns."""
    counts, ranks = np.ceil(len(variance) * next(uniforms)), take_uniforms(uniforms, len(variance)).argsort().argsort()
    return np.where(ranks < counts[:, None], 1, 1e-8) * variance


def draw_shared_covariance(uniforms, dof, covariance):
    dof = np.minimum(dof, MAX_DOF)[:, None]
    return draw_inverse_wishart(uniforms, dof, dof[..., None] * covariance)


def draw_low_rank_covariance(uniforms, rank, loading_precision, dof, variance):
    d, rank = variance.shape[-1], int(rank[0])
    variances = dof * np.diagonal(variance, axis1=1, axis2=2) / stats.chi2(dof[0]).ppf(take_uniforms(uniforms, d))
    noise = stats.norm.ppf(take_uniforms(uniforms, d * rank)).reshape(-1, d, rank)
    loadings = noise * np.sqrt(variances[..., None] / loading_precision.reshape(len(loading_precision), 1, -1))
    return convert_to_matrices(variances, d) + loadings @ loadings.mT


def draw_normal(uniforms, mean, covariance):
    return mean + stats.norm.ppf(take_uniforms(uniforms, len(mean))) @ np.linalg.cholesky(covariance).T


def draw_wishart(uniforms, dof, scale):
    """Draw by the Bartlett decomposition."""
    d = np.shape(scale)[-1]
    factor = convert_to_matrices(stats.chi(dof - np.arange(d)).ppf(take_uniforms(uniforms, d)), d)
    for i, j in zip(*np.tril_indices(d, -1), strict=True):
        factor[:, i, j] = stats.norm.ppf(next(uniforms))
    factor = np.linalg.cholesky(scale) @ factor
    return factor @ factor.mT


def draw_inverse_wishart(uniforms, dof, scale):
    return np.linalg.inv(draw_wishart(uniforms, dof, np.linalg.inv(scale)))


def take_uniforms(uniforms, d):
    return np.stack([next(uniforms) for _ in range(d)], axis=-1)


def convert_to_matrices(draws, d):
    """Convert scalar or vector draws to diagonal matrices."""
    return draws if draws.ndim == 3 else draws.reshape(len(draws), -1, 1) * np.eye(d)


MULTIVARIATE_SAMPLERS = {
    "Normal": draw_normal,
    "Wishart": draw_wishart,
    "InverseWishart": draw_inverse_wishart,
    "SpikeAndSlab": draw_spike_and_slab,
}
SHARED_COVARIANCE_SAMPLERS = {"SharedCovariance": draw_shared_covariance, "LowRankCovariance": draw_low_rank_covariance}
