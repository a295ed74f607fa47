"""From draws of components to clusters: the leaves, their merge tree, and its cuts."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError
from .._types import Floats, Integers
from .._validation import check_integer
from ..families.geometry import Geometry
from ..inference.draws import Draws, DrawSelection
from ..inference.model_spec import ModelSpec
from .consensus import build_consensus
from .labels import rank_by_size
from .latent_classes import count_classes
from .leaves import Leaves, compute_similarities
from .membership import Matching, compute_membership, match_components
from .merging import MAX_STRAY_SIZE, ROOT_SIGNIFICANCE, MergeTree
from .tails import has_outer_tails

# The draws that are used, and those whose trees form the consensus: fewer if they have many labels or components.
MIN_DRAWS, MAX_DRAWS, MAX_LABELS, MAX_COMPONENTS = 16, 128, 2_000_000, 2400
MAX_INTEGRATION_COST = 5e7  # of missing and censored cells, over all rows, components and draws
MIN_TREES, MAX_TREES, MAX_TREE_COMPONENTS = 12, 32, 600
MAX_CANDIDATE_DRAWS, CENTRAL_ROWS = 2000, 16
MIN_TAILED_SIGNIFICANCE = 0.7
# A component covers another that is within three standard deviations, and whose peak is so much higher.
COVER_SEPARATION, COVER_CONTRAST = 9 / 8, 1


@dataclass(frozen=True, eq=False)
class Cut:
    """A partition into clusters, which are numbered from the largest."""

    labels: Integers  # of the fitted rows
    leaf_clusters: Integers
    is_background: NDArray[np.bool]  # of each leaf
    matchings: list[Matching]


class Clustering:
    """The clusters that the draws, or a `selection` of them, support. Every result is computed once."""

    def __init__(self, model: ModelSpec, draws: Draws, selection: DrawSelection | None = None) -> None:
        self.model, self.draws, self._is_conditional = model, draws, selection is not None
        if selection:
            self.selection = selection
        self._cuts: dict[int, Cut] = {}
        self._conditionals: dict[int, Clustering] = {}
        self._trees: dict[int, MergeTree] = {}
        self._geometries: dict[int, Geometry] = {}

    @cached_property
    def selection(self) -> DrawSelection:
        n, component_count = self.model.n, self.draws.trace["n_clusters"].mean()
        integration_cost = max(n * component_count * self.model.integration_cost, 1)
        budget = min(MAX_LABELS / n, MAX_COMPONENTS / component_count, MAX_INTEGRATION_COST / integration_cost)
        return self.draws.select(int(np.clip(budget, MIN_DRAWS, MAX_DRAWS)))

    @cached_property
    def leaves(self) -> Leaves:
        """Those of the vote that are the most probable leaf of one of their central rows."""
        leaves = Leaves.find(self.selection.labels)
        while len(indices := np.arange(len(leaves.sizes))) > 1:
            tables, rows = [*map(leaves.tabulate, self.selection.labels)], leaves.find_central_rows(CENTRAL_ROWS)
            matchings = match_components(self.selection, tables, indices, indices < 0)
            # One row confirms most leaves, which saves time if cells must be integrated out.
            is_first = np.diff(leaves.labels[rows], prepend=-1) > 0
            winners = self._predict_rows(matchings, rows[is_first])
            if not np.isin(indices, winners).all():
                is_unconfirmed = ~is_first & ~np.isin(leaves.labels[rows], winners)
                winners = np.r_[winners, self._predict_rows(matchings, rows[is_unconfirmed])]
            if (is_kept := np.isin(indices, winners)).all():
                break
            leaves = leaves.select(is_kept)
        return leaves

    @cached_property
    def tables(self) -> list[Floats]:
        """`Leaves.tabulate` of each selected draw."""
        return [*map(self.leaves.tabulate, self.selection.labels)]

    @cached_property
    def consensus(self) -> MergeTree:
        if len(self.leaves.sizes) == 1:
            return MergeTree(np.empty((0, 2), int), np.empty(0), 0)
        trees = self.build_consensus_trees()
        return build_consensus([*trees.values()], [self.tables[draw] for draw in trees], self.leaves.sizes)

    @cached_property
    def threshold(self) -> float:
        """The significance from which a split separates clusters."""
        threshold, significances = self._choose_valley_threshold(), np.r_[self.consensus.significances[::-1], 0]
        valley_count = self.consensus.count_groups(threshold)
        count = count_classes(self.model, self.consensus, self.leaves.labels, valley_count)
        return threshold if count == valley_count else float(significances[count - 2 : count].mean())

    def _choose_valley_threshold(self) -> float:
        """It is lower if the leaves have outer tails."""
        significances = self.consensus.significances
        if len(significances) and significances[0] >= MIN_TAILED_SIGNIFICANCE and significances[-1] < ROOT_SIGNIFICANCE:
            rows = self.model.encode_rows(self.model.select_modeled_columns()).values / self.model.preprocessing.scales
            if has_outer_tails(rows, np.r_[self.consensus.cut(2), -1][self.leaves.labels]):
                return MIN_TAILED_SIGNIFICANCE
        return self.consensus.choose_threshold()

    @property
    def cluster_count(self) -> int:
        return self.consensus.count_groups(self.threshold)

    def cut(self, cluster_count: int) -> Cut:
        """`cluster_count` must not exceed the number of leaves."""
        if cluster_count not in self._cuts:
            self._cuts[cluster_count] = self._compute_cut(cluster_count)
        return self._cuts[cluster_count]

    def group_leaves(self, cluster_count: int) -> tuple[Integers, NDArray[np.bool]]:
        """Return each leaf's cluster, and whether it is background."""
        leaf_count = len(self.leaves.sizes)
        if 1 < cluster_count < leaf_count:
            return (leaf_clusters := self.consensus.cut(cluster_count)), self._find_background(leaf_clusters)
        return np.arange(leaf_count) % cluster_count, np.zeros(leaf_count, bool)

    def require_leaves(self, leaf_count: int) -> Clustering:
        """Return this clustering or, if it has too few leaves, that of the draws that come closest to having them."""
        if leaf_count <= len(self.leaves.sizes):
            return self
        if leaf_count not in self._conditionals:
            self._conditionals[leaf_count] = self._condition_on_count(leaf_count)
        return self._conditionals[leaf_count]

    def build_all_trees(self) -> list[MergeTree]:
        """Return the tree of each selected draw."""
        return [self._build_tree(draw) for draw in range(len(self.selection.labels))]

    def build_consensus_trees(self) -> dict[int, MergeTree]:
        """Return the trees behind the consensus, by index in the selection."""
        return {draw: self._build_tree(draw) for draw in self._consensus_draws}

    def iterate_chain_trees(self, chain: int, max_count: int) -> Iterator[MergeTree]:
        """Yield the trees of up to `max_count` evenly spaced draws of one chain."""
        chain_count = self.draws.shape[0]
        selection = self.draws.select(max_count * chain_count)
        draws = np.split(np.arange(len(selection.labels)), chain_count)[chain]
        yield from map(Clustering(self.model, self.draws, selection)._build_tree, draws.tolist())

    def compute_draw_partitions(self, cluster_count: int | None) -> list[Integers]:
        """Return each selected draw's clusters: those at the threshold, or at most `cluster_count`."""
        return [
            tree.cut(cluster_count or tree.count_groups(self.threshold)).astype(labels.dtype)[labels]
            for tree, labels in zip(self.build_all_trees(), self.selection.labels, strict=True)
        ]

    def match_draws(self, cut: Cut, max_count: int) -> list[Matching]:
        """Return the matchings of up to `max_count` draws, for summaries that need more than the selection."""
        if self._is_conditional:
            return cut.matchings
        selection = self.draws.select(max_count)
        tables = [*map(self.leaves.tabulate, selection.labels)]
        return match_components(selection, tables, cut.leaf_clusters, cut.is_background)

    @cached_property
    def _consensus_draws(self) -> list[int]:
        """Their indices in the selection."""
        counts = [*map(len, self.selection.record_indices)]
        count = int(np.clip(MAX_TREE_COMPONENTS // np.mean(counts), MIN_TREES, MAX_TREES))
        return np.unique((np.arange(count) + 0.5) * len(counts) // count).astype(int).tolist()

    def _get_geometry(self, draw: int) -> Geometry:
        if draw not in self._geometries:
            self._geometries[draw] = self._compute_geometry(draw)
        return self._geometries[draw]

    def _compute_geometry(self, draw: int) -> Geometry:
        indices, records = self.selection.record_indices[draw], self.draws.records
        if len(indices) == 1:
            return Geometry.from_distances(np.zeros((1, 1)))
        sampled, predictive = (self.model.select_components(records, indices, is_predictive=b) for b in (False, True))
        return self.model.family.compute_geometry(sampled, predictive, self.selection.sizes[draw])

    def _build_tree(self, draw: int) -> MergeTree:
        if draw not in self._trees:
            geometry = self._get_geometry(draw)
            self._trees[draw] = MergeTree.build(geometry, self.selection.sizes[draw], self.model.d)
        return self._trees[draw]

    def _condition_on_count(self, leaf_count: int) -> Clustering:
        """Select the draws whose `leaf_count`-th largest component is largest, and fewer until they agree on it."""
        candidates = self.draws.select(MAX_CANDIDATE_DRAWS)
        sizes = np.array([np.sort(each)[-leaf_count] if len(each) >= leaf_count else 0 for each in candidates.sizes])
        draws = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes > MAX_STRAY_SIZE), MIN_DRAWS)]
        for subset in [draws, draws[:4], *draws[:, None]] if len(draws) else []:
            clustering = Clustering(self.model, self.draws, candidates.select(subset))
            if len(clustering.leaves.sizes) >= leaf_count:
                return clustering
        raise InputError(
            f"n_clusters={leaf_count} is more than the posterior supports: the hierarchy has {len(self.leaves.sizes)} "
            f"component(s), and no draw was found with {leaf_count} distinct ones of over {MAX_STRAY_SIZE} rows"
        )

    def _compute_cut(self, cluster_count: int) -> Cut:
        leaves, (leaf_clusters, is_background) = self.leaves, self.group_leaves(cluster_count)
        matchings = match_components(self.selection, self.tables, leaf_clusters, is_background)
        labels = self._assign_rows(matchings) if cluster_count > 1 else np.zeros(self.model.n, int)
        # A cluster that is no row's most probable one keeps the rows of its leaves.
        while len(absent := np.flatnonzero(np.bincount(labels, minlength=cluster_count) == 0)):
            initial = np.r_[leaf_clusters, -1][leaves.labels]
            labels = np.where(np.isin(initial, absent), initial, labels)
        ranks = rank_by_size(labels, self.model.frequencies)
        matchings = [replace(each, shares=each.shares[:, np.argsort(ranks)]) for each in matchings]
        return Cut(ranks[labels], ranks[leaf_clusters], is_background, matchings)

    def _find_background(self, leaf_clusters: Integers) -> NDArray[np.bool]:
        """Find the leaves that, in most draws, are diffuse within their cluster and cover a component of another."""
        votes, indicators = np.zeros(len(leaf_clusters)), np.eye(leaf_clusters.max() + 1)[leaf_clusters]
        for draw in self._consensus_draws:
            geometry = self._get_geometry(draw)
            clusters = np.argmax(compute_similarities(table := self.tables[draw]) @ indicators, axis=1)
            is_other_cluster = clusters != clusters[:, None]
            is_denser = geometry.peaks > geometry.peaks[:, None] + COVER_CONTRAST
            is_covered = is_denser & (geometry.separations < COVER_SEPARATION)
            votes += (
                np.any(is_covered & is_other_cluster, axis=1) & np.any(is_denser & ~is_other_cluster, axis=1)
            ) @ table
        return 2 * votes > len(self._consensus_draws) * self.tables[0].sum(axis=0)

    def _assign_rows(self, matchings: list[Matching]) -> Integers:
        """Return each fitted row's most probable cluster. A row that has one cluster in every draw needs no density."""
        labels = matchings[0].get_sole_clusters()[self.selection.labels[0]]
        is_uncertain = (labels < 0) | (len(matchings) < MIN_DRAWS)
        for matching, components in zip(matchings, self.selection.labels, strict=True):
            is_uncertain |= matching.get_sole_clusters()[components] != labels
        labels[is_uncertain] = self._predict_rows(matchings, np.flatnonzero(is_uncertain))
        return labels

    def _predict_rows(self, matchings: list[Matching], indices: Integers) -> Integers:
        rows = self.model.encode_rows(self.model.preprocessing.select_columns(self.model.X[indices]))
        return compute_membership(self.model, self.draws, matchings, rows).argmax(axis=1)


def check_cut(n_clusters: int | None = None, merge: bool | None = None) -> tuple[int | None, bool]:
    """Return the requested number of clusters, if any, and whether components are merged."""
    if not isinstance(merge, bool | np.bool | None):
        raise InputError(f"merge must be True or False, not {merge!r}")
    if n_clusters is None:
        return None, merge is None or bool(merge)
    if merge is not None and not merge:
        raise InputError(f"n_clusters={n_clusters!r} merges components, so it cannot be combined with merge=False")
    return check_integer("n_clusters", n_clusters), True
