"""Log marginal likelihoods of a Gaussian cluster, with its mean and precision integrated out.

Arrays are indexed (importance draw, cluster, ...), and either axis may have length one.
"""

import numpy as np
from scipy.special import gammaln, softmax

# Above this, dof is effectively infinite, and differences of log-gammas suffer catastrophic cancellation.
MAX_DOF = 1e8


def compute_log_marginals(base, hyperparameters, rows, members):
    """`members[c, i]` counts the copies of row i in cluster c. `rows` and the hyperparameters lead with a draw axis."""
    size = members.sum(axis=1)
    centre = members @ rows / size[:, None]
    scatter = np.einsum("ci,sijk->scjk", members, compute_outer(rows), optimize=True) - scale_matrices(
        size, compute_outer(centre)
    )
    arguments = {name: value[:, None] for name, value in hyperparameters.items()}
    if "dof" in arguments:
        arguments["dof"] = np.minimum(arguments["dof"], MAX_DOF)
    return LOG_MARGINALS[base](size, centre - arguments.pop("mean"), scatter, **arguments)


def compute_pattern_marginals(concentrations, levels, members):
    """Return Dirichlet-categorical log marginal likelihoods. `levels` has shape (draws, rows)."""
    counts, total = members @ (levels[..., None] == np.arange(len(concentrations))), concentrations.sum()
    log_ratios = gammaln(concentrations + counts) - gammaln(concentrations)
    return log_ratios.sum(axis=-1) + gammaln(total) - gammaln(total + members.sum(axis=1))


def compute_normal_wishart(size, offset, scatter, kappa, dof, covariance):
    shrinkage = kappa / (kappa + size)
    prior_mean_scatter = scatter + scale_matrices(shrinkage * size, compute_outer(offset))
    return offset.shape[-1] / 2 * np.log(shrinkage) + compute_log_marginal_given_mean(
        size, prior_mean_scatter, dof, covariance
    )


def compute_normal_gamma(size, offset, scatter, kappa, dof, variance):
    columns = [slice(j, j + 1) for j in range(offset.shape[-1])]
    return sum(
        compute_normal_wishart(size, offset[..., j], scatter[..., j, j], kappa, dof, variance[..., j, j])
        for j in columns
    )


def compute_known_covariance(size, offset, scatter, mean_covariance, covariance):
    centre_covariance = mean_covariance + scale_matrices(1 / size, covariance)
    deviance = (
        offset.shape[-1] * (size * np.log(2 * np.pi) + np.log(size))
        + (size - 1) * compute_logdet(covariance)
        + compute_logdet(centre_covariance)
        + (np.linalg.inv(covariance) * scatter + np.linalg.inv(centre_covariance) * compute_outer(offset)).sum(
            axis=(-2, -1)
        )
    )
    return -deviance / 2


def compute_independent_normal_wishart(size, offset, scatter, mean_covariance, dof, covariance, weight=None):
    """Integrate by one-dimensional quadrature, for any d.

    With the precision integrated out, the likelihood is proportional to (1 + q)⁻ᵃ, with q quadratic in μ − centre
    and a = (dof + size) / 2. That is the mean of exp(−tq) over t ~ Gamma(a, 1), and given t, μ's integral is Gaussian.

    If each row's precision is multiplied by a weight, `weight` is their sum, and the centre and scatter are weighted.
    """
    whitening = np.linalg.inv(np.linalg.cholesky(mean_covariance))
    eigenvalues, eigenvectors = np.linalg.eigh(whitening @ (scale_matrices(dof, covariance) + scatter) @ whitening.mT)
    distances = (eigenvectors.mT @ whitening @ offset[..., None])[..., 0] ** 2
    t, weights = compute_gamma_quadrature((dof + size) / 2)
    precision = 2 * (size if weight is None else weight)[..., None] * t
    determinant_ratio, exponent = 1, 0
    for j in range(offset.shape[-1]):
        total = precision + eigenvalues[..., j, None]
        determinant_ratio = determinant_ratio * eigenvalues[..., j, None] / total
        exponent = exponent - distances[..., j, None] / 2 * precision / total
    with np.errstate(divide="ignore"):
        log_correction = np.log((weights * np.sqrt(determinant_ratio) * np.exp(exponent)).sum(axis=-1))
    return compute_log_marginal_given_mean(size, scatter, dof, covariance) + np.maximum(log_correction, -1e4)


def compute_gamma_quadrature(shape):
    """Return trapezoid nodes and weights in standardised log t, with larger steps in the left tail."""
    s = np.linspace(-4.5, 5, 32)
    shape = shape[..., None]
    log_ratio = (s + (1 - np.exp(-s)) / 4) / np.sqrt(shape)
    ratio = np.exp(log_ratio)
    return shape * ratio, softmax(shape * (log_ratio - ratio) + np.log1p(np.exp(-s) / 4), axis=-1)


def compute_log_marginal_given_mean(size, scatter, dof, covariance):
    """Return the log likelihood given `scatter` about a known mean, with the Wishart precision integrated out."""
    d = scatter.shape[-1]
    prior_scatter = scale_matrices(dof, covariance)
    return (
        sum(gammaln((dof + size - j) / 2) - gammaln((dof - j) / 2) for j in range(d))
        - size * d / 2 * np.log(np.pi)
        + dof / 2 * compute_logdet(prior_scatter)
        - (dof + size) / 2 * compute_logdet(prior_scatter + scatter)
    )


def compute_outer(vectors):
    return vectors[..., :, None] * vectors[..., None, :]


def scale_matrices(factors, matrices):
    return factors[..., None, None] * matrices


def compute_logdet(matrices):
    return np.linalg.slogdet(matrices).logabsdet


LOG_MARGINALS = {
    "NormalWishart": compute_normal_wishart,
    "IndependentNormalWishart": compute_independent_normal_wishart,
    "KnownCovariance": compute_known_covariance,
    "NormalGamma": compute_normal_gamma,
    # The shared covariance is among the importance draws.
    "SharedCovariance": compute_known_covariance,
    "LowRankCovariance": compute_known_covariance,
}
