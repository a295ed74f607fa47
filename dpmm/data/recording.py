"""What the user declares about how the cells were recorded."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from .._errors import InputError
from .._matrices import broadcast_vector
from .._types import Floats, Integers
from .._validation import check_choice, check_numeric
from .column_keys import check_column_mapping
from .limits import MAX_ABSOLUTE_VALUE


@dataclass(frozen=True, eq=False)
class Recording:
    """The validated `resolution`, `bounds` and `point_masses` of `dpmm.sample`.

    Attributes
    ----------
    resolution : None, "auto" or ndarray of shape (1, p) or (n, p)
        The width of each cell's rounding interval.
    bounds : dict of int to (float, float)
        By column index. An open end is infinite.
    point_masses : dict of int to tuple of float
        By column index.
    """

    resolution: Any = None
    bounds: dict[int, tuple[float, float]] = field(default_factory=dict)
    point_masses: dict[int, tuple[float, ...]] = field(default_factory=dict)

    @classmethod
    def from_arguments(cls, X: Floats, names: tuple[str, ...], resolution: Any, bounds: Any, point_masses: Any) -> Self:
        recording = cls(
            _check_resolution(resolution, X.shape),
            check_column_mapping("bounds", bounds, names, _check_bounds),
            check_column_mapping("point_masses", point_masses, names, _check_masses),
        )
        for index, (lower, upper) in recording.bounds.items():
            cells = X[:, index]
            is_outside = ((cells < lower) | (cells > upper)) & ~np.isin(cells, recording.point_masses.get(index, ()))
            if is_outside.any():
                raise InputError(
                    f"column {names[index]!r} has {cells[is_outside][0]:g} at row {is_outside.argmax()}, outside its "
                    f"bounds ({lower:g}, {upper:g}); set censored values to the bound, or list a code in point_masses"
                )
            if shared := {lower, upper} & set(recording.point_masses.get(index, ())):
                raise InputError(f"{shared.pop():g} is both a bound and a point mass of column {names[index]!r}")
        return recording

    @property
    def is_exact(self) -> bool:
        """Whether nothing is declared but exact values."""
        is_rounded = isinstance(self.resolution, np.ndarray) and self.resolution.any()
        return not (is_rounded or self.bounds or self.point_masses)

    def select_columns(self, indices: Integers) -> Self:
        positions = {index: position for position, index in enumerate(indices.tolist())}
        return type(self)(
            self.resolution[:, indices] if isinstance(self.resolution, np.ndarray) else self.resolution,
            {positions[index]: each for index, each in self.bounds.items() if index in positions},
            {positions[index]: each for index, each in self.point_masses.items() if index in positions},
        )

    def select_rows(self, indices: Integers) -> Self:
        if isinstance(self.resolution, np.ndarray) and len(self.resolution) > 1:
            return replace(self, resolution=self.resolution[indices])
        return self


def _check_resolution(resolution: Any, shape: tuple[int, ...]) -> Any:
    if resolution is None or isinstance(resolution, str):
        return None if resolution is None else check_choice("resolution, if not numeric,", resolution, ["auto"])
    steps = check_numeric("resolution", resolution, 2)
    if np.ndim(steps) < 2:
        steps = broadcast_vector("resolution", steps, shape[1])[None]
    elif steps.shape != shape:
        raise InputError(f"resolution must have one step per column, or the shape {shape} of X, not {steps.shape}")
    if steps.min() < 0 or steps.max() > MAX_ABSOLUTE_VALUE:
        raise InputError(f"resolution must be from 0 to {MAX_ABSOLUTE_VALUE:g}, not {resolution!r}")
    return steps


def _check_bounds(name: str, pair: Any) -> tuple[float, float]:
    if np.shape(np.array(pair, object)) != (2,):
        raise InputError(f"{name} must be (lower, upper), with None for an open end, not {pair!r}")
    lower, upper = (
        end if value is None or value == end else check_numeric(name, value, 0)
        for value, end in zip(pair, (-np.inf, np.inf), strict=True)
    )
    if lower >= upper:
        raise InputError(f"{name} must have its lower bound below its upper bound, not {pair!r}")
    return lower, upper


def _check_masses(name: str, values: Any) -> tuple[float, ...]:
    is_empty = isinstance(values, list | tuple) and not values
    return () if is_empty else tuple(np.unique(check_numeric(name, values)).tolist())
