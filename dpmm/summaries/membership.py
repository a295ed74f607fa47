"""The attribution of each draw's components to clusters, and the membership probabilities that follow from it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._resources import check_memory, map_in_threads
from .._types import Floats, Integers
from ..inference.draws import WEIGHT, Draws, DrawSelection
from ..inference.model_spec import ModelSpec
from ..inference.observations import Observations
from .labels import compute_contingency
from .leaves import compute_similarities
from .merging import MAX_STRAY_SIZE

MAX_BATCH_VALUES, MIN_BATCH_ROWS = 2**17, 512  # the first, in rows × components, fits the cache


@dataclass(frozen=True, eq=False)
class Matching:
    """One draw's components, and the share of each that is attributed to each cluster."""

    record_indices: Integers
    shares: Floats  # (components, clusters)
    is_background: NDArray[np.bool]  # a stray, or a diffuse component under several clusters: it describes none of them
    alpha: float

    def get_sole_clusters(self) -> Integers:
        """Return each component's cluster, or -1 if it has several or is background."""
        is_sole = (self.shares.max(axis=1) == 1) & ~self.is_background
        return np.where(is_sole, self.shares.argmax(axis=1), -1).astype(np.intc)


def match_components(
    selection: DrawSelection, tables: list[Floats], leaf_clusters: Integers, is_background_leaf: NDArray[np.bool]
) -> list[Matching]:
    """Return the matching of each draw, given its `Leaves.tabulate`."""
    return [
        Matching(indices, *attribute_components(table, sizes, leaf_clusters, is_background_leaf), alpha)
        for table, indices, sizes, alpha in zip(
            tables, selection.record_indices, selection.sizes, selection.alphas, strict=True
        )
    ]


def attribute_components(
    leaf_table: Floats, sizes: Floats | Integers, leaf_clusters: Integers, is_background_leaf: NDArray[np.bool]
) -> tuple[Floats, NDArray[np.bool]]:
    """Attribute each component to the cluster whose leaves it is most like. Returns `Matching`'s shares and mask.

    A cluster that is left with none shares the component that has most of its rows.
    """
    indicators = np.eye(leaf_clusters.max() + 1)[leaf_clusters]
    similarities, table = compute_similarities(leaf_table), leaf_table @ indicators
    is_matched = np.argmax(similarities @ indicators, axis=1)[:, None] == np.arange(table.shape[1])
    is_matched[(sizes <= MAX_STRAY_SIZE) | (2 * similarities @ is_background_leaf >= similarities.sum(axis=1))] = 0
    is_matched |= (table == table.max(axis=0)) & ~is_matched.any(axis=0)
    is_background = is_matched.sum(axis=1) == 0
    counts = np.where(is_background[:, None], table + 1e-9, table * is_matched)
    return counts / counts.sum(axis=1, keepdims=True), is_background


def match_partition(selection: DrawSelection, partition: Integers) -> list[Matching]:
    """Return the matchings with any partition of the fitted rows."""
    tables, clusters = [compute_contingency(each, partition) * 1.0 for each in selection.labels], np.unique(partition)
    return match_components(selection, tables, clusters, clusters < 0)


def compute_membership(model: ModelSpec, draws: Draws, matchings: list[Matching], rows: Observations) -> Floats:
    """Return the mean over the draws of each row's probability of each cluster, with shape (rows, clusters)."""
    cluster_count, component_count = matchings[0].shares.shape[1], max(len(each.shares) for each in matchings)
    check_memory(f"Probabilities for {len(rows):,} rows", 16 * len(rows) * cluster_count, "Predict in batches.")
    if cluster_count == 1:
        return np.ones((len(rows), 1))
    total = np.zeros((cluster_count, len(rows)))
    batch_size = max(int(MAX_BATCH_VALUES / component_count / (1 + model.integration_cost / 10)), MIN_BATCH_ROWS)
    mixtures = [model.select_components(draws.records, each.record_indices, is_predictive=False) for each in matchings]

    def add_batch(start: int) -> None:
        batch = rows.select(np.arange(start, min(start + batch_size, len(rows))))
        for matching, components in zip(matchings, mixtures, strict=True):
            log_terms = batch.compute_log_densities(model.family, components)
            log_terms += np.log(draws.records[matching.record_indices, WEIGHT, None])
            total[:, start : start + batch_size] += _compute_draw_membership(matching, log_terms)

    map_in_threads(add_batch, range(0, len(rows), batch_size), model.thread_count)
    return np.ascontiguousarray((total / total.sum(axis=0)).T)


def _compute_draw_membership(matching: Matching, log_terms: Floats) -> Floats:
    """The background's probability is divided by the other components' odds, tempered as far as it exceeds them."""
    is_background = matching.is_background
    scores = log_terms[~is_background]
    highest = scores.max(axis=0)
    scores -= highest
    if is_background.any():
        scores /= 1 + np.logaddexp(0, log_terms[is_background].max(axis=0) - highest)
    odds = np.exp(scores, out=scores)
    return matching.shares[~is_background].T @ odds / odds.sum(axis=0)
