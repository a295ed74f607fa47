"""The Python half of the family contract. The compiled half is `dpmm/_core/family.pxd`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError
from .._resources import check_memory, map_in_threads
from .._types import Floats, Integers, NamedArrays
from ..data.recording import Recording
from ..model.hyperpriors import Hyperprior
from ..model.samplers import Algorithm8, Collapsed, Sampler
from ..model.serialization import Declaration
from . import callbacks, metropolis
from .context import Components, FitContext, Preprocessing, Statistic
from .geometry import Geometry, estimate_distances
from .schema import Schema, count_values

MAX_BATCH_CELLS, MAX_BATCH_VALUES = 2**23, 2**18  # in one call of a density: with and without the factor of columns
MAX_BATCH_ROWS = 1024
MAX_LOG_RANGE = 100  # exp is slow where it underflows
MAX_SCALE_ROWS = 20_000
NUMPY_ROW_COST, NUMPY_SWEEP_COST = 10, 50_000


@dataclass(frozen=True, eq=False, repr=False)
class Family(Declaration):
    """A component distribution with its base measure: the `prior` of `dpmm.sample`.

    A subclass is a frozen dataclass whose fields are its hyperparameters. A number fixes one, and a hyperprior such as
    `Gamma` makes it learned. The library uses a family only through the methods below.

    A family in NumPy implements `compute_log_likelihood`, `sample_parameters`, and either `update_parameters` or
    `compute_log_prior`. Simulation and `dpmm.testing.check_family` also need `sample_rows`. Plots and `Product`
    need `compute_moments`.

    A family in Cython implements `build_kernel` instead of the update, with `get_parameter_schema`,
    `get_predictive_schema` and `compute_log_predictive`.

    *Parameters* are dicts of arrays whose first axis is over components. They are in the data's units, except in a
    `Components` object, where they are as the kernel wrote them. Their names are singular nouns: the parameter "rate"
    gives ``components().rates``, and ``clusters().rates``, ``.rate_interval`` and ``.rate_draws``.

    Attributes
    ----------
    is_conjugate : bool
        A class attribute. Whether the kernel has `Capability.PREDICTIVE`, so that `Collapsed` can be used.
    has_ridgelines : bool
        A class attribute. Whether `compute_geometry` follows paths in the family's own columns.

    Examples
    --------
    docs/families.md has a complete family in NumPy. examples/poisson, in the source distribution, is one in Cython.
    """

    is_conjugate: ClassVar[bool] = False
    has_ridgelines: ClassVar[bool] = False

    def describe(self) -> str:
        """Return a short name for summaries."""
        return type(self).__name__

    # ---- Hyperparameters

    def get_hyperparameters(self) -> dict[str, Any]:
        """Return each hyperparameter's value or hyperprior, by name. By default, these are all the fields."""
        return self.get_arguments()

    def list_learned(self) -> list[str]:
        """Return the names of the hyperparameters that have a hyperprior. The kernel must register a trace of each."""
        return [name for name, value in self.get_hyperparameters().items() if isinstance(value, Hyperprior)]

    def get_trace_schema(self, d: int) -> Schema:
        """Return the shape of each learned hyperparameter in `Posterior.trace`. By default, each is a scalar."""
        return dict.fromkeys(self.list_learned(), ())

    def decode_trace(self, name: str, values: Floats, context: FitContext) -> Floats:
        """Convert the values that the kernel registered as `name`, along the last axis, to the trace's form."""
        return values.reshape(*values.shape[:-1], *self.get_trace_schema(context.d)[name])

    # ---- Data, defaults and samplers

    def preprocess(self, X: Floats, names: tuple[str, ...], recording: Recording) -> tuple[Self, Preprocessing]:
        """Fill in the defaults that depend on the data, and decide how each column is treated.

        By default, every column is modeled as it is, and the family is unchanged.

        Parameters
        ----------
        X : ndarray of shape (n, p)
            The table, with NaN for missing cells.
        names : tuple of str
            The columns' names.
        recording : Recording
            The `resolution`, `bounds` and `point_masses` of `dpmm.sample`.

        Returns
        -------
        family : Family
            With every hyperparameter set.
        preprocessing : Preprocessing
        """
        if not recording.is_exact:
            raise InputError(
                f"{type(self).__name__} does not model rounding, so resolution must be 0 or None, and bounds and "
                "point_masses must be None"
            )
        scales, d = np.ma.masked_invalid(X[:: len(X) // MAX_SCALE_ROWS + 1]).std(axis=0).filled(0), X.shape[1]
        return self, Preprocessing(np.arange(d), np.zeros(d), np.where(scales > 0, scales, 1), np.zeros(d))

    def list_used_columns(self, names: tuple[str, ...]) -> list[int]:
        """Return the indices of the table's columns that `preprocess` considers. By default, all."""
        return [*range(len(names))]

    def map_columns(self, function: Callable[[str | int], str | int]) -> Self:
        """Return the family with `function` applied to each column name or index among its arguments."""
        return self

    def list_named_columns(self) -> list[str]:
        """Return the column names among the arguments. A `Product` adds those columns to this family's block."""
        keys: list[str | int] = []

        def record_key(key: str | int) -> str | int:
            keys.append(key)
            return key

        self.map_columns(record_key)
        return [key for key in keys if isinstance(key, str)]

    def get_column_types(self, d: int) -> list[str | None]:
        """Return each modeled column's type: "continuous", "categorical", "count" or, by default, None for any."""
        return [None] * d

    def merges_copies(self) -> bool:
        """Return whether repeated rows that rounding does not explain are fitted once, with a frequency."""
        return False

    def check_values(self, X: Floats, names: tuple[str, ...]) -> None:
        """Raise InputError if a cell of the modeled columns `X` is outside the support. `dpmm.check_cells` does so."""

    def check_fitted_values(self, X: Floats, names: tuple[str, ...]) -> None:
        """Raise InputError if the table cannot be fitted. It precedes `preprocess`, and calls `check_values`."""
        self.check_values(X, names)

    def check_resolved(self, d: int) -> None:
        """Raise InputError unless `preprocess` could have returned this family for `d` columns. Loading calls it."""

    def resolve_sampler(self, sampler: Sampler | None) -> Sampler:
        """Return the default sampler if `sampler` is None, and otherwise validate and return it."""
        if sampler is None:
            return Collapsed() if self.is_conjugate else Algorithm8(reuse=True)
        if isinstance(sampler, Collapsed) and not self.is_conjugate:
            raise InputError(
                f"Collapsed needs a conjugate base, and {type(self).__name__} is not one; use Algorithm8 or Slice"
            )
        if isinstance(sampler, Algorithm8) and sampler.auxiliary not in self._list_auxiliary_options():
            raise InputError(
                f"{type(self).__name__} does not support auxiliary={sampler.auxiliary!r}; use 'both', or Collapsed"
            )
        return sampler

    def estimate_sweep_cost(self, d: int) -> tuple[float, float]:
        """Return the relative cost of a sweep, per row and in addition to the rows. It limits default run lengths."""
        return (1 + d / 8, 0) if self.has_kernel() else (NUMPY_ROW_COST * d, NUMPY_SWEEP_COST)

    # ---- The compiled kernel

    def has_kernel(self) -> bool:
        """Return whether the family overrides `build_kernel`, as opposed to being written in NumPy."""
        return type(self).build_kernel is not Family.build_kernel

    def encode_cells(self, rows: Floats, context: FitContext) -> Floats:
        """Return the kernel's table, given preprocessed rows. By default, they are unchanged. Its NaNs are imputed."""
        return rows if self.has_kernel() else callbacks.encode_cells(rows)

    def get_cell_sources(self, d: int) -> Integers:
        """Return, for each column of `encode_cells`, the modeled column whose intervals apply to it, or -1."""
        return np.arange(d) if self.has_kernel() else np.full(d + 1, -1)

    def build_kernel(self, context: FitContext, sampler: Sampler, initial_values: dict[str, Any]) -> Any:
        """Return a new `FamilyKernel` for one chain. The default calls the family's NumPy methods.

        Parameters
        ----------
        context : FitContext
        sampler : Sampler
        initial_values : dict
            Starting values of learned hyperparameters, in the trace's form. The family chooses any that are absent.
        """
        return callbacks.build_kernel(self, context.d, initial_values)

    def get_parameter_schema(self, d: int) -> Schema:
        """Return the name and shape of each field that the kernel's `save_parameters` writes, in order.

        By default, they are those of `sample_parameters`.
        """
        rng = np.random.default_rng(0)
        parameters = self.sample_parameters(self.sample_hyperparameters(d, rng), 1, d, rng)
        return {name: np.shape(values)[1:] for name, values in parameters.items()}

    def get_predictive_schema(self, d: int) -> Schema:
        """Return the name and shape of each field that the kernel's `write_predictive` writes, in order.

        By default, a component predicts with its sampled parameters.
        """
        return self.get_parameter_schema(d)

    def decode_parameters(self, components: Components) -> NamedArrays:
        """Return the selected components' parameters in the data's units. By default, as the kernel wrote them."""
        return components.select_arrays()

    def encode_parameters(self, parameters: NamedArrays, context: FitContext) -> NamedArrays:
        """Invert `decode_parameters`."""
        return parameters

    def build_components(self, parameters: NamedArrays, context: FitContext) -> Components:
        """Return components that have these parameters, for `compute_log_mixture`."""
        count = len(next(iter(parameters.values())))
        return Components(context, self.encode_parameters(parameters, context), np.arange(count), is_predictive=False)

    # ---- Densities. Rows are preprocessed, and NaN cells must be integrated out.

    def compute_log_likelihood(self, parameters: NamedArrays, rows: Floats) -> Floats:
        """Return the log density of `rows` (n, d) under each of k components' parameter fields, with shape (n, k)."""
        self._raise_not_implemented("compute_log_likelihood")

    def compute_log_predictive(self, predictives: NamedArrays, rows: Floats) -> Floats:
        """Return the log density of `rows` (n, d) under each of k components' predictive fields, with shape (n, k)."""
        return self.compute_log_likelihood(predictives, rows)

    def compute_log_densities(self, components: Components, rows: Floats) -> Floats:
        """Return the log density of each row under each component, with shape (k, n).

        The default is built on the two methods above. A family that overrides it needs neither of them.
        """
        compute = self.compute_log_predictive if components.is_predictive else self.compute_log_likelihood
        return np.maximum(np.transpose(compute(components.select_arrays(), rows)), callbacks.LOG_ZERO, order="C")

    def compute_log_mixture(self, components: Components, rows: Floats, weights: Floats) -> Floats:
        """Return the log of the weighted sum of the components' densities, for each row."""
        result, row_count = np.full(len(rows), -np.inf), max(min(len(rows), MAX_BATCH_ROWS), 1)
        batch_size = max(min(MAX_BATCH_CELLS // rows.shape[1], MAX_BATCH_VALUES) // row_count, 1)
        indices, log_weights = components.indices[weights > 0], np.log(weights[weights > 0, None])

        def add_rows(first_row: int) -> None:
            block = slice(first_row, first_row + row_count)
            for start in range(0, len(indices), batch_size):
                batch = slice(start, start + batch_size)
                terms = self.compute_log_densities(replace(components, indices=indices[batch]), rows[block])
                terms += log_weights[batch]
                terms -= (highest := terms.max(axis=0))
                np.exp(np.maximum(terms, -MAX_LOG_RANGE, out=terms), out=terms)
                result[block] = np.logaddexp(result[block], highest + np.log(terms.sum(axis=0)))

        map_in_threads(add_rows, range(0, len(rows), row_count), components.context.thread_count)
        return result

    def compute_prior_predictive(self, new_component: Components, values: dict[str, Any], rows: Floats) -> Floats:
        """Return the exact log prior predictive density of each row, given the hyperparameters' `values`.

        By default it is the stored predictive of `new_component`. Override this if that is a Monte Carlo estimate.
        """
        return self.compute_log_mixture(new_component, rows, np.ones(1))

    # ---- Updates, for a family in NumPy

    def update_parameters(
        self, parameters: NamedArrays, rows: Floats, labels: Integers, values: dict[str, Any], rng: np.random.Generator
    ) -> NamedArrays:
        """Return new parameters of k components, by any move that leaves their posterior invariant.

        The default is a random-walk Metropolis step for each scalar, which needs `compute_log_prior`.

        Parameters
        ----------
        parameters : dict of str to ndarray
            The current ones.
        rows : ndarray of shape (n, d)
        labels : ndarray of shape (n,)
            Each row's component, from 0 to k − 1.
        values : dict
            The hyperparameters' current values.
        rng : numpy.random.Generator
        """
        return metropolis.update_by_metropolis(self, parameters, rows, labels, values, rng)

    def compute_log_prior(self, parameters: NamedArrays, values: dict[str, Any]) -> Floats:
        """Return the base measure's log density at each of k components: -inf outside its support.

        The default `update_parameters` needs it, and so does a hyperprior, for which it must be normalized.
        """
        self._raise_not_implemented("compute_log_prior, which a hyperprior or the default update_parameters needs")

    # ---- Simulation

    def sample_hyperparameters(self, d: int, rng: np.random.Generator) -> dict[str, Any]:
        """Return a value of every hyperparameter, in the trace's form, and of any parameter that components share."""
        values = self.get_hyperparameters()
        return values | {name: values[name].sample(rng) for name in self.list_learned()}

    def extract_shared_values(self, parameters: NamedArrays) -> dict[str, Any]:
        """Return the parameters that all components share, given one's, as `sample_hyperparameters` adds them."""
        return {}

    def sample_parameters(self, values: dict[str, Any], size: int, d: int, rng: np.random.Generator) -> NamedArrays:
        """Sample the parameters of `size` components from the base measure, given the hyperparameters' `values`."""
        self._raise_not_implemented("sample_parameters")

    def sample_rows(self, parameters: NamedArrays, indices: Integers, rng: np.random.Generator) -> Floats:
        """Sample one row from each of the components `indices` of `parameters`, with shape (len(indices), d)."""
        self._raise_not_implemented("sample_rows")

    def sample_conditional_rows(
        self, parameters: NamedArrays, indices: Integers, context: FitContext, rng: np.random.Generator
    ) -> Floats:
        """As `sample_rows`, after a fit. A family that conditions on some columns takes them from the `context`."""
        return self.sample_rows(parameters, indices, rng)

    def resolve_without_data(self, d: int | None) -> tuple[Self, int]:
        """Return the family with defaults that need no data, and the number of columns: by default `d`, or 1."""
        return self, d or 1

    def sample_atoms(self, size: int, rng: np.random.Generator, d: int | None = None) -> NDArray[Any]:
        """Sample the hyperparameters and then `size` components, as records with one field per parameter."""
        family, d = self.resolve_without_data(d)
        byte_count = 48 * size * count_values(family.get_parameter_schema(d))
        check_memory(f"{size:,} atoms", byte_count, "Allow more leftover mass.")
        parameters = family.sample_parameters(family.sample_hyperparameters(d, rng), size, d, rng)
        atoms = np.empty(size, [(name, float, values.shape[1:]) for name, values in parameters.items()])
        for name, values in parameters.items():
            atoms[name] = values
        return atoms

    # ---- Summaries of clusters

    def compute_distances(self, sampled: Components, predictive: Components, sizes: Floats) -> Floats:
        """Return the Bhattacharyya distances between a draw's K components. The default estimates them at fitted rows.

        `sampled` and `predictive` are the same two or more components, and `sizes` are their numbers of rows.
        """
        rows = predictive.context.templates - predictive.context.preprocessing.offsets
        return estimate_distances(self.compute_log_densities(predictive if self.is_conjugate else sampled, rows), sizes)

    def compute_geometry(
        self, sampled: Components, predictive: Components, sizes: Floats, other_distances: Floats | float = 0
    ) -> Geometry:
        """Return the distances and density valleys between a draw's components, which decide how they are merged.

        `other_distances` are those in the other blocks of a `Product`. The default needs only `compute_distances`. A
        family that overrides it sets `has_ridgelines`.
        """
        return Geometry.from_embedding(self.compute_distances(sampled, predictive, sizes) + other_distances, sizes)

    def pool_parameters(
        self, parameters: NamedArrays, shares: Floats, clusters: Integers, context: FitContext
    ) -> NamedArrays:
        """Return the parameters that summarize each of K clusters, given those of their k components.

        `clusters` (k,) is each component's cluster, and `shares` (K, k) is its share of that cluster's weight. The
        default is the weighted mean.
        """
        return {name: np.tensordot(shares, values, 1) for name, values in parameters.items()}

    def estimate_parameters(self, draws: NamedArrays) -> NamedArrays:
        """Return point estimates, given parameters with a first axis of draws. The default is the mean."""
        return {name: values.mean(axis=0) for name, values in draws.items()}

    def compute_moments(self, parameters: NamedArrays) -> tuple[Floats, Floats]:
        """Return the mean and the variance of each column in each component, both of shape (k, d)."""
        self._raise_not_implemented("compute_moments")

    def compute_covariances(self, parameters: NamedArrays, columns: list[int]) -> Floats:
        """Return each component's covariance matrix of c columns, (k, c, c). By default they are uncorrelated."""
        return self.compute_moments(parameters)[1][:, columns, None] * np.eye(len(columns))

    def list_statistics(self, parameters: NamedArrays, context: FitContext) -> list[Statistic]:
        """Return the quantities that describe clusters with these parameters, in the order of their columns.

        By default, these are the parameters' entries. One that does not have one per column is listed under the first.
        """
        statistics = [
            Statistic(index[0], name, values[:, *index])
            if values.shape[1:] == (context.d,)
            else Statistic(0, name + str([*index]) * bool(index), values[:, *index])
            for name, values in parameters.items()
            for index in np.ndindex(values.shape[1:])
        ]
        return sorted(statistics, key=lambda each: each.column)

    def _list_auxiliary_options(self) -> tuple[str, ...]:
        return ("both",)

    def _raise_not_implemented(self, method: str) -> NoReturn:
        raise NotImplementedError(f"{type(self).__name__} does not implement {method}")
