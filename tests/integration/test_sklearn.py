"""The scikit-learn estimator."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.mixture import GaussianMixture
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import dpmm
from dpmm.sklearn import DPGaussianMixture

DATA = dpmm.datasets.groups(300, 2, 3, separation=12)
ESTIMATOR_SETTINGS = {"draws": 50, "warmup": 50, "chains": 2, "random_state": 0}


def test_estimator_passes_scikit_learn_checks():
    check_estimator(DPGaussianMixture(draws=20, warmup=20, chains=1))


def test_fitted_attributes_match_gaussian_mixture():
    mixture = DPGaussianMixture(**ESTIMATOR_SETTINGS).fit(DATA.X)
    reference = GaussianMixture(3, means_init=mixture.means_).fit(DATA.X)
    for name in ("weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_"):
        np.testing.assert_allclose(getattr(mixture, name), getattr(reference, name), rtol=0.25, atol=0.15, err_msg=name)
    rows, labels = mixture.sample(500)
    assert np.mean(reference.predict(rows) == labels) > 0.99


def test_grid_search_over_pipeline_selects_prior_and_pickles():
    frame = pd.DataFrame(DATA.X, columns=["a", "b"])
    pipeline = make_pipeline(StandardScaler().set_output(transform="pandas"), DPGaussianMixture(**ESTIMATOR_SETTINGS))
    priors = [dpmm.KnownCovariance(covariance=9), dpmm.NormalWishart()]
    search = GridSearchCV(pipeline, {"dpgaussianmixture__prior": priors}, cv=2).fit(frame)
    assert search.best_index_ == 1
    assert search.best_estimator_[-1].posterior_.columns == ("a", "b")
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict_proba(frame), search.predict_proba(frame))


@pytest.mark.parametrize(("n_jobs", "expected"), [(None, 1), (3, 3), (-1, 8), (-2, 7), (-20, 1)])
def test_n_jobs_follows_scikit_learn(n_jobs, expected, monkeypatch):
    monkeypatch.setattr("joblib._parallel_backends.cpu_count", lambda: 8)
    assert DPGaussianMixture(**ESTIMATOR_SETTINGS, n_jobs=n_jobs).fit(DATA.X).posterior_._model.thread_count == expected


def test_n_jobs_none_follows_joblib_context():
    with joblib.parallel_config(n_jobs=3):
        assert DPGaussianMixture(**ESTIMATOR_SETTINGS).fit(DATA.X).posterior_._model.thread_count == 3
    with pytest.raises(ValueError, match="n_jobs"):
        DPGaussianMixture(n_jobs=0).fit(DATA.X)


@pytest.mark.parametrize("create_state", [np.random.default_rng, np.random.RandomState, lambda seed: 2**70 + seed])
def test_sample_accepts_every_random_state(create_state):
    first, second = (
        DPGaussianMixture(**ESTIMATOR_SETTINGS | {"random_state": create_state(1)}).fit(DATA.X) for _ in range(2)
    )
    np.testing.assert_array_equal(first.sample(5)[0], second.sample(5)[0])


def test_sample_returns_every_column():
    a, b = DATA.X.T
    mixture = DPGaussianMixture(**ESTIMATOR_SETTINGS).fit(
        np.column_stack([np.full(300, 0.1), a, b, 2 * a - b + 5, np.nan * a])
    )
    rows, labels = mixture.sample(200)
    assert (rows[:, 0] == 0.1).all()
    np.testing.assert_allclose(rows[:, 3], 2 * rows[:, 1] - rows[:, 2] + 5)
    assert np.isnan(rows[:, 4]).all()
    assert np.mean(mixture.predict(rows) == labels) > 0.99


def test_nested_parameters_can_be_set_and_searched():
    process = dpmm.PitmanYor(1, 0.1)
    mixture = DPGaussianMixture(process=process).set_params(process__alpha=dpmm.Gamma(2, 3), process__alpha__rate=5)
    assert mixture.process == dpmm.PitmanYor(dpmm.Gamma(2, 5), 0.1)
    assert process.alpha == 1
    assert mixture.get_params()["process__alpha__rate"] == 5
    assert clone(mixture).set_params(**mixture.get_params()).process == mixture.process
    with pytest.raises(ValueError, match="Invalid parameter 'alfa' for PitmanYor"):
        mixture.set_params(process__alfa=1)
    search = GridSearchCV(DPGaussianMixture(**ESTIMATOR_SETTINGS), {"process__alpha": [0.5, 2]}, cv=2).fit(DATA.X)
    assert search.best_estimator_.posterior_.process == dpmm.DirichletProcess(search.best_params_["process__alpha"])


@pytest.mark.parametrize(("options", "expected"), [({}, 2), ({"n_clusters": 3}, 3), ({"merge": False}, None)])
def test_estimator_follows_partition_and_scores_full_mixture(options, expected):
    X = np.random.default_rng(0).lognormal(0, 0.6, (500, 2)) + np.repeat([[0], [20]], 250, axis=0)
    mixture = DPGaussianMixture(draws=100, chains=2, random_state=0, **options).fit(X)
    assert (
        mixture.n_components_
        == len(mixture.means_)
        == (expected or len(mixture.posterior_.build_hierarchy().leaf_sizes))
    )
    np.testing.assert_array_equal(mixture.predict(X), mixture.labels_)
    np.testing.assert_array_equal(mixture.score_samples(X), mixture.posterior_.select_clusters(n_clusters=1).logpdf(X))
