"""What `CallbackKernel` calls, for a family that is written in NumPy."""

from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.callbacks import CallbackKernel
from .._errors import InputError
from .._types import Floats, Integers, NamedArrays
from ..model.hyperpriors import Gamma, InverseGamma
from .metropolis import update_positive_value
from .schema import count_values, join_fields, split_fields

if TYPE_CHECKING:
    from .base import Family

LOG_ZERO = -1e300  # as in scalar.pxd
MISSING_CODE = 1e300  # a NaN in a kernel's table would be imputed


def encode_cells(rows: Floats) -> Floats:
    return np.column_stack([np.arange(len(rows)), np.nan_to_num(rows, nan=MISSING_CODE)])


def build_kernel(family: Family, d: int, initial_values: dict[str, Any]) -> CallbackKernel:
    hyperpriors = {name: family.get_hyperparameters()[name] for name in family.list_learned()}
    for name, value in hyperpriors.items():
        if not isinstance(value, Gamma | InverseGamma) or any(map(np.ndim, value.get_arguments().values())):
            raise InputError(f"the hyperprior of {name} must be a Gamma or InverseGamma of numbers, not {value!r}")
    rng, callbacks = np.random.default_rng(0), Callbacks(family, d)
    values = {
        name: float(initial_values.get(name) or np.median([hyperprior.sample(rng) for _ in range(9)]))
        for name, hyperprior in hyperpriors.items()
    }
    return CallbackKernel(callbacks, count_values(callbacks.schema), values)


class Callbacks:
    """Parameters are passed as flat rows, and `learned` has the values of the hyperparameters that have hyperpriors."""

    def __init__(self, family: Family, d: int) -> None:
        self._family, self._d, self.schema = family, d, family.get_parameter_schema(d)
        self._declared, self._learned_names = family.get_hyperparameters(), family.list_learned()

    def set_cells(self, cells: Floats) -> None:
        self._rows = np.where(cells[:, 1:] == MISSING_CODE, np.nan, cells[:, 1:])
        self._rows.flags.writeable = False

    def sample_prior(self, learned: Floats, seed: int) -> Floats:
        parameters = self._family.sample_parameters(self._get_values(learned), 1, self._d, np.random.default_rng(seed))
        return self._flatten(parameters, 1, "sample_parameters")[0]

    def update_parameters(
        self, flat: Floats, slots: Integers, row_slots: Integers, learned: Floats, seed: int
    ) -> Floats:
        indices = np.full(max(slots.max(), row_slots.max()) + 2, -1)
        indices[slots] = np.arange(len(slots))
        rows, labels = self._rows, indices[row_slots]
        if labels.min() < 0:
            rows, labels = rows[labels >= 0], labels[labels >= 0]
        parameters = self._family.update_parameters(
            split_fields(flat, self.schema), rows, labels, self._get_values(learned), np.random.default_rng(seed)
        )
        return self._flatten(parameters, len(flat), "update_parameters")

    def update_hyperparameters(self, flat: Floats, learned: Floats, seed: int) -> list[float]:
        values, parameters, rng = (
            self._get_values(learned),
            split_fields(flat, self.schema),
            np.random.default_rng(seed),
        )
        for name in self._learned_names:

            def compute_log_likelihood(value: float, name: str = name) -> float:
                return float(np.sum(self._family.compute_log_prior(parameters, values | {name: value})))

            values[name] = update_positive_value(values[name], self._declared[name], compute_log_likelihood, rng)
        return [values[name] for name in self._learned_names]

    def score_rows(self, flat: Floats, selection: slice | Integers) -> Floats:
        """Return log densities of shape (components, rows)."""
        rows = self._rows[selection]
        scores = np.asarray(self._family.compute_log_likelihood(split_fields(flat, self.schema), rows), float)
        method = f"{type(self._family).__name__}.compute_log_likelihood"
        if scores.shape != (len(rows), len(flat)):
            raise InputError(
                f"{method} returned shape {scores.shape}; expected (rows, components), {len(rows), len(flat)}"
            )
        if not np.all(is_valid := scores < np.inf):
            row, component = np.unravel_index(is_valid.argmin(), scores.shape)
            raise InputError(
                f"{method} returned {scores[row, component]} for the row {rows[row].tolist()} and the parameters "
                f"{flat[component].tolist()}; it must integrate NaN cells out, and return -inf outside the support"
            )
        return np.maximum(scores.T, LOG_ZERO, order="C")

    def _get_values(self, learned: Floats) -> dict[str, Any]:
        return self._declared | dict(zip(self._learned_names, learned.tolist(), strict=True))

    def _flatten(self, parameters: NamedArrays, count: int, method: str) -> Floats:
        try:
            flat = join_fields({name: np.asarray(parameters[name]) for name in self.schema}, self.schema, (count,))
        except (InputError, KeyError) as error:
            raise InputError(f"{type(self._family).__name__}.{method} returned an invalid parameter: {error}") from None
        if not np.isfinite(flat).all():
            raise InputError(f"{type(self._family).__name__}.{method} returned parameters that are not finite")
        return flat
