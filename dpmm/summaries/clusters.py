"""The sizes, weights and parameters of the clusters."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._types import Floats, Integers, NamedArrays
from .._validation import check_fraction
from ..families.base import Family
from ..inference.draws import SIZE, Draws
from ..inference.model_spec import ModelSpec
from .cluster_table import Table, build_table
from .clustering import Clustering, Cut
from .membership import Matching
from .mixture import pluralize
from .point_estimate import count_search_draws
from .relevance import compute_relevance

MIN_DRAWS, MAX_DRAWS = 16, 400
MAX_PARAMETER_VALUES = 20_000_000  # in all the draws together
MASS_SHARE = "point_mass_share"


@dataclass(frozen=True, eq=False, repr=False)
class Clusters:
    """Posterior summaries of the K clusters of `Posterior.partition`. Cluster k is entry k of each array.

    Each parameter NAME of the family gives three attributes: the point estimates ``NAMEs``, the bounds
    ``NAME_interval``, and ``NAME_draws``. Those of the Gaussian families are listed here: they are the moments of the
    mixture of all the cluster's components, whatever its shape, without strays and background.

    Attributes
    ----------
    columns : tuple of str
        The d modeled columns.
    level : float
        The probability of the equal-tailed credible intervals.
    sizes : ndarray of shape (K,)
        The numbers of rows, counting each as often as its `sample_weight` says.
    weights : ndarray of shape (K,)
    means : ndarray of shape (K, d)
    covariances : ndarray of shape (K, d, d) or, for `NormalGamma` and `LowRankCovariance`, (K, d)
        The median variances with the mean correlations, because a small cluster's covariance may have no mean.
    point_mass_shares : ndarray of shape (K, M)
        If there are point masses, the probability of each, in the order of `Posterior.point_masses`. The means and
        covariances describe the other cells, and a censored column's uncensored values.
    weight_interval, mean_interval, covariance_interval : ndarray
        The lower and upper bounds, along a new first axis.
    weight_draws, mean_draws, covariance_draws : ndarray
        The draws behind the rest, along a new first axis.
    estimates, intervals, draws : dict of str to ndarray
        The same arrays, by parameter name, including "weight".
    family : Family
    relevance : dict of str to float
        The share of each column's variance that the clusters explain, adjusted for chance: 0 for an unrelated column.
    table : Table
        Every column's statistics in its own terms, as `to_frame` and `repr` give them.
    """

    columns: tuple[str, ...]
    level: float
    sizes: Integers
    estimates: NamedArrays
    intervals: NamedArrays
    draws: NamedArrays
    family: Family
    relevance: dict[str, float]
    table: Table

    def to_frame(self, backend: str = "pandas") -> Any:
        """Return a data frame with one row for each cluster and statistic of each column.

        Parameters
        ----------
        backend : {"pandas", "polars", "pyarrow"}, default "pandas"
            The library, which must be installed.

        Returns
        -------
        data frame
            Its columns are cluster, column, statistic, level, estimate, lower, upper and relevance.
        """
        return self.table.to_frame(self.relevance, backend)

    def compute_moments(self) -> tuple[Floats, Floats]:
        """Return the mean and the variance of each column in each cluster, both of shape (K, d)."""
        return self.family.compute_moments(self.estimates)

    def compute_covariances(self, columns: list[int]) -> Floats:
        """Return each cluster's covariance matrix of the c columns with these indices, with shape (K, c, c)."""
        return self.family.compute_covariances(self.estimates, columns)

    def _get_named_arrays(self) -> NamedArrays:
        # Through __dict__, which is empty while the object is being unpickled.
        arrays = {pluralize(name): each for name, each in vars(self).get("estimates", {}).items()}
        for key, suffix in (("intervals", "interval"), ("draws", "draws")):
            arrays |= {f"{name}_{suffix}": each for name, each in vars(self).get(key, {}).items()}
        return arrays

    def __getattr__(self, name: str) -> Any:
        if name not in (arrays := self._get_named_arrays()):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        return arrays[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self._get_named_arrays()]

    def __len__(self) -> int:
        return len(self.sizes)

    def __repr__(self) -> str:
        lines = [f"cluster     size  weight ({self.level:.0%} interval)"]
        for k, (low, high) in enumerate(self.weight_interval.T):
            lines.append(f"{k:7} {self.sizes[k]:8}{self.weights[k]:8.3f} ({low:.3f}, {high:.3f})")
        return "\n".join([*lines, "", self.table.format(self.relevance)])


def summarize_clusters(clustering: Clustering, cut: Cut, level: float, seed: int) -> Clusters:
    model, draws = clustering.model, clustering.draws
    tail, rng = (1 - check_fraction("level", level)) / 2, np.random.default_rng(seed)
    budget = MAX_PARAMETER_VALUES // (draws.records.shape[1] * draws.trace["n_clusters"].max())
    matchings = clustering.match_draws(cut, max(min(MAX_DRAWS, 4 * count_search_draws(draws), budget), MIN_DRAWS))
    pooled = [_pool_components(model, draws, matching, rng) for matching in matchings]
    stacked = {name: np.array([each[name] for each in pooled]) for name in pooled[0]}
    estimates = {name: stacked[name].mean(axis=0) for name in ("weight", MASS_SHARE) if name in stacked}
    parameters = {name: stacked[name] for name in stacked if name not in estimates}
    estimates |= model.family.estimate_parameters(parameters)
    intervals = {name: np.quantile(values, [tail, 1 - tail], axis=0) for name, values in stacked.items()}
    sizes = np.bincount(cut.labels, model.frequencies).astype(int)
    relevance, table = compute_relevance(model, cut.labels), build_table(model, parameters, tail)
    return Clusters(model.columns, level, sizes, estimates, intervals, stacked, model.family, relevance, table)


def _pool_components(model: ModelSpec, draws: Draws, matching: Matching, rng: np.random.Generator) -> NamedArrays:
    """Return each cluster's weight and parameters in one draw."""
    sizes = draws.records[matching.record_indices, SIZE].astype(int)
    weights = model.partition_prior.sample_weights(sizes, matching.alpha, rng, 1, 0)[: len(sizes)].clip(1e-300)
    cluster_weights = weights @ matching.shares
    components, clusters = np.nonzero(matching.shares * ~matching.is_background[:, None])
    shares = np.zeros((len(cluster_weights), len(components)))
    shares[clusters, range(len(components))] = weights[components] * matching.shares[components, clusters]
    shares /= shares.sum(axis=1, keepdims=True)
    selected = model.select_components(draws.records, matching.record_indices[components], is_predictive=False)
    parameters = model.family.pool_parameters(model.family.decode_parameters(selected), shares, clusters, model.context)
    if (patterns := model.preprocessing.patterns) and selected.level_probabilities is not None:
        parameters[MASS_SHARE] = patterns.compute_mass_probabilities(
            shares @ selected.level_probabilities[selected.indices]
        )
    return {"weight": cluster_weights / weights.sum()} | parameters
