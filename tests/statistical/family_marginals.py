"""Log marginal likelihoods of the discrete, regression, t and product families, from the models in their docstrings.

Each takes `rows` (draws, n, d) and `members` (clusters, n), and returns shape (draws, clusters). A hyperparameter has
a leading draw axis. Any draw axis may have length one.
"""

from functools import partial

import numpy as np
from scipy import stats
from scipy.special import betaln, gammaln, logsumexp, xlogy

from .cases import BASES, DIRICHLET
from .importance_sampling import convert_to_matrices, draw_scalars, repeat_rows, take_uniforms
from .marginals import compute_independent_normal_wishart, compute_log_marginals, compute_logdet, compute_outer
from .problem import Problem, Spec

# The arguments that are passed unchanged, with no draw axis.
STRUCTURAL_ARGUMENTS = {"levels", "probabilities", "exposure", "trials", "response"}
STRUCTURAL_ARGUMENTS |= {"covariate_mean", "covariate_covariance"}
GAUSSIAN_FAMILIES = {*BASES, "StudentT"}


def make_family_problem(rows, prior, new_rows=(), process=DIRICHLET, **options):
    rows = np.array(rows, float)
    blocks = list_blocks(prior, rows.shape[1])
    return Problem(
        rows,
        prior,
        process,
        np.array(new_rows, float),
        log_marginal=compute_product_marginals,
        draw_hyperparameters=draw_block_marginals,
        marginalised_columns=tuple(
            j
            for columns, family in blocks
            if family.name not in GAUSSIAN_FAMILIES or uses_grid(columns, family)
            for j in columns
        ),
        **options,
    )


def list_blocks(prior, d):
    return prior["blocks"] if prior.name == "Product" else [([*range(d)], prior)]


def uses_grid(columns, family):
    return family.name == "StudentT" and len(columns) == 1 and not family.learned_names


def compute_product_marginals(block_marginals, rows, members):
    return sum(compute_marginals(rows[..., columns], members) for columns, compute_marginals in block_marginals)


def draw_block_marginals(problem, uniforms):
    """Return each block's columns with its marginal given the importance draws, and the learned hyperparameters."""
    block_marginals, traces, row_count = [], [], len(repeat_rows(problem))
    for columns, family in list_blocks(problem.prior, problem.rows.shape[1]):
        arguments = {name: draw_argument(family, name, len(columns), uniforms) for name in family.arguments}
        traces += [arguments[name] for name in family.learned_names]
        if family.name in GAUSSIAN_FAMILIES:
            for name in arguments.keys() & {"covariance", "mean_covariance", "variance"}:
                arguments[name] = convert_to_matrices(arguments[name], len(columns))
        if family.name in BASES:
            compute_marginals = partial(compute_log_marginals, family.name, arguments)
        elif family.name != "StudentT":
            compute_marginals = partial(LOG_MARGINALS[family.name], **arguments)
        elif uses_grid(columns, family):
            compute_marginals = partial(compute_univariate_student, **arguments)
        else:
            shape = arguments.pop("tail_dof")[:, None] / 2
            weights = stats.gamma.ppf(take_uniforms(uniforms, row_count + 1), shape) / shape  # the last is a new row's
            compute_marginals = partial(compute_student_given_weights, weights=weights, **arguments)
        block_marginals.append((columns, compute_marginals))
    return block_marginals, dict(zip(problem.prior.learned_names, traces, strict=True))


def draw_argument(family, name, d, uniforms):
    value = family[name]
    if name in STRUCTURAL_ARGUMENTS:
        return value
    if not isinstance(value, Spec):
        return np.array([value], float)
    if family.name in {"DirichletCategorical", "GammaPoisson", "BetaBinomial"}:  # one value per modelled column
        trials = family.arguments.get("trials")
        column_count = len(trials) if isinstance(trials, list) else d - ("exposure" in family.arguments)
        return draw_scalars(take_uniforms(uniforms, column_count), value)
    is_wishart_dof = name == "dof" and family.name in GAUSSIAN_FAMILIES - {"NormalGamma"}
    return draw_scalars(next(uniforms), value) + (d - 1) * is_wishart_dof


def align_columns(values):
    """Reshape a scalar or per-column hyperparameter to (draws, 1, columns)."""
    return None if values is None else values.reshape(len(values), 1, -1)


def compute_categorical(rows, members, concentration, levels, probabilities=None):
    concentrations, total = np.broadcast_to(align_columns(concentration), (len(concentration), 1, len(levels))), 0
    for j, values in enumerate(levels):
        counts = members @ (rows[..., j, None] == np.array(values))
        prior = concentrations[..., j, None] * (
            len(values) * np.array(probabilities[j]) if probabilities else np.ones(len(values))
        )
        total = total + compute_log_beta(prior + counts) - compute_log_beta(prior)
    return total


def compute_log_beta(concentrations):
    return gammaln(concentrations).sum(axis=-1) - gammaln(concentrations.sum(axis=-1))


def compute_poisson(rows, members, shape, rate=None, mean=None, exposure=None):
    shape = align_columns(shape)
    rate = shape / align_columns(mean) if rate is None else align_columns(rate)
    counts, exposures = (rows, 1) if exposure is None else (np.delete(rows, exposure, axis=-1), rows[..., [exposure]])
    counts, exposures = (np.where(np.isnan(counts + exposures), 0, values) for values in (counts, exposures))
    posterior_shape, posterior_rate = shape + members @ counts, rate + members @ exposures
    terms = shape * np.log(rate) - gammaln(shape) + gammaln(posterior_shape) - posterior_shape * np.log(posterior_rate)
    return (terms + members @ (xlogy(counts, exposures) - gammaln(counts + 1))).sum(axis=-1)


def compute_binomial(rows, members, trials, a=None, b=None, mean=None):
    a, b, mean = map(align_columns, (a, b, mean))
    a, b = b * mean / (1 - mean) if a is None else a, a * (1 - mean) / mean if b is None else b
    if isinstance(trials, list):
        rows, trials = np.delete(rows, trials, axis=-1), rows[..., trials]
    return sum_beta_binomials(rows, trials - rows, members, a, b)


def sum_beta_binomials(successes, failures, members, a, b):
    successes, failures = (np.where(np.isnan(successes + failures), 0, values) for values in (successes, failures))
    log_coefficients = gammaln(successes + failures + 1) - gammaln(successes + 1) - gammaln(failures + 1)
    log_ratios = betaln(a + members @ successes, b + members @ failures) - betaln(a, b)
    return (log_ratios + members @ log_coefficients).sum(axis=-1)


def compute_multinomial(rows, members, concentration, probabilities=None):
    """Each column's share of the probability of the columns up to it is an independent beta variate.

    A draw among the first k columns depends only on the first k shares, so only a row's last cells may be missing.
    """
    if np.any(np.isnan(rows[..., :-1]) > np.isnan(rows[..., 1:])):
        raise ValueError("the missing cells of each row must be its last ones")
    d = rows.shape[-1]
    prior = align_columns(concentration) * (d * np.array(probabilities) if probabilities else np.ones(d))
    return sum_beta_binomials(
        rows[..., 1:], rows.cumsum(axis=-1)[..., :-1], members, prior[..., 1:], prior.cumsum(axis=-1)[..., :-1]
    )


def compute_regression(rows, members, response, mean, kappa, dof, variance, covariate_mean, covariate_covariance):
    is_complete = ~np.isnan(rows).any(axis=-1, keepdims=True)
    design = np.insert(np.delete(rows, response, axis=-1) - covariate_mean, 0, 1, axis=-1)
    cells = np.where(is_complete, np.concatenate([design, rows[..., [response]] - mean], axis=-1), 0)
    moments = np.einsum("ci,sijk->scjk", members, compute_outer(cells), optimize=True)
    unit_precision = np.eye(design.shape[-1])
    unit_precision[1:, 1:] = covariate_covariance
    prior_precision = kappa[:, None, None, None] * unit_precision
    precision, products, size = prior_precision + moments[..., :-1, :-1], moments[..., :-1, -1:], moments[..., 0, 0]
    squares = moments[..., -1, -1] - (products.mT @ np.linalg.solve(precision, products))[..., 0, 0]
    shape, rate = dof[:, None] / 2, (dof * variance)[:, None] / 2
    return (
        (compute_logdet(prior_precision) - compute_logdet(precision) - size * np.log(2 * np.pi)) / 2
        + shape * np.log(rate)
        - (shape + size / 2) * np.log(rate + squares / 2)
        + gammaln(shape + size / 2)
        - gammaln(shape)
    )


def compute_student_given_weights(rows, members, weights, mean, mean_covariance, dof, covariance):
    """A t is a Gaussian whose precision is multiplied by a Gamma(ν/2, ν/2) weight, which is an importance draw."""
    weights = weights[:, : rows.shape[1]]
    member_weights = members * weights[:, None]
    total = member_weights.sum(axis=-1)
    centre = member_weights @ rows / total[..., None]
    deviations = rows[:, None] - centre[:, :, None]
    scatter = (member_weights[..., None] * deviations).mT @ deviations
    hyperparameters = (values[:, None] for values in (mean_covariance, dof, covariance))
    log_marginals = compute_independent_normal_wishart(
        members.sum(axis=1), centre - mean[:, None], scatter, *hyperparameters, weight=total
    )
    return log_marginals + rows.shape[-1] / 2 * np.log(weights) @ members.T


def compute_univariate_student(rows, members, tail_dof, mean, mean_covariance, dof, covariance):
    """Integrate the t density itself on a grid of locations and log precisions, for fixed hyperparameters."""
    offsets, log_ratios = (grid.ravel() for grid in np.meshgrid(np.linspace(-6, 6, 101), np.linspace(-7, 3, 61)))
    log_priors = dof.item() / 2 * (log_ratios - np.exp(log_ratios)) - offsets**2 / 2
    locations = mean.item() + np.sqrt(mean_covariance.item()) * offsets
    log_densities = stats.t.logpdf(rows, tail_dof.item(), locations, np.sqrt(covariance.item() / np.exp(log_ratios)))
    return logsumexp(members @ np.nan_to_num(log_densities) + log_priors, axis=-1) - logsumexp(log_priors)


LOG_MARGINALS = {
    "DirichletCategorical": compute_categorical,
    "GammaPoisson": compute_poisson,
    "BetaBinomial": compute_binomial,
    "DirichletMultinomial": compute_multinomial,
    "LinearRegression": compute_regression,
    "MetropolisPoisson": compute_poisson,
    "GibbsPoisson": compute_poisson,
}
