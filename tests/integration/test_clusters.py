"""Clusters of any shape: what is found, and the agreement of everything that follows the partition."""

import pickle
from contextlib import suppress

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.cluster import hierarchy

import dpmm
from dpmm import InputError, adjusted_rand_index
from tests.helpers import MODELS, SHORT_RUN

RUN = {"draws": 100, "warmup": 300, "thin": 2, "chains": 2, "seed": 0}
NOISES = {
    "lognormal": lambda rng, n: rng.lognormal(0, 0.6, (n, 2)),
    "student_t": lambda rng, n: rng.normal(size=(n, 3)) / np.sqrt(rng.chisquare(4, (n, 1)) / 4),
    "uniform": lambda rng, n: rng.uniform(-1.7, 1.7, (n, 2)),
    "gamma": lambda rng, n: rng.gamma(2, 0.7, (n, 4)),
}


def generate_rings(noise, n=600):
    rng, labels = np.random.default_rng(0), (np.arange(n) % 3 == 0) * 1
    angles = rng.uniform(0, 2 * np.pi, n)
    return np.c_[np.cos(angles), np.sin(angles)] * (3 - 2 * labels[:, None]) + rng.normal(0, noise, (n, 2)), labels


def generate_gaussians(means, sizes, d=2, seed=0):
    labels = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(seed).normal(size=(len(labels), d))
    X[:, 0] += np.array(means)[labels]
    return X, labels


@pytest.fixture(scope="module")
def rings_posterior():
    return dpmm.sample(generate_rings(0.15)[0], **RUN)


@pytest.mark.parametrize("name", NOISES)
def test_non_gaussian_groups_are_one_cluster_each(name):
    rng = np.random.default_rng(0)
    labels, noise = rng.integers(3, size=900), NOISES[name](rng, 900)
    posterior = dpmm.sample(noise + 10 * np.eye(3, noise.shape[1], -1)[labels], **RUN)
    assert posterior.partition().max() == 2 < posterior.trace["n_clusters"].min() - 1
    assert adjusted_rand_index(posterior.partition(), labels) > 0.95
    assert not dpmm.sample(noise, **RUN).partition().any()


@pytest.mark.parametrize("noise", [0.15, 0.002])
def test_concentric_rings_are_two_clusters(noise):
    X, labels = generate_rings(noise)
    assert_array_equal(dpmm.sample(X, **RUN).partition(), labels)


@pytest.mark.parametrize("sizes", [[150, 150], [600, 600], [1600, 400], [500, 500, 500]], ids=str)
def test_gaussians_three_deviations_apart_stay_apart(sizes):
    X, labels = generate_gaussians([0, 3, 6], sizes)
    partition = dpmm.sample(X, **RUN).partition()
    assert partition.max() == labels.max()
    assert adjusted_rand_index(partition, labels) > 0.65


def test_crossing_gaussians_stay_apart():
    X, labels = generate_gaussians([0, 0], [300, 300])
    assert (
        adjusted_rand_index(dpmm.sample(X * np.where(labels[:, None], [8, 0.4], [0.4, 8]), **RUN).partition(), labels)
        > 0.8
    )


@pytest.mark.parametrize("name", NOISES)
def test_distant_group_of_one_percent_is_found(name):
    rng = np.random.default_rng(0)
    X, labels = NOISES[name](rng, 1000), np.repeat([0, 1, 2], [600, 390, 10])
    X[labels == 1] += 15
    X[labels == 2] = rng.normal(-25, 1, (10, X.shape[1]))
    assert adjusted_rand_index(dpmm.sample(X, **RUN).partition(), labels) > 0.99


def test_stray_outliers_are_no_clusters_and_have_highest_scores():
    X, labels = generate_gaussians([0, 10], [200, 150])
    outliers = [[40, 30], [-30, 25], [5, -40]]
    posterior = dpmm.sample(np.r_[X, outliers], **RUN)
    assert_array_equal(posterior.partition()[:-3], labels)
    assert posterior.partition().max() == posterior.partition(merge=False).max() == 1
    scores = posterior.compute_outlier_scores()
    assert scores[-3:].min() > 0.99
    assert stats.kstest(scores[:-3], "uniform").statistic < 0.08


def test_outlier_scores_are_comparable_across_missing_cells():
    X = generate_gaussians([0], [900], d=3)[0] * [1, 1e-3, 1e3]
    X[::3, 1], X[1::3, 2] = np.nan, np.nan
    posterior = dpmm.sample(X, **SHORT_RUN)
    assert_allclose(posterior.compute_outlier_scores().reshape(-1, 3).mean(axis=0), 0.5, atol=0.06)
    assert posterior.compute_outlier_scores([[np.nan] * 3, [9, np.nan, 0]]).tolist() == [0, 1]


@pytest.mark.parametrize("share", [0.55, 0.7, 0.85])
@pytest.mark.parametrize("stride", [2, 4])
def test_rows_without_informative_cells_are_uncertain_and_form_no_cluster(share, stride):
    X, labels = generate_gaussians([0, 8], [round(400 * share), round(400 * (1 - share))])
    is_observed = np.arange(400) % stride == 1
    X[~is_observed, 0], X[::10, 1] = np.nan, np.nan
    posterior = dpmm.sample(X, **RUN)
    assert posterior.partition().max() == 1
    assert_array_equal(posterior.partition()[is_observed], labels[is_observed])
    assert_allclose(posterior.certainty()[::10], share, atol=0.06)


@pytest.mark.parametrize("options", [{}, {"n_clusters": 3}, {"merge": False}], ids=str)
def test_summaries_agree_with_partition(rings_posterior, options):
    X, partition = rings_posterior.data, rings_posterior.partition(**options)
    sizes, probabilities = np.bincount(partition), rings_posterior.predict_proba(X, **options)
    assert np.all(np.diff(sizes) <= 0)
    assert_array_equal(rings_posterior.predict(X, **options), partition)
    assert_array_equal(rings_posterior.certainty(**options), probabilities.max(axis=1))
    assert_array_equal(rings_posterior.clusters(**options).sizes, sizes)
    assert_array_equal(rings_posterior.credible_ball(**options).centre, partition)
    selected = pickle.loads(pickle.dumps(rings_posterior.select_clusters(**options)))
    assert_array_equal(selected.partition(), partition)
    assert selected.partition(merge=True).max() == rings_posterior.partition().max() == 1


def test_cluster_summary_has_moments_of_all_its_rows(rings_posterior):
    clusters, X, partition = rings_posterior.clusters(), rings_posterior.data, rings_posterior.partition()
    for k in range(2):
        assert_allclose(clusters.means[k], X[partition == k].mean(axis=0), atol=0.05)
        assert_allclose(np.diag(clusters.covariances[k]), X[partition == k].var(axis=0), rtol=0.05)


def test_hierarchy_is_scipy_linkage_whose_cuts_are_partitions(rings_posterior):
    tree, leaves = rings_posterior.build_hierarchy(), rings_posterior.partition(merge=False)
    assert hierarchy.is_valid_linkage(tree.linkage, throw=True) and hierarchy.is_monotonic(tree.linkage)
    assert_array_equal(tree.leaf_sizes, np.bincount(leaves))
    assert_array_equal(tree.leaf_clusters[leaves], rings_posterior.partition())
    assert hierarchy.fcluster(tree.linkage, tree.threshold, "distance").max() == tree.n_clusters == 2
    for count in range(1, len(tree.leaf_sizes) + 1):
        partition = rings_posterior.partition(n_clusters=count)
        assert partition.max() + 1 == count
        assert adjusted_rand_index(hierarchy.fcluster(tree.linkage, count, "maxclust")[leaves], partition) > 0.9
    assert tree.support[-1] > 0.95 > 0.2 > tree.support[:-1].max()
    assert tree.n_clusters_pmf.sum() == pytest.approx(1)
    assert tree.n_clusters_pmf.argmax() == 1
    assert "in 2 clusters" in repr(tree)


def test_credible_ball_is_over_clusters_not_components(rings_posterior):
    assert rings_posterior.credible_ball(0.5).radius < 0.05 < 0.3 < rings_posterior.credible_ball(0.5, "vi").radius


def test_more_clusters_than_leaves_come_from_draws_that_have_them():
    X, labels = generate_gaussians([0, 2], [40, 40])
    posterior = dpmm.sample(X, **RUN)
    tree = posterior.build_hierarchy()
    assert (tree.linkage.shape, tree.n_clusters) == ((0, 4), 1)
    assert posterior.partition(n_clusters=2).max() + 1 == len(posterior.clusters(n_clusters=2)) == 2
    with pytest.raises(InputError, match="n_clusters=80 is more than the posterior supports"):
        posterior.partition(n_clusters=len(labels))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_clusters": 0}, "n_clusters"),
        ({"n_clusters": 2.5}, "n_clusters"),
        ({"merge": "no"}, "merge must be True or False"),
        ({"n_clusters": 2, "merge": False}, "cannot be combined with merge=False"),
        ({"loss": "vi", "n_clusters": 2}, "takes no n_clusters"),
    ],
)
def test_invalid_partition_options_are_named(rings_posterior, options, message):
    with pytest.raises(InputError, match=message):
        rings_posterior.partition(**options)


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_every_model_merges_skewed_groups(model):
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], [200, 150])
    X = 0.6 * rng.gamma(2, 1, (350, 2)) + 12 * np.outer(labels, [1, 0])
    assert_array_equal(dpmm.sample(X, **model, **RUN).partition(), labels)


@pytest.mark.slow
def test_certainty_is_calibrated():
    certainties, outcomes = [], []
    for seed in range(12):
        X, labels = generate_gaussians([0, 3.8, 7.6], [500, 400, 300], seed=seed)
        posterior = dpmm.sample(X, **RUN)
        certainties.append(posterior.certainty())
        outcomes.append(posterior.partition() == labels)
    certainties, outcomes = np.concatenate(certainties), np.concatenate(outcomes)
    for low, high in [(0.5, 0.7), (0.7, 0.9), (0.9, 0.99)]:
        is_inside = (low < certainties) & (certainties <= high)
        assert is_inside.sum() > 300
        assert outcomes[is_inside].mean() == pytest.approx(certainties[is_inside].mean(), abs=0.05)


def test_copies_are_no_evidence_of_valleys():
    X = np.r_[np.random.default_rng(0).random((300, 2)), [[9, 9]]]
    posterior = dpmm.sample(X, sample_weight=np.full(301, 30), **RUN)
    assert not posterior.partition().any()
    assert posterior.build_hierarchy().n_clusters_pmf[0] > 0.5
    assert posterior.compute_outlier_scores()[-1] > 0.99


@pytest.mark.parametrize("alpha", [20, 100])
def test_groups_of_many_small_components_are_clusters(alpha):
    X, labels = generate_gaussians([0, 10, 20], [40, 40, 40])
    assert adjusted_rand_index(dpmm.sample(X, process=dpmm.DirichletProcess(alpha), **RUN).partition(), labels) == 1


def test_every_accepted_count_gives_predicted_clusters():
    posterior, accepted = dpmm.sample(dpmm.datasets.galaxies(), **RUN), []
    for count in range(1, 12):
        with suppress(InputError):
            partition = posterior.partition(n_clusters=count)
            accepted.append(len(np.unique(partition)))
            assert_array_equal(posterior.predict(posterior.data, n_clusters=count), partition)
    assert accepted[:5] == [1, 2, 3, 4, 5]
