"""One tree over the leaves, which summarizes the merge trees of the draws."""

import numpy as np

from .._types import Floats, Integers
from .merging import MergeTree


class LeafGroups:
    """Groups of leaves while they are merged. In a draw, a group is represented by the component with most of its rows.

    Its significance in that draw is that of the merge that first joins its component to a larger group's.
    """

    def __init__(self, trees: list[MergeTree], tables: list[Floats], sizes: Integers) -> None:
        width, self._draws = max(map(len, tables)), np.arange(len(trees))[:, None]
        self._steps, self._significances = np.zeros((len(trees), width, width), np.intc), np.zeros((len(trees), width))
        self._counts = np.zeros((len(sizes), len(trees), width))
        for draw, (tree, table) in enumerate(zip(trees, tables, strict=True)):
            self._steps[draw, : len(table), : len(table)] = tree.compute_join_steps()
            self._significances[draw, 1 : len(table)], self._counts[:, draw, : len(table)] = tree.significances, table.T
        self._components = self._counts.argmax(axis=2).T
        self._sizes = sizes + np.linspace(0.5, 0, len(sizes)) ** 1.1 / len(sizes)  # no two sums are equal

    def get_groups(self) -> Integers:
        """Return every group but the largest."""
        return np.flatnonzero((self._sizes > 0) & (self._sizes < self._sizes.max()))

    def compute_significances(self, groups: Integers) -> Floats:
        """Return an array of shape (draws, groups)."""
        targets = np.flatnonzero(self._sizes)
        steps, is_larger = self._get_steps(groups, targets), self._sizes[targets] > self._sizes[groups, None]
        return self._significances[self._draws, steps.min(axis=2, where=is_larger, initial=len(self._steps[0]) - 1)]

    def find_neighbor(self, group: int) -> int:
        """Return the larger group that `group` joins soonest, on average."""
        targets = np.flatnonzero(self._sizes > self._sizes[group])
        return int(targets[self._get_steps(np.array([group]), targets).sum(axis=0).argmin()])

    def merge(self, first: int, second: int) -> None:
        self._sizes[second], self._sizes[first] = self._sizes[first] + self._sizes[second], 0
        self._counts[second] += self._counts[first]
        self._components[:, second] = self._counts[second].argmax(axis=1)

    def _get_steps(self, groups: Integers, targets: Integers) -> Integers:
        return self._steps[
            self._draws[..., None], self._components[:, groups, None], self._components[:, None, targets]
        ]


def build_consensus(trees: list[MergeTree], tables: list[Floats], sizes: Integers) -> MergeTree:
    """Repeatedly merge the group of least median significance. `tables` are the draws' `Leaves.tabulate`."""
    state, pairs, medians = LeafGroups(trees, tables, sizes), np.empty((len(sizes) - 1, 2), int), []
    for pair in pairs:
        samples = state.compute_significances(groups := state.get_groups())
        best = np.argmin((group_medians := np.median(samples, axis=0)) + 1e-3 * samples.mean(axis=0))
        pair[:] = groups[best], state.find_neighbor(groups[best])
        medians.append(group_medians[best])
        state.merge(*pair)
    return MergeTree(pairs, np.maximum.accumulate(medians), int(np.median([tree.isolated_count for tree in trees])))


def compute_support(
    consensus: MergeTree, threshold: float, trees: list[MergeTree], tables: list[Floats], sizes: Integers
) -> Floats:
    """Return, for each merge of `consensus`, the share of `trees` in which its smaller group reaches `threshold`."""
    state, support = LeafGroups(trees, tables, sizes), []
    for pair in consensus.pairs:
        support.append(np.mean(state.compute_significances(pair[:1]) >= threshold))
        state.merge(*pair)
    return np.array(support)
