"""Point estimates of the partition from given label draws."""

import numpy as np
import pytest

from dpmm._core.losses import PartitionSearch
from dpmm.summaries.point_estimate import _index_cells, minimize_loss, tabulate_loss_function
from tests.helpers import compute_expected_loss
from tests.statistical.partitions import enumerate_partitions


@pytest.mark.parametrize("loss", ["vi", "binder"])
@pytest.mark.parametrize("seed", range(3))
def test_point_estimate_minimises_expected_loss(loss, seed):
    rng = np.random.default_rng(seed)
    draws = np.where(rng.random((8, 6)) < 0.7, [0, 0, 0, 1, 1, 2], rng.integers(4, size=(8, 6)))
    draws = np.array([np.unique(draw, return_inverse=True)[1] for draw in draws])
    min_loss = min(compute_expected_loss(candidate, draws, loss) for candidate in enumerate_partitions(6))
    assert compute_expected_loss(minimize_loss(draws, loss), draws, loss) == pytest.approx(min_loss)


def test_point_estimate_can_differ_from_every_draw():
    expected = np.repeat([0, 1], [12, 8])
    draws = np.where(np.eye(20, dtype=bool), 2, expected)
    np.testing.assert_array_equal(minimize_loss(draws, "vi"), expected)


@pytest.mark.parametrize("loss", ["vi", "binder"])
@pytest.mark.parametrize("draw_count", [1, 4, 7])
@pytest.mark.parametrize("noise", [0.1, 0.6])
def test_pruned_move_matches_exhaustive_search(loss, draw_count, noise):
    rng, n, max_clusters = np.random.default_rng(draw_count), 30, 9
    truth = rng.choice(4, n, p=[0.6, 0.2, 0.1, 0.1])
    start, *draws = np.where(rng.random((draw_count + 1, n)) < noise, rng.integers(6, size=(draw_count + 1, n)), truth)
    cells, f = _index_cells(np.array(draws)), tabulate_loss_function(loss, n)
    search = PartitionSearch(cells, f, start.astype(np.intc), max_clusters)
    for row in range(n):
        candidates = [np.where(np.arange(n) == row, k, search.labels) for k in range(max_clusters)]
        min_loss = min(PartitionSearch(cells, f, each, max_clusters).compute_loss() for each in candidates)
        search.move_rows(np.array([row], np.intc))
        assert search.compute_loss() == pytest.approx(min_loss)
