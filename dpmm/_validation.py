"""Validation of users' arguments. Each function returns the value in a standard form, or raises `InputError`."""

from collections.abc import Collection
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError
from ._types import Integers

MAX_MAGNITUDE = 1e150  # the square must be finite
MAX_INT32 = 2**31 - 1


def check_integer(name: str, value: Any, minimum: int = 1, maximum: float = MAX_INT32) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise InputError(f"{name} must be an integer, not {value!r}")
    if not minimum <= int(value) <= maximum:
        bound = f"at least {minimum}" if value < minimum else f"at most {maximum:,}"
        raise InputError(f"{name} must be {bound}, not {value}")
    return int(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def check_numeric(name: str, value: Any, max_ndim: int = 1) -> Any:
    """Return a finite float, or a read-only array of them."""
    try:
        array = np.array(value)
    except ValueError:
        raise InputError(f"{name} has rows of different lengths") from None
    if array.dtype.kind not in "iuf":
        raise InputError(f"{name} must be {'numeric' if max_ndim else 'a number'}, not {value!r}")
    if array.ndim > max_ndim or not array.size:
        shapes = ["one number", "a number or a vector", "a number, a vector or a matrix"]
        raise InputError(f"{name} must be {shapes[max_ndim]}, but it has shape {array.shape}")
    if not np.all(np.abs(array) < MAX_MAGNITUDE):
        raise InputError(f"{name} must be finite and below {MAX_MAGNITUDE:g} in magnitude, not {value!r}")
    array = array.astype(np.float64)
    array.flags.writeable = False
    return array if array.ndim else float(array)


def check_positive(name: str, value: Any, max_ndim: int = 0) -> Any:
    checked = check_numeric(name, value, max_ndim)
    if np.any(checked < 1 / MAX_MAGNITUDE):
        bound = f" and above {1 / MAX_MAGNITUDE:g}" if np.all(checked > 0) else ""
        raise InputError(f"{name} must be positive{bound}, not {value!r}")
    return checked


def check_fraction(name: str, value: Any) -> float:
    if not 0 < check_numeric(name, value, 0) < 1:
        raise InputError(f"{name} must be between 0 and 1, not {value!r}")
    return float(value)


def convert_labels(labels: Any) -> NDArray[Any]:
    """Convert labels to an array. Strings get a variable-width dtype, so that one long label does not pad the rest."""
    if isinstance(labels, list | tuple) and any(isinstance(label, str) for label in np.array(labels, object).flat):
        return np.array(labels, np.dtypes.StringDType())
    return np.asarray(labels)


def encode_labels(name: str, labels: Any) -> Integers:
    """Return labels of any type as 0..K−1."""
    array = convert_labels(labels)
    if array.ndim != 1 or not array.size:
        raise InputError(f"{name} must hold one label per row, but it has shape {array.shape}")
    if np.any(array != array):
        raise InputError(f"{name} has a missing label at row {np.argmax(array != array)}")
    return np.unique(array, return_inverse=True)[1]
