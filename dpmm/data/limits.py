"""The documented limits on input tables."""

from collections.abc import Sequence

from .._errors import InputError

MAX_ROWS = 100_000_000
MAX_COLUMNS = {"full": 2_000, "diagonal": 100_000}  # by covariance structure
MAX_ABSOLUTE_VALUE = 1e60  # products of a few squares must stay within float64


def check_shape(name: str, shape: Sequence[int]) -> None:
    """Raise ValueError if a table of this shape exceeds the limits. Call it before copying or loading the table."""
    for axis, size, limit in zip(("rows", "columns"), shape, (MAX_ROWS, max(MAX_COLUMNS.values())), strict=False):
        if size > limit:
            raise InputError(f"the number of {axis} must be at most {limit:,}, but {name} has {size:,}")
