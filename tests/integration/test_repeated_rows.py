"""Repeated rows and `sample_weight`."""

import numpy as np
import pandas as pd
import pytest

import dpmm
from dpmm import adjusted_rand_index
from dpmm.sklearn import DPGaussianMixture
from tests.helpers import SHORT_RUN, read_csv, read_json

GROUPS = dpmm.datasets.groups(240, 3, 3, separation=10)
RUN = {"draws": 250, "warmup": 250, "seed": 0}
RNG = np.random.default_rng(0)
WEIGHTS = {
    "bootstrap": RNG.multinomial(240, np.full(240, 1 / 240)),
    "tripled": np.full(240, 3),
    "oversampled_rows": np.where(np.arange(240) < 4, 30, 1),
    "oversampled_group": np.where(GROUPS.labels == 0, 8, 1),
}
CENTERS = np.arange(-3, 10, 0.5)
COUNTS = np.round(300 * np.exp(-(CENTERS**2) / 2) + 150 * np.exp(-((CENTERS - 6) ** 2) / 2)).astype(int)


@pytest.mark.parametrize("digits", [15, 1])
@pytest.mark.parametrize("weights", WEIGHTS.values(), ids=WEIGHTS)
def test_copies_change_weights_but_not_clusters(weights, digits):
    labels = np.repeat(GROUPS.labels, weights)
    posterior = dpmm.sample(np.repeat(GROUPS.X.round(digits), weights, axis=0), **RUN)
    assert adjusted_rand_index(posterior.partition(), labels) == 1
    clusters = posterior.clusters()
    assert clusters.sizes.tolist() == sorted(np.bincount(labels), reverse=True)
    np.testing.assert_allclose(clusters.weights, clusters.sizes / len(labels), atol=0.01)


@pytest.mark.parametrize(
    ("X", "weights", "prior"),
    [
        (GROUPS.X, WEIGHTS["bootstrap"], None),
        (GROUPS.X, WEIGHTS["bootstrap"], dpmm.NormalWishart(0, 0.1, 5, 1)),
        (CENTERS, COUNTS, None),
    ],
    ids=["copies", "complete_prior", "histogram"],
)
def test_weights_give_draws_of_repeated_table(X, weights, prior):
    weighted = dpmm.sample(X, prior, sample_weight=weights, **SHORT_RUN)
    repeated = dpmm.sample(np.repeat(X, weights, axis=0), prior, **SHORT_RUN)
    np.testing.assert_equal(weighted.trace, repeated.trace)
    np.testing.assert_array_equal(weighted.logpdf(X), repeated.logpdf(X))
    first_copies = (np.cumsum(weights) - weights)[weights > 0]
    np.testing.assert_array_equal(weighted.labels[..., weights > 0], repeated.labels[..., first_copies])


def test_per_row_outputs_have_given_rows():
    weights = WEIGHTS["bootstrap"]
    posterior = dpmm.sample(GROUPS, sample_weight=weights, init=GROUPS.labels, **RUN)
    assert adjusted_rand_index(posterior.partition(), GROUPS.labels) == 1
    assert adjusted_rand_index(posterior.partition("binder"), GROUPS.labels) > 0.95
    assert posterior.labels.shape[-1] == len(posterior.credible_ball().finest) == len(posterior.data) == 240
    assert np.isfinite([posterior.loo(), posterior.certainty()]).all()
    np.testing.assert_array_equal(np.isnan(posterior.coclustering().diagonal()), weights == 0)


@pytest.mark.parametrize("factor", [1, 10_000])
def test_weights_shift_mean_within_cluster(factor):
    X = np.random.default_rng(0).normal(size=(400, 2))
    weights = factor * np.where(X[:, 0] > 0, 9, 1)
    simulated = dpmm.sample(X, sample_weight=weights, **RUN).simulate(20_000, 0)
    np.testing.assert_allclose(simulated.mean(axis=0), np.average(X, axis=0, weights=weights), atol=0.03)
    np.testing.assert_allclose(np.cov(simulated.T), np.cov(X.T, fweights=weights), atol=0.06)


def test_ties_from_rounding_are_not_merged():
    rng = np.random.default_rng(0)
    for X in (rng.normal(size=(2000, 2)).round(), rng.normal(size=5000).round(3), np.log(rng.poisson(50, (900, 2)))):
        assert "repeated" not in dict(dpmm.sample(X, draws=10, warmup=0, chains=1, seed=0).treatments)


def test_rows_of_zeros_are_point_mass_among_copies():
    X = np.vstack([GROUPS.X + 30, np.zeros((240, 3))])
    posterior = dpmm.sample(np.tile(X, (2, 1)), **SHORT_RUN)
    assert list(posterior.point_masses.values()) == [(0,)] * 3
    assert np.mean(~posterior.simulate(4000, 0).any(axis=1)) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1.5] * 240, "whole-number frequencies, but row 0 has 1.5"),
        ([1, -1] * 120, "row 1 has -1"),
        ([np.nan] * 240, "row 0 has nan"),
        ([0] * 240, "non-zero weight"),
        ([1e8] * 240, "sum to at most"),
        ([1] * 10, r"must have shape \(240,\)"),
    ],
)
def test_invalid_weights_raise_input_error(weights, message):
    with pytest.raises(dpmm.InputError, match=message):
        dpmm.sample(GROUPS, sample_weight=weights)


def test_estimator_takes_weights():
    mixture = DPGaussianMixture(draws=200, random_state=0).fit(CENTERS[:, None], sample_weight=COUNTS)
    assert len(mixture.labels_) == len(CENTERS)
    np.testing.assert_allclose(mixture.weights_, [2 / 3, 1 / 3], atol=0.02)


def test_run_takes_weight_column_and_declarations(run_command):
    pd.DataFrame({"size": [*CENTERS, 99], "count": [*COUNTS, 50]}).to_csv("table.csv", index=False)
    arguments = ["dataset=file", "dataset.path=table.csv", "sample_weight=count", "bounds={size:[-3,null]}"]
    output = run_command("dpmm", *arguments, "quick=true", "hydra.run.dir=out")
    assert "Point mass size at 99, in 50 rows" in output
    assert "Censored   size at or below -3, in 3 rows" in output
    assert len(read_csv("out/labels.csv")) == len(CENTERS) + 1
    metrics = read_json("out/metrics.json")
    assert (metrics["n_columns"], metrics["n_clusters"]) == (1, 2)
    assert metrics["heldout_log_density"] == pytest.approx(metrics["loo_log_density"], abs=0.15)
    assert read_json("out/provenance.json")["model"]["point_masses"] == {"size": [99]}
    assert "identical" in run_command("dpmm-repeat", "out")


@pytest.mark.parametrize("count", [250, 600])
def test_heaps_in_one_column_are_not_copies_but_resampled_values_are(count):
    rng = np.random.default_rng(count)
    values, steps = rng.lognormal(2, 0.5, count), rng.choice([0.01, 0.05, 0.5, 1], count)
    for X, expected in [(np.log(steps * np.round(values / steps)), "rounded"), (rng.choice(values, count), "repeated")]:
        assert list(dict(dpmm.sample(X, draws=10, warmup=0, chains=1, seed=0).treatments)) == [expected]


def test_derived_columns_do_not_make_ties_into_copies():
    parts = (0.8 * GROUPS.X[:, :2]).round()
    for X in (np.c_[parts[:, 0], np.exp(-parts[:, 0] / 9)], np.c_[parts, parts.sum(axis=1)]):
        assert "repeated" not in dict(dpmm.sample(X, draws=10, warmup=0, chains=1, seed=0).treatments)


@pytest.mark.parametrize(
    "weights", [np.full(160, 3), RNG.multinomial(1600, np.full(160, 1 / 160))], ids=["3", "random"]
)
def test_oversampled_lattice_keeps_its_clusters(weights):
    labels = np.arange(160) % 2
    X = (np.random.default_rng(0).normal(size=(160, 2)) + 7 * labels[:, None]).round()
    assert adjusted_rand_index(dpmm.sample(X, sample_weight=weights, **RUN).partition(), labels) > 0.95
