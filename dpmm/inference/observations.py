"""Rows as densities take them, and their density under a mixture of stored components."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._types import Floats, Integers
from ..families.base import Family
from ..families.context import Components, Preprocessing


@dataclass(frozen=True, eq=False)
class Observations:
    values: Floats  # (m, d), centered; NaN if missing or at a point mass, and infinite if censored
    log_constants: Floats  # (m,): the terms of the log density that no component affects
    pattern_codes: Integers  # (m,): indices into the next
    level_likelihoods: Floats  # (codes, levels): of a row's pattern of point masses, given each level

    @classmethod
    def encode(cls, rows: Floats, preprocessing: Preprocessing, row_count: int) -> Self:
        """Encode rows of the modeled columns, for a fit to `row_count` rows.

        In a rounded column, the probability of a special value is spread over its interval, so that it is a density
        like that of any other value. No fitted cell was beyond a detected limit, so such a cell has the latent density
        times 1 / (row_count + 1).
        """
        values, log_constants = np.subtract(rows, preprocessing.offsets, order="C"), np.zeros(len(rows))
        codes, likelihoods, is_special = np.zeros(len(rows), int), np.ones((1, 1)), np.zeros(rows.shape, bool)
        if patterns := preprocessing.patterns:
            codes, likelihoods, log_constants = patterns.compute_log_likelihoods(rows)
        for each, code in [
            *((mass, np.nan) for mass in (patterns.masses if patterns else ())),
            *((limit, limit.side * np.inf) for limit in preprocessing.limits),
        ]:
            is_match = each.match(rows[:, each.column])
            values[is_match, each.column], is_special[is_match, each.column] = code, True
            log_constants[is_match] -= np.log(each.width or 1)
        for limit in preprocessing.limits:
            is_beyond = (limit.side * (rows[:, limit.column] - limit.threshold) > 0) & ~is_special[:, limit.column]
            log_constants[is_beyond] -= np.inf if limit.is_declared else np.log1p(row_count)
        return cls(values, log_constants, codes, likelihoods)

    def __len__(self) -> int:
        return len(self.values)

    def select(self, indices: Integers) -> Observations:
        return Observations(
            self.values[indices], self.log_constants[indices], self.pattern_codes[indices], self.level_likelihoods
        )

    def compute_log_mixture(self, family: Family, components: Components, weights: Floats) -> Floats:
        """Return each row's log of the weighted sum of the components' densities, without `log_constants`."""
        if components.level_probabilities is None:
            return family.compute_log_mixture(components, self.values, weights)
        result, probabilities = np.empty(len(self)), components.level_probabilities[components.indices]
        for code in np.unique(self.pattern_codes):
            rows, likelihoods = np.flatnonzero(self.pattern_codes == code), probabilities @ self.level_likelihoods[code]
            result[rows] = family.compute_log_mixture(components, self.values[rows], weights * likelihoods)
        return result

    def compute_log_densities(self, family: Family, components: Components) -> Floats:
        """Return each row's log density under each component, without `log_constants`, as (components, rows)."""
        result = family.compute_log_densities(components, self.values)
        if components.level_probabilities is not None:
            likelihoods = components.level_probabilities[components.indices] @ self.level_likelihoods.T
            result += np.log(likelihoods.clip(1e-300))[:, self.pattern_codes]
        return result
