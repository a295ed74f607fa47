"""Summaries and predictions of a fitted posterior."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import dpmm
from tests.helpers import MODELS, SHORT_RUN, compute_expected_loss, load_iris_with_missing_cells

IRIS = dpmm.datasets.iris()


def test_coclustering_equals_pairwise_frequency(iris_posterior):
    rows = [3, 60, 70, 77, 130]
    labels = iris_posterior.labels[:, :, rows]
    np.testing.assert_allclose(
        iris_posterior.coclustering(rows), (labels[..., None] == labels[..., None, :]).mean(axis=(0, 1))
    )


def test_credible_ball_contains_requested_mass(iris_posterior):
    ball = iris_posterior.credible_ball(0.8, "vi")
    distances = [
        compute_expected_loss(ball.centre, [draw.astype(int)], "vi")
        for draw in iris_posterior.labels[:, ::10].reshape(-1, 150)
    ]
    assert np.mean(np.array(distances) <= ball.radius + 1e-9) == pytest.approx(0.8, abs=0.08)
    assert compute_expected_loss(ball.centre, [ball.farthest], "vi") == pytest.approx(ball.radius)


def test_credible_ball_bounds_are_farthest_draws_with_extreme_cluster_counts():
    posterior = dpmm.sample(IRIS, process=dpmm.DirichletProcess(3), **SHORT_RUN)
    ball, draws = posterior.credible_ball(0.8, "vi"), posterior.labels.reshape(-1, 150).astype(int)
    distances = np.array([compute_expected_loss(ball.centre, [draw], "vi") for draw in draws])
    is_inside, max_labels = distances <= ball.radius + 1e-9, draws.max(axis=1)
    extremes = max_labels[is_inside].min(), max_labels[is_inside].max()
    assert extremes[0] < extremes[1]
    for bound, max_label in zip((ball.coarsest, ball.finest), extremes, strict=True):
        assert bound.max() == max_label
        expected = distances[is_inside & (max_labels == max_label)].max()
        assert compute_expected_loss(ball.centre, [bound], "vi") == pytest.approx(expected)


@pytest.mark.parametrize("prior", [dpmm.NormalWishart(), dpmm.IndependentNormalWishart(), dpmm.NormalGamma()], ids=repr)
def test_cluster_summaries_match_sample_moments(prior):
    labels = np.repeat([0, 1], [600, 300])
    X = np.random.default_rng(0).normal(size=(900, 2)) * [1, 50] + np.outer(labels, [30, 900]) + 1000
    clusters = dpmm.sample(X, prior, **SHORT_RUN | {"draws": 300}).clusters()
    assert clusters.sizes.tolist() == [600, 300]
    np.testing.assert_allclose(clusters.weights, [2 / 3, 1 / 3], atol=0.01)
    for k, rows in enumerate([X[:600], X[600:]]):
        standard_errors = stats.sem(rows)
        assert np.all(np.abs(clusters.means[k] - rows.mean(axis=0)) < 0.4 * standard_errors)
        np.testing.assert_allclose(np.ptp(clusters.mean_interval[:, k], axis=0), 2 * 1.645 * standard_errors, rtol=0.2)
        variances = clusters.covariances[k] if isinstance(prior, dpmm.NormalGamma) else np.diag(clusters.covariances[k])
        np.testing.assert_allclose(variances, rows.var(axis=0), rtol=0.1)


def test_univariate_density_integrates_to_one(galaxies_posterior):
    x = 20 + np.sinh(np.linspace(-9, 9, 3000))
    assert integrate.simpson(np.exp(galaxies_posterior.logpdf(x)), x=x) == pytest.approx(1, abs=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_bivariate_density_integrates_to_one_and_to_marginal(model):
    posterior = dpmm.sample(IRIS.X[::2, 1:3], **model, **SHORT_RUN)
    x = 3 + np.sinh(np.linspace(-7, 7, 401))
    grid = np.stack(np.meshgrid(x, x, indexing="ij"), axis=-1).reshape(-1, 2)
    marginal = integrate.simpson(np.exp(posterior.logpdf(grid)).reshape(401, 401), x=x)
    assert integrate.simpson(marginal, x=x) == pytest.approx(1, abs=3e-3)
    np.testing.assert_allclose(np.exp(posterior.logpdf(np.column_stack([x, x * np.nan]))), marginal, atol=2e-3)


@pytest.mark.parametrize("outlier", [1e3, 1e6])
def test_outlier_loo_equals_prior_predictive(outlier):
    X = np.append(np.random.default_rng(0).normal(size=300), outlier)
    posterior = dpmm.sample(X, dpmm.IndependentNormalWishart(0, 1e-6, 3, 1), dpmm.DirichletProcess(1e-3), **SHORT_RUN)
    # With mean_covariance=1e-6 the prior predictive is Student-t, and the outlier is a singleton.
    assert posterior.loo()[-1] == pytest.approx(np.log(1e-3 / 300) + stats.t(3).logpdf(outlier), abs=0.02)


def test_known_covariance_loo_is_exact_in_high_dimension():
    X = np.random.default_rng(0).normal(size=(10, 200))
    posterior = dpmm.sample(X, dpmm.KnownCovariance(0, 1, 1), dpmm.FiniteDirichlet(1, 1), **SHORT_RUN)
    expected = stats.norm((X.sum(axis=0) - X) / 10, np.sqrt(1.1)).logpdf(X).sum(axis=1)
    np.testing.assert_allclose(posterior.loo(), expected)


def test_skewed_cluster_variances_lie_within_intervals():
    X = np.exp(2 * np.random.default_rng(0).normal(size=(80, 3)))
    clusters = dpmm.sample(X, **SHORT_RUN).clusters()
    lower, upper = clusters.covariance_interval.diagonal(0, 2, 3)
    assert np.all((lower < clusters.covariances.diagonal(0, 1, 2)) & (clusters.covariances.diagonal(0, 1, 2) < upper))


def test_membership_probabilities_and_novelty(iris_posterior):
    rows = np.vstack([IRIS.X, [[9, 1, 1, 4]]])
    probabilities, novelty = iris_posterior.predict_proba(rows), iris_posterior.novelty(rows)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(iris_posterior.predict(IRIS), iris_posterior.partition())
    assert np.median(novelty) < 0.001 < 0.5 < novelty[-1]


def test_prediction_columns_are_matched_by_name(iris_posterior):
    frame = pd.DataFrame(IRIS.X, columns=IRIS.columns).assign(species=IRIS.labels)
    np.testing.assert_array_equal(iris_posterior.logpdf(frame[frame.columns[::-1]]), iris_posterior.logpdf(IRIS.X))
    with pytest.raises(ValueError, match=r"lacks the column 'Sepal width \(cm\)'"):
        iris_posterior.predict(frame.drop(columns=IRIS.columns[1]))
    with pytest.raises(ValueError, match="has 3 column"):
        iris_posterior.predict(IRIS.X[:, :3])


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_summaries_are_finite_and_reproducible(model):
    X = load_iris_with_missing_cells()
    posterior, replicate = (dpmm.sample(X, **model, **SHORT_RUN) for _ in range(2))
    calls = [
        dpmm.Posterior.loo,
        dpmm.Posterior.certainty,
        lambda posterior: posterior.density_band(X[:5]),
        lambda posterior: posterior.clusters().covariance_interval,
        lambda posterior: posterior.predict_proba(X),
        lambda posterior: posterior.simulate(50, seed=1),
    ]
    for call in calls:
        expected = call(posterior)
        assert np.isfinite(expected).all()
        np.testing.assert_array_equal(call(posterior), expected)
        np.testing.assert_array_equal(call(replicate), expected)  # shares no cached value with `posterior`
    assert type(posterior.prior).__name__ in repr(posterior)


def test_arviz_summarises_and_plots_the_export(iris_posterior):
    import arviz

    exported = iris_posterior.to_arviz()
    table = arviz.summary(exported, round_to="none")
    assert float(table.loc["n_clusters", "ess_bulk"]) == pytest.approx(
        iris_posterior.diagnostics().ess["n_clusters"], rel=0.01
    )
    assert "covariance[Petal width (cm)]" in table.index
    assert arviz.plot_trace(exported, var_names=["n_clusters", "covariance"]) is not None
