"""The objects that the library passes to a family's methods."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from .._types import Floats, Integers, NamedArrays
from ..data.column_types import ColumnType
from ..data.patterns import Patterns
from ..data.relations import apply_relations
from ..data.special_values import Limit


@dataclass(frozen=True, eq=False)
class Preprocessing:
    """How a family treats the columns of a table. Kernels and densities get ``X[:, modeled_indices] - offsets``.

    Attributes
    ----------
    modeled_indices : ndarray of shape (d,)
        The columns that are modeled, in increasing order.
    offsets : ndarray of shape (d,)
        Subtracted from those columns.
    scales : ndarray of shape (d,)
        Their positive scales, which define distances when rows are sorted and chains are initialized.
    steps : ndarray of shape (d,)
        The median width of each one's rounding intervals, or 0 if most of its values are exact.
    left_out : dict of str to str
        The name of each other column, with the reason, in column order.
    margins : ndarray of shape (n, d, 2) or (1, d, 2), optional
        How far each cell's rounding interval reaches below and above it.
    limits : tuple of Limit
        The values at which columns are censored.
    patterns : Patterns, optional
        The point masses, and the prior of their probabilities.
    relations : ndarray of shape (r, p + 1), optional
        Rows c such that c · (x, 1) = 0 for every row x of the table.
    is_automatic : bool
        Whether the prior was adapted to the data, as opposed to given in full.
    types : dict of int to ColumnType
        Those of the modeled columns that are not continuous. The library sets them.
    """

    modeled_indices: Integers
    offsets: Floats
    scales: Floats
    steps: Floats
    left_out: dict[str, str] = field(default_factory=dict)
    margins: Floats | None = None
    limits: tuple[Limit, ...] = ()
    patterns: Patterns | None = None
    relations: Floats | None = None
    is_automatic: bool = False
    types: dict[int, ColumnType] = field(default_factory=dict)

    def select_columns(self, X: Floats) -> Floats:
        """Return the modeled columns, with the missing cells that `relations` determine. It may be `X` itself."""
        if self.relations is not None and np.isnan(X).any():
            is_missing, X = np.isnan(X), apply_relations(X, self.relations)
            for limit in self.limits:  # a rounded total can put a filled cell beyond one
                column = self.modeled_indices[limit.column]
                X[is_missing[:, column] & (limit.side * (X[:, column] - limit.value) > 0), column] = limit.value
        return X if len(self.modeled_indices) == X.shape[1] else X[:, self.modeled_indices]

    def select_rows(self, indices: Integers) -> Self:
        return self if self.margins is None or len(self.margins) == 1 else replace(self, margins=self.margins[indices])


@dataclass(frozen=True, eq=False)
class FitContext:
    """The settings of one fit that a family may need.

    Attributes
    ----------
    preprocessing : Preprocessing
        As `Family.preprocess` returned it.
    instruction_set : str
        That of the moves. A vectorized kernel must be built for the same one.
    thread_count : int
        The maximum number of threads for evaluating densities.
    row_count : int
        The number of fitted rows.
    templates : ndarray of shape (m, d)
        Up to 1,000 of them, in the data's units.
    """

    preprocessing: Preprocessing
    instruction_set: str
    thread_count: int
    row_count: int
    templates: Floats
    _blocks: dict[tuple[int, ...], FitContext] = field(default_factory=dict, init=False, repr=False)

    @property
    def d(self) -> int:
        """The number of modeled columns."""
        return len(self.preprocessing.modeled_indices)

    def sample_templates(self, count: int, rng: np.random.Generator) -> Floats:
        """Return random fitted rows. A missing cell gets a random value of its column, or 1 if there is none."""
        rows = self.templates[rng.integers(len(self.templates), size=count)]
        for column in np.flatnonzero(np.isnan(rows).any(axis=0)):
            values, is_missing = self.templates[~np.isnan(self.templates[:, column]), column], np.isnan(rows[:, column])
            rows[is_missing, column] = rng.choice(values, is_missing.sum()) if len(values) else 1
        return rows

    def select_columns(self, columns: tuple[int, ...]) -> FitContext:
        """Return the context of a family that models only these of the modeled columns."""
        if columns not in self._blocks:
            whole, positions = self.preprocessing, {column: position for position, column in enumerate(columns)}
            preprocessing = Preprocessing(
                np.arange(len(columns)),
                whole.offsets[[*columns]],
                whole.scales[[*columns]],
                whole.steps[[*columns]],
                limits=tuple(
                    replace(each, column=positions[each.column]) for each in whole.limits if each.column in positions
                ),
                types={positions[column]: each for column, each in whole.types.items() if column in positions},
            )
            self._blocks[columns] = replace(self, preprocessing=preprocessing, templates=self.templates[:, columns])
        return self._blocks[columns]


class Statistic(NamedTuple):
    """One entry of the table that describes the clusters.

    Attributes
    ----------
    column : int
        The modeled column that it describes.
    name : str
        Such as "mean", "rate" or "probability".
    values : ndarray of shape (k,)
        Its value in each cluster.
    level : float, optional
        The column's value, if it is the probability of one.
    """

    column: int
    name: str
    values: Floats
    level: float | None = None


@dataclass(frozen=True, eq=False)
class Components:
    """A selection of stored components: either their predictive densities, or their sampled parameters.

    Attributes
    ----------
    context : FitContext
    arrays : dict of str to ndarray
        The fields of the family's predictive or parameter schema, with a first axis over all stored components.
    indices : ndarray of shape (k,)
        The selected positions on that axis.
    is_predictive : bool
        Which of the two schemas `arrays` follows.
    level_probabilities : ndarray, optional
        If there are point masses, each stored component's probabilities of their patterns. The library applies them.
    """

    context: FitContext
    arrays: NamedArrays
    indices: Integers
    is_predictive: bool
    level_probabilities: Floats | None = None

    def select_arrays(self, subset: slice = slice(None)) -> NamedArrays:
        """Return a copy of each field for ``indices[subset]``."""
        return {name: values[self.indices[subset]] for name, values in self.arrays.items()}
