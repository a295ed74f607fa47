"""The partition that minimizes a posterior expected loss."""

import numpy as np

from .._core.losses import PartitionSearch
from .._types import Floats, Integers
from .._validation import check_choice
from ..inference.draws import Draws
from .labels import relabel_by_first_row, relabel_by_size

LOSSES = ("vi", "binder")
MAX_SEARCH_LABELS = 2_000_000  # draws × rows
MAX_SEARCH_CELLS = 20_000_000  # draws × components²
MIN_SEARCH_DRAWS, MAX_SEARCH_DRAWS = 32, 1000


def count_search_draws(draws: Draws) -> int:
    """Return the number of draws over which to average a loss, within the budgets."""
    budget = min(MAX_SEARCH_LABELS / draws.labels.shape[2], MAX_SEARCH_CELLS / draws.trace["n_clusters"].max() ** 2)
    return int(np.clip(budget, MIN_SEARCH_DRAWS, MAX_SEARCH_DRAWS))


def tabulate_loss_function(loss: str, n: int) -> Floats:
    """Return f(0), .., f(n + 1), for the function f that defines the loss in losses.pyx."""
    sizes = np.arange(n + 2.0)
    return sizes * np.log(sizes.clip(1)) if check_choice("loss", loss, LOSSES) == "vi" else sizes**2 / 2


def minimize_loss(labels: Integers, loss: str, start_count: int = 3) -> Integers:
    """Search locally, from several draws and from one cluster, by moving rows, merging clusters and splitting them."""
    n, rng = labels.shape[1], np.random.default_rng(0)
    labels = np.array([relabel_by_first_row(each) for each in labels])
    cells, f, max_clusters = _index_cells(labels), tabulate_loss_function(loss, n), int(min(n, 2 * labels.max() + 32))

    starts = [labels[k] for k in np.linspace(0, len(labels) - 1, 2 * start_count - 1).astype(int)]
    searches = [PartitionSearch(cells, f, start, max_clusters) for start in starts]
    searches = sorted(searches, key=PartitionSearch.compute_loss)[:start_count]
    for search in searches:
        _descend(search, n)
    one_cluster = PartitionSearch(cells, f, np.zeros(n, np.intc), max_clusters)
    best = min([*searches, one_cluster], key=PartitionSearch.compute_loss)
    while True:
        current = best.labels
        members = [np.flatnonzero(current == k).astype(np.intc) for k in np.flatnonzero(np.bincount(current) > 1)]
        if not sum(best.reallocate_rows(rng.permutation(rows)) for rows in members):
            return relabel_by_size(best.labels)
        _descend(best, n)


def _index_cells(labels: Integers) -> Integers:
    """Return each row's component in each draw, numbered consecutively across the draws, with shape (n, draws)."""
    counts = labels.max(axis=1).astype(np.intc) + 1
    return np.add(labels.T, np.cumsum(counts) - counts, dtype=np.intc, order="C")


def _descend(search: PartitionSearch, n: int) -> None:
    rows = np.arange(n, dtype=np.intc)
    while True:
        while search.merge_best_pair():
            pass
        if not search.move_rows(rows):
            return
