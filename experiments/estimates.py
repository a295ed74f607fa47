"""Monte Carlo estimates with standard errors, and the formatting of numbers for tables."""

import math
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

NUMBER_PATTERN = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


class Estimate(NamedTuple):
    """A mean with its standard error, which is NaN for a single value."""

    mean: float
    error: float

    @classmethod
    def from_samples(cls, values: Sequence[float]) -> Estimate:
        error = np.std(values, ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.nan
        return cls(float(np.mean(values)) if len(values) else np.nan, float(error))

    @classmethod
    def from_json(cls, stored: Sequence[float | None]) -> Estimate:
        """Restore an estimate from its JSON list, in which NaN is null."""
        return cls(*(np.nan if value is None else value for value in stored))


def format_cell(cell: Any) -> str:
    """Format a table cell. An Estimate is rounded to its error's first significant digit, or second after a 1."""
    if isinstance(cell, Estimate):
        if not cell.error > 1e-9 * abs(cell.mean):
            return format_cell(cell.mean)
        decimals = -math.floor(math.log10(cell.error / 1.95))
        return " ± ".join(f"{round(value, decimals):.{max(decimals, 0)}f}" for value in cell)
    if cell is None or cell != cell:
        return "–"
    if isinstance(cell, float):
        return f"{cell:.0f}" if abs(cell) >= 1000 else f"{cell:.4g}" if abs(cell) >= 1 else f"{cell:.3g}"
    return str(cell)
