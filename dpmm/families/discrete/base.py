"""What the discrete families share."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
lazy from scipy.special import gammaln, softmax

from ..._errors import InputError
from ..._matrices import broadcast_vector
from ..._types import Floats, Integers
from ...model.hyperpriors import MAX_SCALAR, Hyperprior, InverseGamma, encode_positive_prior
from ..compiled import CompiledFamily, check_positive_hyperparameter, get_initial_value
from ..schema import Schema

# Its upper tail is so heavy that a column in which the components do not differ gets nearly equal parameters in all.
DEFAULT_HYPERPRIOR = InverseGamma(0.5, 0.25)
LIMITS = 1e-8, MAX_SCALAR


@dataclass(frozen=True, eq=False, repr=False)
class DiscreteFamily(CompiledFamily):
    """Its columns form independent groups, and each hyperparameter has one value per group."""

    hyperparameter_names: ClassVar[tuple[str, ...]]

    def __post_init__(self) -> None:
        values = {name: getattr(self, name) for name in self.hyperparameter_names}
        self._set_fields(**{name: check_positive_hyperparameter(name, values[name], LIMITS, 1) for name in values})

    def get_hyperparameters(self) -> dict[str, Any]:
        return {name: value for name in self.hyperparameter_names if (value := getattr(self, name)) is not None}

    def get_trace_schema(self, d: int) -> Schema:
        return dict.fromkeys(self.list_learned(), (self._count_groups(d),))

    def get_column_types(self, d: int) -> list[str | None]:
        return ["count"] * d

    def check_resolved(self, d: int) -> None:
        if self.resolve_without_data(d) != (self, d):
            raise InputError(f"the prior is incomplete, or is not for {d} columns")

    def sample_hyperparameters(self, d: int, rng: np.random.Generator) -> dict[str, Any]:
        values, count = self.get_hyperparameters(), self._count_groups(d)
        return values | {
            name: np.array([values[name].sample(rng) for _ in range(count)]) for name in self.list_learned()
        }

    def _count_groups(self, d: int) -> int:
        return d

    def _broadcast(self, group_count: int) -> Self:
        values = self.get_hyperparameters().items()
        fixed = {name: value for name, value in values if not isinstance(value, Hyperprior)}
        return replace(self, **{name: broadcast_vector(name, value, group_count) for name, value in fixed.items()})

    def _encode_hyperparameter(
        self, name: str, weights: Any, initial_values: dict[str, Any], default: Any = 1.0
    ) -> tuple[Any, ...]:
        """Return the form that `DiscreteKernel` takes."""
        value = getattr(self, name)
        return name, get_initial_value(name, value, initial_values, default), encode_positive_prior(value), weights


def sample_dirichlet(concentrations: Floats, size: int, rng: np.random.Generator) -> Floats:
    """Return `size` draws along a new first axis. The last axis is over levels, where 0 marks padding."""
    shapes = np.broadcast_to(concentrations, (size, *concentrations.shape))
    log_variates = np.log(rng.gamma(shapes + 1)) - rng.standard_exponential(shapes.shape) / shapes.clip(1e-300)
    return softmax(np.where(shapes > 0, log_variates, -np.inf), axis=-1)


def compute_log_factorials(counts: Floats) -> Floats:
    """The counts have no NaN. Small ones are looked up, which is several times faster."""
    if (highest := counts.max(initial=0)) < counts.size:
        return gammaln(np.arange(highest + 1) + 1)[counts.astype(np.intp)]
    return gammaln(counts + 1)


def list_other_columns(d: int, columns: Any) -> Integers:
    return np.delete(np.arange(d), columns)
