"""The fitted rows as a chain takes them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .._types import Floats, Integers
from ..families.context import Preprocessing
from .model_spec import ModelSpec
from .observations import Observations


@dataclass(frozen=True, eq=False)
class RecordedCells:
    observations: Observations
    values: Floats  # centered; NaN if missing or at a point mass, and the threshold if censored
    margins: Floats | None  # as `Imputation` takes them; None if no cell is latent
    scales: Floats

    @classmethod
    def from_model(cls, model: ModelSpec, row_order: Integers) -> Self:
        """Return the cells of the modeled columns."""
        preprocessing = model.preprocessing.select_rows(row_order)
        observations = model.encode_rows(model.select_modeled_columns()[row_order])
        values, margins = observations.values, preprocessing.margins
        if margins is None and (model.has_missing_cells or preprocessing.limits):
            margins = np.zeros((1, model.d, 2))
        if margins is not None and preprocessing.limits:
            margins = np.broadcast_to(margins, (model.n, model.d, 2)).copy()
            margins[values == -np.inf], margins[values == np.inf] = (np.inf, 0), (0, np.inf)
            values = replace_censored_cells(values, preprocessing)
        return cls(observations, values, margins, preprocessing.scales)

    def encode(self, model: ModelSpec) -> Self:
        """Return the cells of the kernel's table. If there are point masses, a last column has their pattern."""
        values, sources = model.family.encode_cells(self.values, model.context), model.family.get_cell_sources(model.d)
        if model.preprocessing.patterns:
            values, sources = np.column_stack([values, self.observations.pattern_codes]), np.r_[sources, -1]
        margins = None
        if model.has_latent_cells:
            margins = np.zeros((1, model.d, 2)) if self.margins is None else self.margins
            if not np.array_equal(sources, np.arange(model.d)):
                margins = np.where(sources[:, None] >= 0, margins[:, sources], 0)
            margins = np.ascontiguousarray(margins)
        return replace(self, values=np.ascontiguousarray(values), margins=margins, scales=self.scales[sources])

    def sample_initial_rows(self, rng: np.random.Generator) -> Floats:
        """Return rows with a value in every latent cell, or `values` itself if there is none."""
        if self.margins is None:
            return self.values
        rows = np.nan_to_num(self.values)
        below, above = np.moveaxis(np.where(np.isinf(self.margins), self.scales[:, None] / 2, self.margins), 2, 0)
        rows += (above - below) / 2 + (above + below) * rng.uniform(-0.5, 0.5, rows.shape)
        return rows


def replace_censored_cells(values: Floats, preprocessing: Preprocessing) -> Floats:
    """Return a copy of `Observations.values` with each censored cell at its threshold."""
    values = values.copy()
    for limit in preprocessing.limits:
        is_censored = values[:, limit.column] == limit.side * np.inf
        values[is_censored, limit.column] = limit.threshold - preprocessing.offsets[limit.column]
    return values
