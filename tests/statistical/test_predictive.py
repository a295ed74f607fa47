"""Monte Carlo checks of predictive simulation, credible bands and leave-one-out densities."""

import numpy as np
import pytest
from scipy import integrate, stats

import dpmm
from tests.helpers import MODELS

IRIS = dpmm.datasets.iris()


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_simulated_rows_follow_predictive_density(model):
    # draws=500, because `simulate` conditions on each draw's component parameters, whereas `logpdf` marginalises them.
    posterior, x = dpmm.sample(IRIS.X[::2, 1:3], **model, draws=500, seed=0), 3 + np.sinh(np.linspace(-7, 7, 401))
    cdf = integrate.cumulative_simpson(np.exp(posterior.logpdf(np.column_stack([x, x * np.nan]))), x=x, initial=0)
    assert stats.kstest(posterior.simulate(20_000, 0)[:, 0], lambda points: np.interp(points, x, cdf)).pvalue > 1e-4


@pytest.mark.parametrize(
    "process", [dpmm.DirichletProcess(2), dpmm.MixtureOfFiniteMixtures(1, stats.geom(0.3))], ids=repr
)
def test_density_band_has_nominal_coverage(process, monkeypatch):
    monkeypatch.setattr(dpmm.summaries.predictive, "MAX_BAND_MIXTURES", 100)
    prior, x, coverages = dpmm.NormalWishart(0, 0.1, 5, 0.5), np.linspace(-5, 5, 21), []
    for seed in range(60):
        measure = process.sample_measure(prior, seed)
        true_density = (
            stats.norm.pdf(x[:, None], measure.atoms["mean"].T, measure.atoms["covariance"].ravel() ** 0.5)
            @ measure.weights
        )
        posterior = dpmm.sample(
            measure.simulate(25, seed + 1000)[0], prior, process, draws=100, thin=10, chains=1, seed=seed
        )
        band = posterior.density_band(x)
        coverages.append(np.mean((band.lower <= true_density) & (true_density <= band.upper)))
    # The interval between the 5% and 95% quantiles of 100 draws has expected coverage 88%.
    assert np.mean(coverages) == pytest.approx(0.88, abs=3.5 * stats.sem(coverages))


LOO_MODELS = {
    "conjugate": {"prior": dpmm.NormalWishart(3, dpmm.Gamma(2, 10), 5, 0.3), "process": dpmm.PitmanYor(0.5, 0.4)},
    "independent": {"prior": dpmm.IndependentNormalWishart(3, 3, 5, 0.3)},
    "known": {"prior": dpmm.KnownCovariance(3, 3, 0.5), "process": dpmm.MixtureOfFiniteMixtures()},
    "shared": {"prior": dpmm.SharedCovariance(3, 3, 20, 0.5)},
    "censored": {"prior": dpmm.NormalWishart(3, 0.1, 5, 0.3), "bounds": {1: (1.4, None)}, "point_masses": {0: 3}},
    "diagonal": {"prior": dpmm.NormalGamma(3, 0.1, 4, 0.3), "process": dpmm.FiniteDirichlet(2, 4)},
}


@pytest.mark.parametrize("model", LOO_MODELS.values(), ids=LOO_MODELS)
def test_loo_matches_refits(model):
    X = np.vstack([IRIS.X[::8, 1:3], [[5.5, 6.5], [np.nan, 4.4]]])
    X[:, 1] = X[:, 1].clip(1.4 * ("bounds" in model))
    settings, rows = model | {"draws": 1000, "thin": 3, "seed": 0}, [0, 7, 13, 18, 19, 20]
    posterior = dpmm.sample(X, **settings)
    refits = [dpmm.sample(np.delete(X, row, 0), **settings).logpdf(X[[row]])[0] for row in rows]
    np.testing.assert_allclose(posterior.loo()[rows], refits, atol=0.1)
    assert posterior.logpdf(X)[19] > refits[4] + 0.5


def test_loo_of_rounded_row_averages_over_interval():
    X, settings = IRIS.X[::6, 2].round(), {"prior": dpmm.NormalWishart(3, 0.1, 4, 0.3), "resolution": 1, "seed": 0}
    refit = dpmm.sample(X[1:], **settings)
    expected = np.log(np.exp(refit.logpdf(X[0] + np.linspace(-0.495, 0.495, 100))).mean())
    assert dpmm.sample(X, **settings).loo()[0] == pytest.approx(expected, abs=0.05)
