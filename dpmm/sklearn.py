"""A scikit-learn estimator over `dpmm.sample`."""

from collections import defaultdict
from typing import Any, Self

import numpy as np

try:
    from joblib import effective_n_jobs
    from sklearn.base import BaseEstimator, DensityMixin
    from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data
except ImportError as error:
    raise ImportError("dpmm.sklearn needs scikit-learn: pip install 'dpmm-gibbs[sklearn]'") from error

from ._errors import InputError
from ._types import Floats, Integers
from ._validation import check_integer
from .data.frames import get_frame_columns
from .data.limits import check_shape
from .data.relations import apply_relations
from .data.table import convert_table
from .datasets import Dataset
from .families.gaussian import NormalWishart
from .families.gaussian.base import GaussianFamily
from .model.partition_priors import DirichletProcess
from .model.samplers import Collapsed
from .model.serialization import Declaration
from .sampling import resolve_seed, sample
from .summaries.clustering import check_cut

# What a nested parameter such as `process__alpha` modifies while its parent is None.
DEFAULT_DECLARATIONS = {"prior": NormalWishart, "process": DirichletProcess, "sampler": Collapsed}


class DPGaussianMixture(DensityMixin, BaseEstimator):
    """A Dirichlet process Gaussian mixture, fitted by MCMC, with the methods of `BayesianGaussianMixture`.

    Parameters
    ----------
    prior, process, sampler, draws, warmup, thin, chains, resolution, bounds, point_masses
        As for `dpmm.sample`, with a Gaussian `prior`. `set_params` accepts nested names such as `process__alpha`.
    n_clusters, merge
        As for `Posterior.partition`. They do not affect `score_samples`, or the rows of `sample`.
    random_state : int, numpy.random.RandomState or numpy.random.Generator, optional
        The seed of `fit` and `sample`.
    n_jobs : int, optional
        The number of threads. None is 1 outside a `joblib.parallel_config` context, -1 is every core, and -2 is all but
        one.

    Attributes
    ----------
    posterior_ : Posterior
        The full result.
    labels_ : ndarray of shape (n,)
        Each row's most probable cluster.
    n_components_ : int
        The number of clusters, K. Each is one or more Gaussian components, and the attributes below are its moments.
    weights_ : ndarray of shape (K,)
    means_ : ndarray of shape (K, d)
        Over the d columns in ``posterior_.columns``.
    covariances_, precisions_, precisions_cholesky_ : ndarray of shape (K, d, d)
        For `NormalGamma` and `LowRankCovariance` they have shape (K, d), as for ``covariance_type="diag"``.
    converged_ : bool
        Whether the diagnostics pass.
    n_iter_ : int
        The sweeps per chain.

    Examples
    --------
    >>> from dpmm.sklearn import DPGaussianMixture
    >>> DPGaussianMixture(random_state=0).fit(dpmm.datasets.faithful().X).n_components_
    2
    """

    def __init__(
        self,
        prior: Any = None,
        process: Any = None,
        sampler: Any = None,
        *,
        draws: int | None = None,
        warmup: int | None = None,
        thin: int | None = None,
        chains: int = 4,
        resolution: Any = None,
        bounds: Any = None,
        point_masses: Any = None,
        n_clusters: int | None = None,
        merge: bool = True,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.prior, self.process, self.sampler = prior, process, sampler
        self.draws, self.warmup, self.thin, self.chains = draws, warmup, thin, chains
        self.resolution, self.bounds, self.point_masses = resolution, bounds, point_masses
        self.n_clusters, self.merge, self.random_state, self.n_jobs = n_clusters, merge, random_state, n_jobs

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Sample from the posterior.

        Parameters
        ----------
        X : array_like or data frame of shape (n, p)
            NaN is a missing cell.
        y : ignored
        sample_weight : array_like of shape (n,), optional
            Whole-number frequencies, as for `dpmm.sample`.

        Returns
        -------
        self
        """
        if not isinstance(self.prior, GaussianFamily | None):
            raise InputError(f"prior must be a Gaussian family such as NormalWishart(), not {self.prior!r}")
        rows, settings = self._validate_table(X, reset=True), self.get_params(deep=False)
        _, jobs = settings.pop("random_state"), settings.pop("n_jobs")
        cut = {name: settings.pop(name) for name in ("n_clusters", "merge")}
        check_cut(**cut)
        table = Dataset("", rows, tuple(self.feature_names_in_)) if hasattr(self, "feature_names_in_") else rows
        thread_count = effective_n_jobs(None if jobs is None else check_integer("n_jobs", jobs, -(2**31)))
        posterior = sample(
            table,
            **settings,
            column_types="continuous",
            sample_weight=sample_weight,
            seed=self._draw_seed(),
            threads=thread_count,
            progress=False,
        ).select_clusters(**cut)

        clusters = posterior.clusters()
        self.posterior_, self.labels_, self.n_components_ = posterior, posterior.partition(), len(clusters)
        self.weights_, self.means_, self.covariances_ = clusters.weights, clusters.means, clusters.covariances
        if self.covariances_.ndim == 2:
            self.precisions_, self.precisions_cholesky_ = 1 / self.covariances_, self.covariances_**-0.5
        else:
            self.precisions_cholesky_ = np.triu(np.linalg.inv(np.linalg.cholesky(self.covariances_)).mT)
            self.precisions_ = self.precisions_cholesky_ @ self.precisions_cholesky_.mT
        self.converged_ = posterior.diagnostics().converged
        self.n_iter_ = posterior.warmup + posterior.draws * posterior.thin
        return self

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters. With `deep`, include those of the prior, process and sampler as `process__alpha`."""
        parameters = super().get_params(deep=False)
        return _flatten_parameters(parameters) if deep else parameters

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters, including nested ones. Priors, processes and samplers are immutable, so they are replaced."""
        current = self.get_params(deep=False)
        return super().set_params(**_resolve_parameters(type(self).__name__, current, parameters))

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Integers:
        """Return ``fit(X).predict(X)``.

        Parameters
        ----------
        X : array_like or data frame of shape (m, p)
        y : ignored
        sample_weight : array_like of shape (m,), optional

        Returns
        -------
        ndarray of shape (m,)
        """
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def predict(self, X: Any) -> Integers:
        """Return the most probable cluster of each row.

        Parameters
        ----------
        X : array_like or data frame of shape (m, p)

        Returns
        -------
        ndarray of shape (m,)
        """
        return self.predict_proba(X).argmax(axis=1)

    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each cluster for each row.

        Parameters
        ----------
        X : array_like or data frame of shape (m, p)

        Returns
        -------
        ndarray of shape (m, n_components_)
        """
        rows = self._validate_table(X)
        return self.posterior_.predict_proba(rows)

    def score_samples(self, X: Any) -> Floats:
        """Return the posterior predictive log density of each row.

        Parameters
        ----------
        X : array_like or data frame of shape (m, p)

        Returns
        -------
        ndarray of shape (m,)
        """
        rows = self._validate_table(X)
        return self.posterior_.logpdf(rows)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean of `score_samples`.

        Parameters
        ----------
        X : array_like or data frame of shape (m, p)
        y : ignored

        Returns
        -------
        float
        """
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1) -> tuple[Floats, Integers]:
        """Sample rows from the posterior predictive distribution, with their clusters.

        Parameters
        ----------
        n_samples : int, default 1

        Returns
        -------
        X : ndarray of shape (n_samples, n_features_in_)
            A constant column keeps its value, a linear combination of other columns is computed from them, and an
            empty column or a saved index is NaN.
        labels : ndarray of shape (n_samples,)
        """
        check_is_fitted(self)
        rng = np.random.default_rng(self._draw_seed())
        rows = self.posterior_.simulate(check_integer("n_samples", n_samples), rng)
        labels = rng.multinomial(1, self.posterior_.predict_proba(rows)).argmax(axis=1)
        model = self.posterior_._model
        lowest, highest = np.fmin.reduce(model.X), np.fmax.reduce(model.X)
        expanded = np.tile(np.where(np.isclose(lowest, highest, 1e-15, 0), highest, np.nan), (len(rows), 1))
        expanded[:, model.preprocessing.modeled_indices] = rows
        relations = model.preprocessing.relations
        return expanded if relations is None else apply_relations(expanded, relations), labels

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _draw_seed(self) -> int:
        return resolve_seed(check_random_state(None) if self.random_state is None else self.random_state)

    def _validate_table(self, X: Any, reset: bool = False) -> Floats:
        if not reset:
            check_is_fitted(self)
        if get_frame_columns(X) is not None and len(X.shape) == 2:
            # scikit-learn's own conversion would turn dates into numbers.
            validate_data(self, X, reset=reset, skip_check_array=True)
            return convert_table(X)[0]
        check_shape("X", getattr(X, "shape", ()))
        return validate_data(self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan")


def _flatten_parameters(parameters: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    flattened = {prefix + name: value for name, value in parameters.items()}
    for name, value in parameters.items():
        if isinstance(value, Declaration):
            flattened |= _flatten_parameters(value.get_arguments(), f"{prefix}{name}__")
    return flattened


def _resolve_parameters(owner: str, current: dict[str, Any], updates: dict[str, Any]) -> dict[str, Any]:
    """Return the new values of the `current` parameters of `owner`, with nested `updates` applied to copies."""
    resolved, nested_updates = {}, defaultdict[str, dict[str, Any]](dict)
    for key, value in updates.items():
        name, separator, nested_key = key.partition("__")
        if name not in current:
            raise InputError(f"Invalid parameter {name!r} for {owner}. Valid parameters are: {list(current)}.")
        if separator:
            nested_updates[name][nested_key] = value
        else:
            resolved[name] = value
    for name, nested in nested_updates.items():
        parent = resolved.get(name, current[name])
        if parent is None and name in DEFAULT_DECLARATIONS:
            parent = DEFAULT_DECLARATIONS[name]()
        if not isinstance(parent, Declaration):
            raise InputError(f"cannot set {name}__{next(iter(nested))}: {name} is {parent!r}, which has no parameters")
        arguments = parent.get_arguments()
        resolved[name] = type(parent)(**arguments | _resolve_parameters(type(parent).__name__, arguments, nested))
    return resolved
