"""The well-supported components: those that recur in most draws. They are the leaves of the hierarchy."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .._types import Floats, Integers
from .labels import compute_contingency
from .merging import MAX_STRAY_SIZE

REFERENCE_CANDIDATES, MAX_REFERENCE_ROWS = 8, 50_000
MAX_ROUNDS, MAX_CHANGED_SHARE = 4, 0.001
WEIGHT_EXPONENT = 4
MAX_BATCH_VALUES = 2**22


@dataclass(frozen=True, eq=False)
class Leaves:
    """A row's weight is a power of the share of draws that agree on its leaf.

    Otherwise rows that could be anywhere, such as those with missing cells, would make two leaves look alike.
    """

    labels: Integers  # each fitted row's leaf, or -1
    weights: Floats

    @staticmethod
    def find(draw_labels: list[Integers]) -> Leaves:
        """Start from a central draw, and let the draws vote on each row's leaf until few rows change.

        Every component votes for the leaf that it is most like, so a leaf that most draws lack loses its rows.
        """
        leaves = Leaves(_select_reference(draw_labels), np.ones(len(draw_labels[0])))
        sizes = [np.bincount(labels) for labels in draw_labels]
        for _ in range(MAX_ROUNDS):
            previous, leaves = leaves, leaves._vote(draw_labels, sizes)
            if np.mean(leaves.labels != previous.labels) <= MAX_CHANGED_SHARE:
                break
        return leaves

    @cached_property
    def sizes(self) -> Integers:
        return np.bincount(self.labels + 1)[1:]

    def tabulate(self, labels: Integers) -> Floats:
        """Return the weight of the rows that each of a draw's components shares with each leaf."""
        width = len(self.sizes) + 1
        cells = labels.astype(np.intp) * width + 1 + self.labels
        return np.bincount(cells, self.weights, (int(labels.max()) + 1) * width).reshape(-1, width)[:, 1:]

    def select(self, is_kept: NDArray[np.bool]) -> Leaves:
        """Return some of the leaves. The rows of the others have none."""
        return Leaves(np.r_[np.where(is_kept, np.cumsum(is_kept) - 1, -1), -1][self.labels], self.weights)

    def find_central_rows(self, count: int) -> Integers:
        """Return up to `count` rows of each leaf, evenly spaced among its rows of the highest weights."""
        maxima = np.zeros(len(self.sizes) + 1)
        np.maximum.at(maxima, self.labels, self.weights)
        rows = np.flatnonzero((self.weights >= maxima[self.labels] / 2) & (self.labels >= 0))
        groups = np.split(rows[np.argsort(self.labels[rows], kind="stable")], np.cumsum(np.bincount(self.labels[rows])))
        return np.concatenate([each[:: -(-len(each) // count)] for each in groups[:-1]])

    def _vote(self, draw_labels: list[Integers], draw_sizes: Sequence[Integers]) -> Leaves:
        """A stray component abstains, as does one that has no rows of any leaf."""
        width = len(self.sizes) + 1
        votes = np.empty((len(draw_labels), len(self.labels)), np.min_scalar_type(width))
        for row, labels, sizes in zip(votes, draw_labels, draw_sizes, strict=True):
            similarities = compute_similarities(self.tabulate(labels))
            choices = (similarities.argmax(axis=1) + 1) * similarities.any(axis=1)
            row[:] = (choices * ((sizes > MAX_STRAY_SIZE) | (sizes == sizes.max()))).astype(row.dtype)[labels]
        winners, shares = votes[0].astype(int), np.ones(len(self.labels))
        uncertain = np.flatnonzero((votes != votes[0]).any(axis=0))
        for rows in np.array_split(uncertain, len(uncertain) * max(width, len(votes)) // MAX_BATCH_VALUES + 1):
            cells = votes[:, rows] + width * np.arange(len(rows))
            counts = np.bincount(cells.ravel(), minlength=width * len(rows)).reshape(-1, width)[:, 1:]
            winners[rows], shares[rows] = counts.argmax(axis=1) + 1, counts.max(axis=1) / len(votes)
        sizes = np.bincount(winners, minlength=width)[1:]
        is_kept = (sizes > MAX_STRAY_SIZE) | (np.arange(len(sizes)) == sizes.argmax())
        return Leaves(winners - 1, shares**WEIGHT_EXPONENT).select(is_kept)


def compute_similarities(table: Floats) -> Floats:
    """Return the squared cosine similarity of each component and leaf of a `table`, up to a factor per component."""
    return table**2 / table.sum(axis=0)


def _select_reference(labels: list[Integers]) -> Integers:
    """Return the one of a few draws with the least Binder loss against the others."""
    stride = -(-len(labels[0]) // MAX_REFERENCE_ROWS)
    indices = np.unique(np.linspace(0, len(labels) - 1, REFERENCE_CANDIDATES).astype(int))
    samples = [labels[index][::stride] for index in indices]
    joint = np.array([[np.sum(compute_contingency(a, b) ** 2.0) for a in samples] for b in samples])
    return labels[indices[np.argmin(joint.diagonal() - 2 * joint.mean(axis=1))]].astype(int)
