"""The joint distribution of a row's point masses.

A row's *pattern* says which point mass, if any, each cell is at. It is modeled as one categorical variable, with
probabilities per component. A mixture of single categorical variables is again one, so splitting a cluster by pattern
gains no likelihood, even when codes occur together in several columns.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from .._types import Floats, Integers
from .special_values import SpecialValue

MAX_LEVELS = 16
EM_ITERATIONS = 10  # few, so that the listed patterns leave enough probability for rejection sampling
UNKNOWN = -1  # the state of a missing cell. Any other cell's is 0, or the 1-based index of its mass in the column.


@dataclass(frozen=True, eq=False)
class Patterns:
    """The levels are the rows of `levels` and, if those are not all the possible patterns, one for the rest."""

    masses: tuple[SpecialValue, ...]
    levels: Integers  # (listed levels, columns that have a mass)
    concentrations: Floats  # of the Dirichlet prior, by level
    state_probabilities: Floats  # (those columns, states): within the last level, the columns are independent

    @classmethod
    def fit(cls, masses: Sequence[SpecialValue], rows: Floats) -> Self:
        """Choose the levels, and center the prior on their shares. It is worth one row per level."""
        states = _encode_states(masses, rows)
        state_counts = [len(values) + 1 for values in _group_values(masses).values()]
        known = states[(states != UNKNOWN).all(axis=1)]
        if is_exhaustive := math.prod(state_counts) <= MAX_LEVELS:
            levels = np.array([*itertools.product(*map(range, state_counts))])
        else:
            distinct, counts = np.unique(known, axis=0, return_counts=True)
            levels = distinct[np.argsort(-counts, kind="stable")[: MAX_LEVELS - 1]]
        is_level = np.array([(states == level).all(axis=1) for level in levels]).reshape(len(levels), len(states))
        counts = is_level.sum(axis=1) if is_exhaustive else np.r_[is_level.sum(axis=1), len(known) - is_level.sum()]
        probabilities = _fit_state_probabilities(states[~is_level.any(axis=0)], levels, state_counts)
        shares = (counts + 0.5) / np.sum(counts + 0.5)
        return cls(tuple(masses), levels, len(shares) * shares, probabilities)

    def compute_log_likelihoods(self, rows: Floats) -> tuple[Integers, Floats, Floats]:
        """Return the probability of each row's observed pattern given each level, in three factors.

        It is ``relative[codes] * exp(log_scales)[:, None]``, and the result is (codes, relative, log_scales).
        """
        states, inverse = np.unique(_encode_states(self.masses, rows), axis=0, return_inverse=True)
        likelihoods = np.zeros((len(states), len(self.concentrations)))
        for index, level in enumerate(self.levels):
            likelihoods[:, index] = ((states == level) | (states == UNKNOWN)).all(axis=1)
        log_scales = np.zeros(len(states))
        if len(self.levels) < len(self.concentrations):
            is_unlisted, listed = ~likelihoods.any(axis=1), np.exp(self._compute_log_independent(self.levels))
            log_others = self._compute_log_independent(states)
            likelihoods[:, -1] = np.where(is_unlisted, 1, np.exp(log_others) - likelihoods[:, :-1] @ listed).clip(0)
            likelihoods[:, -1] *= (is_unlisted | (states == UNKNOWN).any(axis=1)) / (1 - listed.sum())
            log_scales[is_unlisted] = log_others[is_unlisted]
        relative, codes = np.unique(likelihoods, axis=0, return_inverse=True)
        return codes[inverse], relative, log_scales[inverse]

    def insert_masses(self, rows: Floats, probabilities: Floats, rng: np.random.Generator) -> None:
        """Sample each row's pattern, given its `probabilities` of the levels, and write the masses into `rows`."""
        levels = _sample_categories(probabilities, rng)
        states = np.zeros((len(rows), len(self._values)), int)
        is_listed = levels < len(self.levels)
        states[is_listed], pending = self.levels[levels[is_listed]], np.flatnonzero(~is_listed)
        while len(pending):
            shape = len(pending), *self.state_probabilities.shape
            states[pending] = _sample_categories(np.broadcast_to(self.state_probabilities, shape), rng)
            pending = pending[(states[pending, None] == self.levels).all(axis=2).any(axis=1)]
        for (column, values), state in zip(self._values.items(), states.T, strict=True):
            rows[state > 0, column] = np.array(values)[state[state > 0] - 1]

    def compute_mass_probabilities(self, probabilities: Floats) -> Floats:
        """Convert probabilities of the levels, along the last axis, to those of each of `masses`."""
        rows = np.full((len(self.masses), max(self._values) + 1), np.nan)
        rows[range(len(rows)), [mass.column for mass in self.masses]] = [mass.value for mass in self.masses]
        codes, relative, log_scales = self.compute_log_likelihoods(rows)
        return np.tensordot(probabilities, relative[codes].T * np.exp(log_scales), 1)

    @cached_property
    def _values(self) -> dict[int, list[float]]:
        return _group_values(self.masses)

    def _compute_log_independent(self, states: Integers) -> Floats:
        probabilities = self.state_probabilities[range(states.shape[1]), states]
        return np.sum(np.log(np.where(states == UNKNOWN, 1, probabilities)), axis=1)


def _fit_state_probabilities(states: Integers, levels: Integers, state_counts: list[int]) -> Floats:
    """Fit independent columns, given that no pattern in `levels` occurs, by the EM algorithm for truncated data."""
    categories = np.arange(max(state_counts))
    counts = np.sum(states[..., None] == categories, axis=0) + 0.5 * (categories < np.c_[state_counts])
    probabilities, is_state = counts / counts.sum(axis=1, keepdims=True), levels[..., None] == categories
    for _ in range(EM_ITERATIONS if len(levels) < math.prod(state_counts) else 0):
        listed = probabilities[range(len(state_counts)), levels].prod(axis=1)
        completed = counts + len(states) / (1 - listed.sum()) * np.tensordot(listed, is_state, 1)
        probabilities = completed / completed.sum(axis=1, keepdims=True)
    return probabilities


def _group_values(masses: Sequence[SpecialValue]) -> dict[int, list[float]]:
    return {
        column: [mass.value for mass in group] for column, group in itertools.groupby(masses, lambda mass: mass.column)
    }


def _encode_states(masses: Sequence[SpecialValue], rows: Floats) -> Integers:
    """`masses` must be sorted by column."""
    states = []
    for column, group in itertools.groupby(masses, lambda mass: mass.column):
        states.append(np.where(np.isnan(rows[:, column]), UNKNOWN, 0))
        for state, mass in enumerate(group, 1):
            states[-1][mass.match(rows[:, column])] = state
    return np.column_stack(states)


def _sample_categories(probabilities: Floats, rng: np.random.Generator) -> Integers:
    cumulative = np.cumsum(probabilities, axis=-1)
    return np.sum(cumulative < cumulative[..., -1:] * rng.random((*cumulative.shape[:-1], 1)), axis=-1)
