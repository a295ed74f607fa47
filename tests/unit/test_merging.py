"""Merge trees, their cuts, and the leaves and consensus of several draws."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dpmm.families.geometry import Geometry
from dpmm.summaries.consensus import build_consensus, compute_support
from dpmm.summaries.leaves import Leaves
from dpmm.summaries.merging import MergeTree
from dpmm.summaries.tails import has_outer_tails


def build_tree(means, sizes):
    """Return the tree of unit Gaussians on a line."""
    distances = np.subtract.outer(means, means) ** 2 / 8
    return MergeTree.build(Geometry.from_distances(distances), np.array(sizes, float), 1)


def count_clusters(significances, isolated_count=0):
    tree = MergeTree(np.zeros((len(significances), 2), int), np.array(significances, float), isolated_count)
    return tree.count_groups(tree.choose_threshold())


def test_overlapping_components_merge_before_distant_ones():
    tree = build_tree([0, 20, 1.5, 21, 40], [100] * 5)
    groups = tree.cut(3)
    assert_array_equal(groups == groups[:, None], np.equal.outer(*[[0, 1, 0, 1, 2]] * 2))
    assert tree.count_groups(tree.choose_threshold()) == 3
    assert_array_equal(tree.compute_join_steps()[[1, 0], [3, 2]], [1, 2])


@pytest.mark.parametrize(("size", "expected"), [(1, 1), (2, 1), (3, 2), (30, 2)])
def test_distant_component_is_cluster_unless_stray(size, expected):
    tree = build_tree([0, 50], [300, size])
    assert tree.count_groups(tree.choose_threshold()) == expected


@pytest.mark.parametrize(
    ("significances", "isolated_count", "expected"),
    [
        ([], 0, 1),
        ([0.5, 1.2], 0, 1),
        ([0.8, 0.9, 1, 9, 10], 0, 3),
        ([0, 2, 9], 0, 3),
        ([0.6, 0.8, 1, 4, 60], 0, 2),
        ([0.6, 0.8, 1, 4, 60], 2, 3),
    ],
)
def test_cut_is_at_largest_admissible_gap(significances, isolated_count, expected):
    assert count_clusters(significances, isolated_count) == expected


def test_leaves_are_components_that_most_draws_have():
    expected = np.repeat([0, 1, 2], [40, 30, 6])
    split, merged, stray = expected.copy(), expected.clip(0, 1), expected.copy()
    split[:15], stray[0] = 3, 3
    leaves = Leaves.find([split, split, merged, merged, stray, expected, expected])
    assert_array_equal(leaves.labels, expected)


def test_row_that_is_always_alone_has_no_leaf():
    labels = np.repeat([0, 1], [20, 1])
    assert Leaves.find([labels] * 3).sizes.tolist() == [20]


def test_support_is_share_of_draws_with_split():
    sizes = np.array([100, 90, 80])
    trees = [build_tree([0, 20, 20 + difference], sizes) for difference in (1, 8, 8, 8)]
    tables = [np.diag(sizes)] * 4
    consensus = build_consensus(trees, tables, sizes)
    assert consensus.pairs[0].tolist() == [2, 1]
    assert compute_support(consensus, 2, trees, tables, sizes).tolist() == [0.75, 1]


def test_leaf_that_joins_different_clusters_is_no_cluster():
    sizes = np.array([100, 90, 80, 20])
    trees = [build_tree([0, 20, 40, mean], sizes) for mean in (1, 21, 41)]
    consensus = build_consensus(trees, [np.diag(sizes)] * 3, sizes)
    assert consensus.count_groups(consensus.choose_threshold()) == 3


@pytest.mark.parametrize("d", [1, 3])
def test_gaussians_have_outer_tails_and_uniform_halves_do_not(d):
    rng, groups = np.random.default_rng(0), np.repeat([0, 1, -1], [300, 300, 1])
    gaussians, halves = rng.normal(size=(601, d)), rng.random((601, d))
    gaussians[:, 0] += 3 * groups
    halves[:, 0] += groups * np.where(groups < 0, 100, 1)
    assert has_outer_tails(gaussians, groups)
    assert not has_outer_tails(halves, groups)
