"""The table that describes every column in every cluster."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import narwhals as nw

from .._types import Floats, NamedArrays
from .._validation import check_choice
from ..data.column_types import ColumnType
from ..inference.model_spec import ModelSpec

CLUSTERS_PER_BLOCK, CELL_WIDTH, MAX_NAME_WIDTH = 8, 11, 32
SPREADS = ("sd", "scale", "residual sd")  # whose posterior may have no mean


@dataclass(frozen=True, eq=False)
class Table:
    """Posterior summaries of S statistics, such as means, rates and level probabilities, in K clusters.

    Attributes
    ----------
    columns, statistics : tuple of str, of length S
        Each one's column and name.
    levels : tuple of (str or None), of length S
        The level, if it is the probability of one.
    estimates, lower, upper : ndarray of shape (K, S)
    """

    columns: tuple[str, ...]
    statistics: tuple[str, ...]
    levels: tuple[str | None, ...]
    estimates: Floats
    lower: Floats
    upper: Floats

    def to_frame(self, relevance: dict[str, float], backend: str) -> Any:
        count = len(self.estimates)
        columns: dict[str, Any] = {
            "cluster": np.repeat(np.arange(count), len(self.columns)),
            "column": [*self.columns] * count,
            "statistic": [*self.statistics] * count,
            "level": [*self.levels] * count,
            "estimate": self.estimates.ravel(),
            "lower": self.lower.ravel(),
            "upper": self.upper.ravel(),
            "relevance": [relevance[name] for name in self.columns] * count,
        }
        library: Any = check_choice("backend", backend, ["pandas", "polars", "pyarrow"])
        return nw.from_dict(columns, backend=library).to_native()

    def format(self, relevance: dict[str, float]) -> str:
        """Return the estimates as text, with one line per statistic, in blocks of a few clusters."""
        names = [
            name if level is None else f"P({level})" for name, level in zip(self.statistics, self.levels, strict=True)
        ]
        is_first = [index == 0 or name != self.columns[index - 1] for index, name in enumerate(self.columns)]
        firsts = [name * flag for name, flag in zip(self.columns, is_first, strict=True)]
        scores = [f"{relevance[name]:.2f}" * flag for name, flag in zip(self.columns, is_first, strict=True)]
        headings = [_align(["column", *firsts]), _align(["relevance", *scores]), _align(["statistic", *names])]
        blocks = []
        for start in range(0, len(self.estimates), CLUSTERS_PER_BLOCK):
            cells = [
                [f"cluster {start + index}", *map(_format_value, self.statistics, values, strict=True)]
                for index, values in enumerate(self.estimates[start : start + CLUSTERS_PER_BLOCK])
            ]
            aligned = [[cell.rjust(CELL_WIDTH) for cell in each] for each in cells]
            blocks.append("\n".join(map(" ".join, zip(*headings, *aligned, strict=True))))
        return "\n\n".join(blocks)


def build_table(model: ModelSpec, parameters: NamedArrays, tail: float) -> Table:
    """`parameters` have leading axes of draws and clusters. `tail` is the probability beyond each bound."""
    shape = next(iter(parameters.values())).shape[:2]
    flat = {name: values.reshape(-1, *values.shape[2:]) for name, values in parameters.items()}
    statistics = model.family.list_statistics(flat, model.context)
    draws = np.stack([each.values.reshape(shape) for each in statistics], axis=2)
    lower, medians, upper = np.quantile(draws, [tail, 0.5, 1 - tail], axis=0)
    types = [model.preprocessing.types.get(each.column, ColumnType("categorical")) for each in statistics]
    return Table(
        tuple(model.columns[each.column] for each in statistics),
        tuple(each.name for each in statistics),
        tuple(
            None if each.level is None else str(own.get_label(each.level))
            for each, own in zip(statistics, types, strict=True)
        ),
        np.where([each.name in SPREADS for each in statistics], medians, draws.mean(axis=0)),
        lower,
        upper,
    )


def _format_value(statistic: str, value: float) -> str:
    return f"{value:.3f}" if statistic == "probability" else f"{value:.5g}"


def _align(texts: list[str]) -> list[str]:
    texts = [" ".join(text.split()) for text in texts]
    width = min(max(map(len, texts)), MAX_NAME_WIDTH)
    return [(text if len(text) <= width else text[: width - 1] + "…").ljust(width + 1) for text in texts]
