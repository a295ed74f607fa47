"""The base of the conjugate families whose kernels also evaluate their stored densities."""

from dataclasses import dataclass
from queue import Empty, SimpleQueue
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np

from .._core.table import Table
from .._errors import InputError
from .._extensions import load_extension
from .._types import Floats
from .._validation import check_positive
from ..model.hyperpriors import Gamma, Hyperprior, InverseGamma
from ..model.samplers import Collapsed
from .base import Family
from .context import Components, FitContext
from .schema import join_fields

# Building a kernel costs more than most evaluations. The family is kept beside its id, so that the id is not reused.
_IDLE_KERNELS = WeakKeyDictionary[FitContext, dict[int, tuple[Family, SimpleQueue[Any]]]]()


@dataclass(frozen=True, eq=False, repr=False)
class CompiledFamily(Family):
    is_conjugate: ClassVar[bool] = True

    def compute_log_densities(self, components: Components, rows: Floats) -> Floats:
        return self._score_cells(components, self.encode_cells(rows, components.context))

    def _score_cells(self, components: Components, cells: Floats) -> Floats:
        context = components.context
        schema = (self.get_predictive_schema if components.is_predictive else self.get_parameter_schema)(context.d)
        values = join_fields(components.select_arrays(), schema, components.indices.shape)
        table = Table(np.ascontiguousarray(cells), load_extension("chain", context.instruction_set).LANE_COUNT)
        idle_kernels = _IDLE_KERNELS.setdefault(context, {}).setdefault(id(self), (self, SimpleQueue()))[1]
        try:
            kernel = idle_kernels.get_nowait()
        except Empty:
            kernel = self.build_kernel(context, Collapsed(), {})
        log_densities = kernel.score_stored(table, values, components.is_predictive)
        idle_kernels.put(kernel)
        return log_densities


def check_positive_hyperparameter(name: str, value: Any, limits: tuple[float, float], max_ndim: int = 0) -> Any:
    """Return None, a hyperprior of a positive scalar, or fixed values within `limits`."""
    if isinstance(value, Hyperprior):
        if not isinstance(value, Gamma | InverseGamma) or any(map(np.ndim, value.get_arguments().values())):
            raise InputError(f"the hyperprior of {name} must be a Gamma or InverseGamma of numbers, not {value!r}")
    elif value is not None:
        value = check_positive(name, value, max_ndim)
        if np.any((value < limits[0]) | (value > limits[1])):
            raise InputError(f"{name} must be from {limits[0]:g} to {limits[1]:g}, not {value!r}")
    return value


def get_initial_value(name: str, value: Any, initial_values: dict[str, Any], default: Any) -> Any:
    """Return the fixed `value` of a hyperparameter or, if that is a hyperprior, an initial value in its support."""
    if not isinstance(value, Gamma | InverseGamma):
        return value
    return initial_values.get(name, np.maximum(default, 1.01 * value.minimum))
