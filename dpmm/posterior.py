"""`Posterior`: the result of a fit, and its summaries."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from os import PathLike
from typing import Any

import numpy as np

from ._errors import InputError
from ._types import Floats, Integers
from ._validation import check_choice, check_integer, encode_labels
from .data.column_types import decode_rows
from .inference.fit import Fit
from .inference.loo import compute_loo
from .inference.observations import Observations
from .io.archive import Destination
from .io.posterior import read_posterior, write_posterior
from .summaries.clustering import Clustering, Cut, check_cut
from .summaries.clusters import Clusters, summarize_clusters
from .summaries.coclustering import compute_coclustering
from .summaries.diagnostics import Diagnostics, compute_chain_agreement, compute_diagnostics
from .summaries.hierarchy import Hierarchy, build_hierarchy
from .summaries.labels import relabel_by_size
from .summaries.membership import compute_membership, match_partition
from .summaries.mixture import extract_mixture
from .summaries.outliers import compute_outlier_scores
from .summaries.point_estimate import LOSSES, count_search_draws, minimize_loss
from .summaries.predictive import (
    Band,
    compute_density_band,
    compute_log_density,
    compute_predictive_terms,
    simulate_rows,
)
from .summaries.treatments import (
    compute_intervals,
    describe_treatments,
    list_bounds,
    list_column_types,
    list_levels,
    list_point_masses,
)
from .summaries.uncertainty import CredibleBall, compute_credible_ball
from .summaries.verdict import OUTPUTS, Verdict


class Posterior:
    """Posterior draws, with the data and model behind them, as `sample` and `load` return them.

    Everything is in the data's own units. Below, n is the number of given rows and d that of modeled columns. New rows
    may have the fitted table's columns or only the modeled ones, and a data frame's columns are matched by name.

    `n_clusters_pmf`, `coclustering`, `novelty`, and any method given a `loss` or ``merge=False``, describe components.
    They issue a ConvergenceWarning if the components have not converged.

    Attributes
    ----------
    trace : dict of str to ndarray of shape (chains, draws, ...)
        `n_clusters` (the number of occupied components), `alpha`, `entropy`, `log_joint`, and each learned
        hyperparameter.
    labels : ndarray of shape (chains, len(label_draws), n)
        Each row's component, or -1 if its `sample_weight` is 0.
    prior, process, sampler : Family, PartitionPrior, Sampler
        As used, with every default filled in.
    columns : tuple of str
        The modeled columns' names.
    column_types : dict of str to str
        Each modeled column's type: "continuous", "categorical", "ordinal" or "count".
    levels : dict of str to tuple
        The values of each categorical or ordinal column, in the order of their probabilities.
    left_out : dict of str to str
        The other columns' names, each with the reason.
    resolution : ndarray of shape (d,)
        The median width of each modeled column's rounding intervals, or 0 if most of its values are exact.
    bounds : dict of str to (float or None, float or None)
        The values at which each censored column is censored, whether declared or detected.
    point_masses : dict of str to tuple of float
        The point masses of each column that has any.
    sample_weight : ndarray of shape (n,) or None
        As given, unless every weight is 1.
    draws, warmup, thin, chains, seed : int
        With these, `sample` repeats the run.
    instruction_set : str
        The one that produced the last draws.
    instruction_sets : tuple of str
        All that were used, in order. There are several if a checkpoint was resumed where its own was not available, or
        where it was "unknown" because format 1 did not record it. A seed then does not repeat the run.
    """

    def __init__(self, fit: Fit) -> None:
        model, draws = fit.model, fit.draws
        self._fit, self._model, self._draws = fit, model, draws
        self._minimizers: dict[str, Integers] = {}
        self._clustering, self._default_cut = Clustering(model, draws), check_cut()
        self._verdict = Verdict(self._clustering, fit.schedule)
        self.trace = draws.trace
        self.prior, self.process, self.sampler = model.family, model.partition_prior, model.sampler
        self.columns, self.left_out = model.columns, model.preprocessing.left_out
        self.column_types, self.levels = list_column_types(model), list_levels(model)
        self.resolution = model.preprocessing.steps
        self.sample_weight = model.row_map.weights if model.row_map else None
        self.bounds, self.point_masses = list_bounds(model), list_point_masses(model)
        (self.chains, self.draws), self.warmup, self.thin = draws.shape, fit.schedule.warmup, fit.schedule.thin
        self.seed, self.instruction_sets, self.instruction_set = (
            fit.seed,
            fit.instruction_sets,
            fit.instruction_sets[-1],
        )

    @property
    def data(self) -> Floats:
        """A copy of the modeled columns of the given rows, of shape (n, d). A text cell is its level's index."""
        return np.array(self._model.preprocessing.select_columns((self._model.row_map or self._model).X))

    @cached_property
    def labels(self) -> Integers:
        return self._expand_rows(self._draws.labels, lambda _: -1)

    @property
    def treatments(self) -> list[tuple[str, str]]:
        """How discrete columns and special values were modeled: each kind, with a description."""
        return describe_treatments(self._model)

    def get_intervals(self) -> tuple[Floats, Floats]:
        """Return the interval in which the model takes each cell's true value to lie.

        Returns
        -------
        lower, upper : ndarray of shape (n, d)
            They are equal for an exact cell. One is infinite for a censored cell, and both are NaN for a missing cell,
            a point mass, or a row whose `sample_weight` is 0.
        """
        lower, upper = (self._expand_rows(each.T, lambda _: np.nan).T for each in compute_intervals(self._model))
        return lower, upper

    @property
    def complete(self) -> bool:
        """False if the run was interrupted."""
        return self.draws == self._fit.schedule.draws

    @property
    def label_draws(self) -> Integers:
        """The indices of the draws whose labels are stored: all, unless those would exceed 256 MB."""
        return np.arange(0, self.draws, self._draws.label_stride)

    @property
    def mixture_draws(self) -> Integers:
        """The indices of the draws whose components are stored: all, unless those would exceed 64 MB."""
        return np.arange(0, self.draws, self._draws.mixture_stride)

    def n_clusters_pmf(self) -> Floats:
        """Return the posterior distribution of the number K of occupied components.

        Returns
        -------
        ndarray
            P(K = 1), P(K = 2), .., up to the largest K in the draws.
        """
        self._check_components()
        return np.bincount(self.trace["n_clusters"].ravel())[1:] / (self.chains * self.draws)

    def partition(
        self, loss: str | None = None, *, n_clusters: int | None = None, merge: bool | None = None
    ) -> Integers:
        """Return each row's most probable cluster. A cluster is a set of components with no density valley between.

        Parameters
        ----------
        loss : {"vi", "binder"}, optional
            Return instead the partition that minimizes the posterior expected variation of information, or Binder's
            loss, over the component labels. It is found by local search.
        n_clusters : int, optional
            The number of clusters at which to cut the hierarchy. By default, it is estimated.
        merge : bool, optional
            If False, each well-supported component is a cluster, for data that are a mixture of the model's kernels.

        Returns
        -------
        ndarray of shape (n,)
            Labels, numbered from the largest cluster.

        Raises
        ------
        InputError
            If two of the arguments conflict, or no draw has `n_clusters` distinct components.

        Examples
        --------
        >>> posterior = dpmm.sample(dpmm.datasets.iris(), seed=0)
        >>> [int(posterior.partition(n_clusters=k).max()) + 1 for k in (None, 2)]
        [3, 2]
        """
        if loss is not None:
            return self._expand_minimizer(loss, n_clusters, merge)
        cut = self._select_cut(n_clusters, merge)[1]
        return self._expand_rows(cut.labels, lambda rows: self._compute_membership(cut, rows).argmax(axis=1)).copy()

    def build_hierarchy(self) -> Hierarchy:
        """Return the merge tree of the well-supported components, with the posterior support of each split.

        Returns
        -------
        Hierarchy

        Examples
        --------
        >>> hierarchy = dpmm.sample(dpmm.datasets.faithful(), seed=0).build_hierarchy()
        >>> hierarchy.n_clusters, float(hierarchy.support[-1])
        (2, 1.0)
        """
        return self._hierarchy

    def select_clusters(self, *, n_clusters: int | None = None, merge: bool | None = None) -> Posterior:
        """Return the same posterior with other defaults for `n_clusters` and `merge`, for example to plot it.

        Parameters
        ----------
        n_clusters, merge : optional
            As for `partition`. They do not affect `build_hierarchy`, and `save` does not store them.

        Returns
        -------
        Posterior
        """
        selected = copy(self)
        selected._default_cut = check_cut(n_clusters, merge)
        return selected

    def coclustering(self, rows: Any = None) -> Floats:
        """Return the posterior similarity matrix: the probability that two rows share a component.

        Parameters
        ----------
        rows : array_like of int or bool, optional
            The indices of m rows, or a mask. By default, all.

        Returns
        -------
        ndarray of shape (m, m)
            NaN for a row whose `sample_weight` is 0.
        """
        self._check_components()
        return compute_coclustering(self.labels, rows)

    def credible_ball(
        self, level: float = 0.95, loss: str | None = None, *, n_clusters: int | None = None, merge: bool | None = None
    ) -> CredibleBall:
        """Return the credible ball around `partition`, among the draws' partitions into clusters.

        Parameters
        ----------
        level : float, default 0.95
            The ball's posterior probability.
        loss : {"vi", "binder"}, optional
            Return instead the ball of component labels around ``partition(loss)``, with that distance. The default
            distance is the variation of information.
        n_clusters, merge : optional
            As for `partition`.

        Returns
        -------
        CredibleBall
        """
        centre = self.partition(loss, n_clusters=n_clusters, merge=merge)
        count, is_merged = self._resolve_cut(n_clusters, merge)
        if loss is None and is_merged:
            labels = self._select_cut(n_clusters, merge)[0].compute_draw_partitions(count)
        else:
            labels = [*self._draws.select_labels(10 * count_search_draws(self._draws))]
        fitted = self._select_cut(n_clusters, merge)[1].labels if loss is None else self._minimize_loss(loss)
        ball = compute_credible_ball(labels, fitted, level, loss or "vi")
        bounds: dict[str, Any] = {
            name: self._expand_rows(getattr(ball, name), lambda _: -1) for name in ("coarsest", "finest", "farthest")
        }
        return replace(ball, centre=centre, **bounds)

    def certainty(self, *, n_clusters: int | None = None, merge: bool | None = None) -> Floats:
        """Return the posterior probability that each row belongs to its cluster in `partition`.

        Parameters
        ----------
        n_clusters, merge : optional
            As for `partition`.

        Returns
        -------
        ndarray of shape (n,)
        """
        probabilities = self._compute_membership(
            self._select_cut(n_clusters, merge)[1], self._model.encode_rows(self.data)
        )
        return probabilities[np.arange(len(probabilities)), self.partition(n_clusters=n_clusters, merge=merge)]

    def compute_outlier_scores(self, X: Any = None) -> Floats:
        """Return the probability that a new row has a higher density than each row: near 1 for an outlier.

        The scores of typical rows are uniform on (0, 1). The density omits components of one or two rows.

        Parameters
        ----------
        X : array_like or data frame of shape (m, d), optional
            By default, the given rows.

        Returns
        -------
        ndarray of shape (m,)
        """
        rows = self.data if X is None else self._model.select_new_columns(X)
        return compute_outlier_scores(self._model, self._draws, rows, self.seed)

    def clusters(self, level: float = 0.9, *, n_clusters: int | None = None, merge: bool | None = None) -> Clusters:
        """Return the sizes, weights and parameters of the clusters of `partition`.

        Parameters
        ----------
        level : float, default 0.9
            The probability of the credible intervals.
        n_clusters, merge : optional
            As for `partition`.

        Returns
        -------
        Clusters

        Examples
        --------
        >>> clusters = dpmm.sample(dpmm.datasets.faithful(), seed=0).clusters()
        >>> clusters.means.shape, clusters.mean_interval.shape
        ((2, 2), (2, 2, 2))
        """
        return summarize_clusters(*self._select_cut(n_clusters, merge), level, self.seed)

    def components(self, chain: int, draw: int) -> Any:
        """Return the occupied components of one draw, in the order of its labels.

        Parameters
        ----------
        chain : int
        draw : int
            One of `mixture_draws`.

        Returns
        -------
        named tuple of ndarray
            The predictive `weights` (K,), and then the family's parameters. A Gaussian family's are `means` (K, d) and
            `covariances` (K, d, d), or (K, d) for `NormalGamma`.
        """
        chain, draw = check_integer("chain", chain, 0, self.chains - 1), check_integer("draw", draw, 0, self.draws - 1)
        if draw % self._draws.mixture_stride:
            raise InputError(f"draw must be one of mixture_draws, the multiples of {self._draws.mixture_stride}")
        return extract_mixture(self._model, self._draws, chain, draw)

    def logpdf(self, X: Any) -> Floats:
        """Return the posterior predictive log density of new rows, over the modeled columns.

        Parameters
        ----------
        X : array_like or data frame of shape (m, d)
            NaN cells are integrated out. A cell at a limit or point mass contributes its probability, divided by the
            rounding step if the column has one.

        Returns
        -------
        ndarray of shape (m,)
        """
        return compute_log_density(self._model, self._draws, self._model.convert_new_rows(X))

    def density_band(self, x: Any, level: float = 0.9) -> Band:
        """Return the predictive density, with a pointwise credible band for the true density.

        Parameters
        ----------
        x : array_like or data frame of shape (m, d)
        level : float, default 0.9
            The band's probability at each point.

        Returns
        -------
        Band
            `mean`, `lower` and `upper`, each of shape (m,).
        """
        return compute_density_band(self._model, self._draws, self._model.convert_new_rows(x, "x"), level, self.seed)

    def predict(self, X: Any, *, n_clusters: int | None = None, merge: bool | None = None) -> Integers:
        """Return each new row's most probable cluster of `partition`.

        Parameters
        ----------
        X : array_like or data frame of shape (m, d)
        n_clusters, merge : optional
            As for `partition`.

        Returns
        -------
        ndarray of shape (m,)
        """
        return self.predict_proba(X, n_clusters=n_clusters, merge=merge).argmax(axis=1)

    def predict_proba(self, X: Any, *, n_clusters: int | None = None, merge: bool | None = None) -> Floats:
        """Return each new row's probability of each cluster of `partition`, given that it belongs to one of them.

        Parameters
        ----------
        X : array_like or data frame of shape (m, d)
        n_clusters, merge : optional
            As for `partition`.

        Returns
        -------
        ndarray of shape (m, K)
        """
        return self._compute_membership(self._select_cut(n_clusters, merge)[1], self._model.convert_new_rows(X))

    def novelty(self, X: Any) -> Floats:
        """Return the probability that each new row starts a new component.

        Parameters
        ----------
        X : array_like or data frame of shape (m, d)

        Returns
        -------
        ndarray of shape (m,)
        """
        self._check_components()
        occupied, new = compute_predictive_terms(self._model, self._draws, self._model.convert_new_rows(X))
        return np.exp(new - np.logaddexp(occupied, new))

    def loo(self) -> Floats:
        """Estimate each fitted row's log predictive density given all the others.

        It restarts chains from stored draws, so it costs some sweeps.

        Returns
        -------
        ndarray of shape (n,)
        """
        log_densities = compute_loo(self._model, self._draws, self.seed)
        return self._expand_rows(log_densities, partial(compute_log_density, self._model, self._draws))

    def simulate(self, n: int, seed: Any = None) -> np.ndarray:
        """Sample independent rows from the posterior predictive distribution.

        Unless the prior was given in full, a row from a component of at most ten rows is drawn again if it is over
        three times as far from a column's median as any fitted cell, and over nine standard deviations.

        Parameters
        ----------
        n : int
            The number of rows.
        seed : int or numpy.random.Generator, optional

        Returns
        -------
        ndarray of shape (n, d)
            Its dtype is object if a column holds text.
        """
        return decode_rows(simulate_rows(self._model, self._draws, n, seed), self._model.preprocessing.types)

    def diagnostics(self) -> Diagnostics:
        """Return the convergence diagnostics and the moves' acceptance statistics.

        Returns
        -------
        Diagnostics
        """
        return self._diagnostics

    def to_arviz(self) -> Any:
        """Return the traces for ArviZ, which the `arviz` extra installs. A fixed α is omitted.

        Returns
        -------
        xarray.DataTree
        """
        try:
            import arviz
        except ImportError:
            raise ImportError("to_arviz needs ArviZ: pip install 'dpmm-gibbs[arviz]'") from None
        is_alpha_fixed = isinstance(self.process.alpha, float)
        traces = {name: values for name, values in self.trace.items() if not (name == "alpha" and is_alpha_fixed)}
        dimensions = {
            name: ["column", "other_column"][: values.ndim - 2]
            for name, values in traces.items()
            if set(values.shape[2:]) <= {len(self.columns)}
        }
        axes: dict[str, Any] = {
            "coords": {"column": [*self.columns], "other_column": [*self.columns]},
            "dims": dimensions,
        }
        return arviz.from_dict({"posterior": traces}, **axes)

    def save(self, path: Destination) -> None:
        """Write a versioned .npz file, which includes the data, for `dpmm.load`.

        Parameters
        ----------
        path : str, path-like or binary file
            A path is used exactly as given, and any file there is replaced atomically.
        """
        write_posterior(path, self._fit)

    def __repr__(self) -> str:
        counts = self.trace["n_clusters"]
        low, high = np.quantile(counts, [0.05, 0.95], method="inverted_cdf")
        lines = [
            f"Posterior of {len((self._model.row_map or self._model).X):,} rows × {self._model.d} columns: "
            + f"{self.chains} chains × {self.draws:,} draws"
            + ("" if self.complete else " (incomplete)"),
            f"  prior     {self.prior.describe()}, learning {', '.join(self.prior.list_learned()) or 'nothing'}",
            f"  process   {self.process!r}",
            f"  sampler   {self.sampler!r}",
            f"  mixture   {counts.mean():.2f} occupied components on average, 90% within {low} to {high}",
        ]
        lines += [f"  {kind:9} {description}" for kind, description in self.treatments]
        return "\n".join(lines + [f"  left out  {name}: {reason}" for name, reason in self.left_out.items()])

    def _check_components(self) -> None:
        self._verdict.warn_if_unconverged(["components"], "This summary describes components. ")

    def _resolve_cut(self, n_clusters: int | None, merge: bool | None) -> tuple[int | None, bool]:
        return self._default_cut if n_clusters is None and merge is None else check_cut(n_clusters, merge)

    def _select_cut(self, n_clusters: int | None, merge: bool | None) -> tuple[Clustering, Cut]:
        count, is_merged = self._resolve_cut(n_clusters, merge)
        if not is_merged:
            self._check_components()
        clustering = self._clustering.require_leaves(count or 1)
        return clustering, clustering.cut(
            count or (clustering.cluster_count if is_merged else len(clustering.leaves.sizes))
        )

    def _compute_membership(self, cut: Cut, rows: Observations) -> Floats:
        return compute_membership(self._model, self._draws, cut.matchings, rows)

    def _minimize_loss(self, loss: str) -> Integers:
        """Return the labels of the fitted rows."""
        if check_choice("loss", loss, LOSSES) not in self._minimizers:
            partition = minimize_loss(self._draws.select_labels(count_search_draws(self._draws)), loss)
            if row_map := self._model.row_map:
                partition = relabel_by_size(
                    encode_labels("partition", row_map.tie_copies(partition)), row_map.frequencies
                )
            self._minimizers[loss] = partition
        return self._minimizers[loss]

    def _expand_minimizer(self, loss: str, n_clusters: int | None, merge: bool | None) -> Integers:
        partition = self._minimize_loss(loss)
        if n_clusters is not None or merge:
            raise InputError(
                f"loss={loss!r} gives a partition of the components, so it takes no n_clusters or merge=True"
            )
        self._check_components()

        def predict(rows: Observations) -> Integers:
            matchings = match_partition(self._clustering.selection, partition)
            return compute_membership(self._model, self._draws, matchings, rows).argmax(axis=1)

        return self._expand_rows(partition, predict).copy()

    def _expand_rows(self, values: Any, compute_unfitted: Callable[[Observations], Any]) -> Any:
        """Convert the last axis from fitted rows to given rows. `compute_unfitted` gives those of weight 0 a value."""
        if not (row_map := self._model.row_map):
            return values
        expanded = values[..., row_map.positions]
        if (is_unfitted := row_map.positions < 0).any():
            expanded[..., is_unfitted] = compute_unfitted(self._model.convert_new_rows(row_map.X[is_unfitted]))
        return expanded

    @cached_property
    def _hierarchy(self) -> Hierarchy:
        return build_hierarchy(self._clustering)

    @cached_property
    def _diagnostics(self) -> Diagnostics:
        verdicts = {output: self._verdict.has_converged(output) for output in OUTPUTS}
        agreement = compute_chain_agreement(self._draws)
        return compute_diagnostics(self.trace, agreement, verdicts, self._draws.move_statistics)


def load(path: str | PathLike[str], *, threads: int | None = None) -> Posterior:
    """Read a file that `Posterior.save` wrote, in this or an earlier release. Loading runs no code from the file.

    Parameters
    ----------
    path : str or path-like
    threads : int, optional
        The maximum for the result's methods. By default, one per available core.

    Returns
    -------
    Posterior

    Raises
    ------
    InputError
        If the file is damaged, is from a newer release, or uses a family that has not been imported.
    """
    return Posterior(read_posterior(path, None if threads is None else check_integer("threads", threads)))
