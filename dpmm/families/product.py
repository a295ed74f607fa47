"""Independent blocks of columns, each with its own family."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np

from .._core.product import ProductKernel
from .._errors import InputError
from .._types import Floats, Integers, NamedArrays
from ..data.column_keys import check_column_key, find_column
from ..data.recording import Recording
from ..model.samplers import Algorithm8, Collapsed, Sampler
from ..model.serialization import from_dict
from .base import Family
from .blocks import Block, combine_blocks
from .context import Components, FitContext, Preprocessing, Statistic
from .gaussian.structure import DiagonalCovariance, FullCovariance
from .geometry import Geometry
from .schema import Schema

MAX_FULL_COLUMNS = 128  # above this, a cluster's covariance is reported by its diagonal


class Part(NamedTuple):
    """One block of a resolved product."""

    prefix: str
    positions: Integers  # among the modeled columns
    family: Family
    trace_names: dict[str, str]

    @property
    def d(self) -> int:
        return len(self.positions)

    def select(self, values: dict[str, Any]) -> dict[str, Any]:
        return {name.removeprefix(self.prefix): each for name, each in values.items() if name.startswith(self.prefix)}

    def select_learned(self, values: dict[str, Any]) -> dict[str, Any]:
        return {name: values[trace] for name, trace in self.trace_names.items() if trace in values}

    def select_values(self, values: dict[str, Any]) -> dict[str, Any]:
        return self.family.get_hyperparameters() | self.select(values) | self.select_learned(values)

    def select_context(self, context: FitContext) -> FitContext:
        return context.select_columns(tuple(self.positions.tolist()))

    def select_components(self, components: Components) -> Components:
        return replace(
            components, context=self.select_context(components.context), arrays=self.select(components.arrays)
        )


@dataclass(frozen=True, eq=False, repr=False)
class Product(Family, kind="Product"):
    """Components in which blocks of columns are independent, each under its own family.

    The parameter NAME of block i is named "blocki_NAME", and also NAME if no other block has one. So is a learned
    hyperparameter's trace, under only the shorter name if it has two. "mean" has every column's mean, and the clusters
    have a "covariance" of all the columns too.

    Parameters
    ----------
    blocks : sequence of (columns, Family)
        The columns are a name or index, or a list of them. They may omit those that the family names, such as its
        `response`. An index in a family's own argument counts within its block. Other columns are left out.

    Examples
    --------
    >>> rows = [[length, "short" if length < 3 else "long"] for length in dpmm.datasets.faithful().X[:, 0]]
    >>> prior = dpmm.Product([(0, dpmm.NormalWishart()), (1, dpmm.DirichletCategorical())])
    >>> dpmm.sample(rows, prior, seed=0).clusters().probabilities.round().tolist()
    [[[1.0, 0.0]], [[0.0, 1.0]]]
    """

    blocks: Any

    def __post_init__(self) -> None:
        if not isinstance(self.blocks, list | tuple) or not self.blocks:
            raise InputError(f"blocks must be a non-empty list of (columns, family) pairs, not {self.blocks!r}")
        self._set_fields(blocks=tuple(map(_check_block, self.blocks)))
        self._set_fields(is_conjugate=all(family.is_conjugate for _, family in self.blocks))

    @cached_property
    def parts(self) -> list[Part]:
        """The blocks, once their columns are indices."""
        columns = np.sort([index for indices, _ in self.blocks for index in indices])
        name_counts = Counter(name for _, family in self.blocks for name in family.list_learned())
        return [
            Part(
                f"block{index}_",
                np.searchsorted(columns, indices),
                family,
                {name: f"block{index}_" * (name_counts[name] > 1) + name for name in family.list_learned()},
            )
            for index, (indices, family) in enumerate(self.blocks)
        ]

    def _join(self, values: list[dict[str, Any]]) -> dict[str, Any]:
        """Prefix the names of each block's values."""
        return {part.prefix + name: each[name] for part, each in zip(self.parts, values, strict=True) for name in each}

    def _join_parameters(self, parameters: list[NamedArrays]) -> NamedArrays:
        name_counts = Counter(name for each in parameters for name in each)
        unique = {name: each[name] for each in parameters for name in each if name_counts[name] == 1}
        joined = unique | self._join(parameters)
        return joined | {"mean": self.compute_moments(joined)[0]}

    def _join_columns(self, arrays: list[Floats]) -> Floats:
        return np.hstack(arrays)[:, np.argsort(np.concatenate([part.positions for part in self.parts]))]

    def describe(self) -> str:
        return " × ".join(family.describe() for _, family in self.blocks)

    # ---- Hyperparameters

    def get_hyperparameters(self) -> dict[str, Any]:
        """Return only the learned ones."""
        return {
            trace: part.family.get_hyperparameters()[name]
            for part in self.parts
            for name, trace in part.trace_names.items()
        }

    def get_trace_schema(self, d: int) -> Schema:
        return {
            part.trace_names[name]: shape
            for part in self.parts
            for name, shape in part.family.get_trace_schema(part.d).items()
        }

    def decode_trace(self, name: str, values: Floats, context: FitContext) -> Floats:
        part, own_name = next(
            (part, own) for part in self.parts for own, trace in part.trace_names.items() if trace == name
        )
        return part.family.decode_trace(own_name, values, part.select_context(context))

    # ---- Data, defaults and samplers

    def _iterate_columns(self, names: tuple[str, ...]) -> Iterator[tuple[Integers, Family]]:
        used: set[int] = set()
        for keys, family in self.blocks:
            columns = [find_column("Product", key, names) for key in keys]
            named = dict.fromkeys(find_column(family.kind, name, names) for name in family.list_named_columns())
            columns += [index for index in named if index not in columns]
            if repeated := [index for index, count in Counter(columns).items() if count > 1 or index in used]:
                raise InputError(f"Product has the column {names[repeated[0]]!r} twice; its blocks must not overlap")
            used |= set(columns)
            yield np.array(columns), family

    def list_used_columns(self, names: tuple[str, ...]) -> list[int]:
        return sorted(index for columns, _ in self._iterate_columns(names) for index in columns.tolist())

    def check_fitted_values(self, X: Floats, names: tuple[str, ...]) -> None:
        for columns, family in self._iterate_columns(names):
            family.check_fitted_values(X[:, columns], tuple(names[index] for index in columns))

    def check_values(self, X: Floats, names: tuple[str, ...]) -> None:
        for part in self.parts:
            part.family.check_values(X[:, part.positions], tuple(names[index] for index in part.positions))

    def preprocess(self, X: Floats, names: tuple[str, ...], recording: Recording) -> tuple[Self, Preprocessing]:
        blocks, resolved = [], []
        for columns, family in self._iterate_columns(names):
            block_names = tuple(names[index] for index in columns)
            family, preprocessing = family.preprocess(X[:, columns], block_names, recording.select_columns(columns))
            blocks.append(Block(columns, preprocessing))
            resolved.append((blocks[-1].modeled_columns, family))
        unused = {*range(len(names))} - {*self.list_used_columns(names)}
        return replace(self, blocks=resolved), combine_blocks(X, names, blocks, dict.fromkeys(unused, "in no block"))

    def get_column_types(self, d: int) -> list[str | None]:
        types = {
            position: name
            for part in self.parts
            for position, name in zip(part.positions.tolist(), part.family.get_column_types(part.d), strict=True)
        }
        return [types[position] for position in range(d)]

    def merges_copies(self) -> bool:
        families = [family for _, family in self.blocks]
        return any(family.merges_copies() for family in families) and all(family.has_kernel() for family in families)

    def check_resolved(self, d: int) -> None:
        if sorted(index for part in self.parts for index in part.positions) != [*range(d)]:
            raise InputError(f"the prior's blocks are not for {d} columns")
        for part in self.parts:
            part.family.check_resolved(part.d)

    def resolve_without_data(self, d: int | None) -> tuple[Self, int]:
        if any(isinstance(key, str) for keys, _ in self.blocks for key in keys):
            raise InputError("a Product that names its columns needs data; identify them by index")
        blocks = [(keys, family.resolve_without_data(len(keys))[0]) for keys, family in self.blocks]
        return replace(self, blocks=blocks), sum(len(keys) for keys, _ in blocks)

    def resolve_sampler(self, sampler: Sampler | None) -> Sampler:
        defaults = [family.resolve_sampler(sampler) for _, family in self.blocks]
        return sampler or (
            Collapsed() if all(isinstance(each, Collapsed) for each in defaults) else Algorithm8(reuse=True)
        )

    def estimate_sweep_cost(self, d: int) -> tuple[float, float]:
        row_cost, fixed_cost = np.sum([part.family.estimate_sweep_cost(part.d) for part in self.parts], axis=0)
        return float(row_cost) - (len(self.parts) - 1) / 2, float(fixed_cost)

    # ---- The compiled kernel

    def get_cell_sources(self, d: int) -> Integers:
        return np.concatenate([np.r_[part.positions, -1][part.family.get_cell_sources(part.d)] for part in self.parts])

    def encode_cells(self, rows: Floats, context: FitContext) -> Floats:
        return np.hstack(
            [part.family.encode_cells(rows[:, part.positions], part.select_context(context)) for part in self.parts]
        )

    def build_kernel(self, context: FitContext, sampler: Sampler, initial_values: dict[str, Any]) -> Any:
        return ProductKernel(
            [
                part.family.build_kernel(part.select_context(context), sampler, part.select_learned(initial_values))
                for part in self.parts
            ],
            [len(part.family.get_cell_sources(part.d)) for part in self.parts],
            [part.trace_names for part in self.parts],
        )

    def get_parameter_schema(self, d: int) -> Schema:
        return self._join([part.family.get_parameter_schema(part.d) for part in self.parts])

    def get_predictive_schema(self, d: int) -> Schema:
        return self._join([part.family.get_predictive_schema(part.d) for part in self.parts])

    def decode_parameters(self, components: Components) -> NamedArrays:
        return self._join_parameters(
            [part.family.decode_parameters(part.select_components(components)) for part in self.parts]
        )

    def encode_parameters(self, parameters: NamedArrays, context: FitContext) -> NamedArrays:
        return self._join(
            [
                part.family.encode_parameters(part.select(parameters), part.select_context(context))
                for part in self.parts
            ]
        )

    # ---- Densities

    def compute_log_densities(self, components: Components, rows: Floats) -> Floats:
        first, *others = (
            part.family.compute_log_densities(part.select_components(components), rows.take(part.positions, axis=1))
            for part in self.parts
        )
        return sum(others, first)

    def compute_prior_predictive(self, new_component: Components, values: dict[str, Any], rows: Floats) -> Floats:
        terms = [
            part.family.compute_prior_predictive(
                part.select_components(new_component), part.select_values(values), rows.take(part.positions, axis=1)
            )
            for part in self.parts
        ]
        return np.sum(terms, axis=0)

    # ---- Simulation

    def sample_hyperparameters(self, d: int, rng: np.random.Generator) -> dict[str, Any]:
        values = [part.family.sample_hyperparameters(part.d, rng) for part in self.parts]
        pairs = zip(self.parts, values, strict=True)
        return self._join(values) | {
            trace: each[name] for part, each in pairs for name, trace in part.trace_names.items()
        }

    def extract_shared_values(self, parameters: NamedArrays) -> dict[str, Any]:
        return self._join([part.family.extract_shared_values(part.select(parameters)) for part in self.parts])

    def sample_parameters(self, values: dict[str, Any], size: int, d: int, rng: np.random.Generator) -> NamedArrays:
        return self._join_parameters(
            [part.family.sample_parameters(part.select_values(values), size, part.d, rng) for part in self.parts]
        )

    def sample_rows(self, parameters: NamedArrays, indices: Integers, rng: np.random.Generator) -> Floats:
        return self._join_columns(
            [part.family.sample_rows(part.select(parameters), indices, rng) for part in self.parts]
        )

    def sample_conditional_rows(
        self, parameters: NamedArrays, indices: Integers, context: FitContext, rng: np.random.Generator
    ) -> Floats:
        return self._join_columns(
            [
                part.family.sample_conditional_rows(part.select(parameters), indices, part.select_context(context), rng)
                for part in self.parts
            ]
        )

    # ---- Summaries of clusters

    def compute_geometry(
        self, sampled: Components, predictive: Components, sizes: Floats, other_distances: Floats | float = 0
    ) -> Geometry:
        """Follow the ridgelines of the widest block that has any."""
        *others, main = sorted(self.parts, key=lambda part: (part.family.has_ridgelines, part.d))
        distances = [
            part.family.compute_distances(part.select_components(sampled), part.select_components(predictive), sizes)
            for part in others
        ]
        return main.family.compute_geometry(
            main.select_components(sampled), main.select_components(predictive), sizes, sum(distances, other_distances)
        )

    def pool_parameters(
        self, parameters: NamedArrays, shares: Floats, clusters: Integers, context: FitContext
    ) -> NamedArrays:
        pooled = self._join_parameters(
            [
                part.family.pool_parameters(part.select(parameters), shares, clusters, part.select_context(context))
                for part in self.parts
            ]
        )
        means, variances = self.compute_moments(parameters)
        deviations = means - (shares @ means)[clusters]
        if context.d > MAX_FULL_COLUMNS:
            return pooled | {"covariance": shares @ (variances + deviations**2)}
        within = self.compute_covariances(parameters, [*range(context.d)])
        return pooled | {"covariance": np.tensordot(shares, within + deviations[:, None] * deviations[..., None], 1)}

    def estimate_parameters(self, draws: NamedArrays) -> NamedArrays:
        estimates = self._join_parameters([part.family.estimate_parameters(part.select(draws)) for part in self.parts])
        structure = FullCovariance() if draws["covariance"].ndim == 4 else DiagonalCovariance()
        return estimates | {"covariance": structure.estimate(draws["covariance"])}

    def compute_moments(self, parameters: NamedArrays) -> tuple[Floats, Floats]:
        moments = [part.family.compute_moments(part.select(parameters)) for part in self.parts]
        return self._join_columns([means for means, _ in moments]), self._join_columns([each for _, each in moments])

    def compute_covariances(self, parameters: NamedArrays, columns: list[int]) -> Floats:
        covariances = np.zeros((len(parameters["mean"]), len(columns), len(columns)))
        for part in self.parts:
            indices, own_columns = np.nonzero(np.equal.outer(columns, part.positions))
            if len(indices):
                block = part.family.compute_covariances(part.select(parameters), own_columns.tolist())
                covariances[:, indices[:, None], indices] = block
        return covariances

    def list_statistics(self, parameters: NamedArrays, context: FitContext) -> list[Statistic]:
        statistics = [
            each._replace(column=int(part.positions[each.column]))
            for part in self.parts
            for each in part.family.list_statistics(part.select(parameters), part.select_context(context))
        ]
        return sorted(statistics, key=lambda each: each.column)


def _check_block(block: Any) -> tuple[tuple[str | int, ...], Family]:
    if not isinstance(block, list | tuple) or len(block) != 2 or not isinstance(family := from_dict(block[1]), Family):
        raise InputError(f"each block must be a (columns, family) pair, not {block!r}")
    if isinstance(family, Product):
        raise InputError("a block cannot be a Product; list its blocks instead")
    if type(family).compute_moments is Family.compute_moments:
        raise InputError(f"{family.describe()} must implement compute_moments to be a block of a Product")
    keys = [*block[0]] if np.iterable(block[0]) and not isinstance(block[0], str) else [block[0]]
    if not keys:
        raise InputError(f"the block of {family!r} has no columns")
    return tuple(check_column_key("each of a block's columns", key) for key in keys), family
