"""Default fits of tied, censored, coded and linearly related values."""

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats

import dpmm
from dpmm import adjusted_rand_index
from dpmm.sklearn import DPGaussianMixture
from tests.helpers import MODELS, SHORT_RUN, assert_identical

RUN = {"draws": 250, "warmup": 250, "seed": 0}
LABELS = np.arange(360) % 3


def generate_groups(column_count=2):
    X = np.random.default_rng(column_count).normal(size=(len(LABELS), column_count))
    X[:, 0] += 10 * LABELS
    return X


def generate_heaped_values(count, seed):
    rng = np.random.default_rng(seed)
    steps = rng.choice([0.1, 1, 5, 10], count, p=[0.2, 0.3, 0.3, 0.2])
    return (steps * np.round(rng.normal(70, 15, count) / steps)).round(1)


def assert_recovered(posterior):
    assert posterior.partition().max() == 2
    assert adjusted_rand_index(posterior.partition(), LABELS) == 1


@pytest.mark.parametrize("count", [500, pytest.param(20_000, marks=pytest.mark.slow)])
def test_heaped_values_give_density_of_true_values(count):
    posterior, x = dpmm.sample(generate_heaped_values(count, 0), **RUN), np.linspace(-20, 160, 1801)
    density = np.exp(posterior.logpdf(x))
    assert not posterior.partition().any()
    assert integrate.trapezoid(density, x) == pytest.approx(1, abs=0.005)
    assert integrate.trapezoid(np.abs(density - stats.norm.pdf(x, 70, 15)), x) < 0.03 + 2 / np.sqrt(count)
    assert posterior.loo().mean() == pytest.approx(-stats.norm(70, 15).entropy(), abs=0.1)


@pytest.mark.parametrize("transform", [np.log, np.sqrt, np.reciprocal, np.negative])
def test_intervals_tile_transformed_lattice(transform):
    values = np.random.default_rng(0).normal(30, 3, 3000).round()
    lower, upper = dpmm.sample(transform(values), draws=10, warmup=0, seed=0).get_intervals()
    is_central, expected = np.abs(values - 30) < 6, np.sort(transform(values[:, None] + [-0.5, 0.5]), axis=1)
    assert (np.abs(np.c_[lower, upper] - expected) < 0.02 * np.diff(expected))[is_central].all()


@pytest.mark.parametrize("step", [0, 0.25])
@pytest.mark.parametrize("side", [-1, 1])
def test_detection_limit_is_censoring(side, step):
    X = generate_groups()
    X[:, 1] = -side * np.maximum(step * np.round(X[:, 1] / step) if step else X[:, 1], -0.25)
    posterior = dpmm.sample(pd.DataFrame(X, columns=["a", "b"]), **RUN)
    assert_recovered(posterior)
    assert posterior.bounds == {"b": (-0.25, None) if side < 0 else (None, 0.25)}
    assert f"b at or {'below -' if side < 0 else 'above '}0.25, in {np.sum(X[:, 1] == side / 4)} rows" in repr(
        posterior
    )
    np.testing.assert_allclose(posterior.clusters().covariances[:, 1, 1], 1, atol=0.4)
    simulated = posterior.simulate(5000, 0)[:, 1]
    assert np.mean(simulated == side / 4) == pytest.approx(np.mean(X[:, 1] == side / 4), abs=0.03)
    assert np.all(side * simulated <= 0.25)


def test_half_of_detection_limit_is_censored_at_limit():
    values = np.random.default_rng(0).lognormal(0, 1, 2000)
    posterior = dpmm.sample(np.log(np.where(values < 0.7, 0.35, values)), **SHORT_RUN)
    upper = posterior.get_intervals()[1][values < 0.7]
    np.testing.assert_allclose(np.exp(upper), 0.7, rtol=0.02)
    assert not posterior.partition().any()


@pytest.mark.parametrize(("value", "share"), [(0, 0.5), (-999, 0.05), (-999, 0.003), (5.25, 0.1)])
def test_point_mass_in_several_columns_makes_no_cluster(value, share):
    X = generate_groups(4) + 5
    X[: round(share * len(X)), 1:] = value
    posterior = dpmm.sample(X, **RUN)
    assert_recovered(posterior)
    assert posterior.point_masses == dict.fromkeys(["x2", "x3", "x4"], (value,))
    np.testing.assert_allclose(posterior.clusters().means[:, 1:], 5, atol=0.4)
    simulated = posterior.simulate(5000, 0)[:, 1:] == value
    assert simulated.all(axis=1).mean() == pytest.approx(share, abs=0.025)


def test_point_mass_probability_differs_between_clusters():
    X, shares = generate_groups() + 6, np.array([0.1, 0.5, 0.8])
    X[np.random.default_rng(0).random(len(X)) < shares[LABELS], 1] = 0
    observed = [np.mean(X[k == LABELS, 1] == 0) for k in range(3)]
    clusters = dpmm.sample(X, **RUN).clusters()
    np.testing.assert_allclose(clusters.point_mass_shares[np.argsort(clusters.means[:, 0]), 0], observed, atol=0.03)


def test_many_patterns_of_point_masses_are_simulated_with_their_frequencies():
    X = generate_groups(8) + 6
    X[:, 1:][np.random.default_rng(0).random((len(X), 7)) < np.linspace(0.1, 0.5, 7)] = 0
    posterior = dpmm.sample(X, **RUN)
    assert_recovered(posterior)
    np.testing.assert_allclose(np.mean(posterior.simulate(10_000, 0) == 0, axis=0), np.mean(X == 0, axis=0), atol=0.03)


@pytest.mark.parametrize("step", [0, 0.5])
def test_density_with_limit_and_point_mass_has_total_probability_one(step):
    values = np.random.default_rng(0).normal(size=600)
    values = np.maximum(step * np.round(values / step) if step else values, -0.5)
    values[:60] = -99
    posterior, x = dpmm.sample(values, **RUN), np.arange(-100, 20, 0.002) + 0.001
    assert (posterior.bounds, posterior.point_masses) == ({"x1": (-0.5, None)}, {"x1": (-99,)})
    atoms = 0 if step else np.exp(posterior.logpdf([-99, -0.5])).sum()  # in a rounded column they are spread out
    assert 0.002 * np.exp(posterior.logpdf(x[np.abs(x + 55) > 43])).sum() + atoms == pytest.approx(1, abs=0.01)


def test_declarations_replace_detection():
    X = generate_groups()
    X[:, 1] = np.maximum(X[:, 1], 0)
    declared = dpmm.sample(X, bounds={"x2": (0, 10)}, **SHORT_RUN)
    assert declared.bounds == {"x2": (0, 10)}
    assert declared.logpdf([[0, -0.1], [0, 10.1]]).tolist() == [-np.inf] * 2
    as_mass = dpmm.sample(X, point_masses={1: 0}, **SHORT_RUN)
    assert (as_mass.bounds, as_mass.point_masses) == ({}, {"x2": (0,)})
    assert dpmm.sample(X, bounds={1: (None, None)}, **SHORT_RUN).bounds == {}
    assert not dpmm.sample(X, dpmm.NormalWishart(0, 0.1, 5, 1), **SHORT_RUN).treatments


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bounds": {"x2": (0, None)}}, "column 'x2' has -.* at row .*, outside its bounds"),
        ({"bounds": {"y": (0, 1)}}, "bounds names the column 'y'"),
        ({"bounds": {0: (None, 99), "x1": (None, 99)}}, "names the column 'x1' twice"),
        ({"bounds": {0: 1}}, r"bounds\[0\] must be \(lower, upper\)"),
        ({"bounds": {0: (2, 1)}}, "lower bound below its upper"),
        ({"bounds": (0, 1)}, "bounds must be a mapping"),
        ({"point_masses": {0: "none"}}, r"point_masses\[0\] must be numeric"),
        ({"point_masses": {0: 99}, "bounds": {0: (None, 99)}}, "both a bound and a point mass"),
        ({"resolution": np.ones((3, 2))}, "resolution must have one step per column"),
    ],
)
def test_invalid_declaration_raises_input_error(options, message):
    with pytest.raises(dpmm.InputError, match=message):
        dpmm.sample(generate_groups(), **options)


@pytest.mark.parametrize("order", [[0, 1, 2], [2, 0, 1], [1, 2, 0]], ids=str)
def test_complete_total_is_kept_in_any_column_order(order):
    parts = generate_groups()
    X = np.c_[np.where(np.random.default_rng(0).random(parts.shape) < 0.5, np.nan, parts), parts.sum(axis=1)]
    frame = pd.DataFrame(X, columns=["a", "b", "total"]).iloc[:, order]
    posterior = dpmm.sample(frame, **RUN)
    assert "total" in posterior.columns
    assert adjusted_rand_index(posterior.partition(), LABELS) > 0.98
    kept = next(name for name in posterior.columns if name != "total")
    is_determined = frame[["a", "b"]].notna().any(axis=1)
    np.testing.assert_allclose(
        posterior.data[is_determined, posterior.columns.index(kept)], parts[is_determined, "ab".index(kept)], atol=1e-9
    )
    np.testing.assert_array_equal(posterior.logpdf(frame), posterior.logpdf(posterior.data))


def test_total_with_few_errors_is_left_out():
    X = generate_groups()
    X = np.c_[X, X.sum(axis=1) + 5 * (np.arange(len(X)) < 4)]
    posterior = dpmm.sample(X, **RUN)
    assert posterior.left_out == {"x3": "a linear combination of earlier columns, except in a few rows"}
    assert_recovered(posterior)


def test_group_on_hyperplane_has_bounded_density():
    X = generate_groups(3)
    X[LABELS == 0, 2] = X[LABELS == 0, 1]
    posterior = dpmm.sample(X, **RUN)
    assert np.all(posterior.trace["covariance"] >= 1e-8 * X.var(axis=0) * (1 - 1e-6))
    assert posterior.logpdf(X).max() < 15


def generate_table_with_every_treatment():
    X = generate_groups(3)[:120]
    X[:, 0], X[:, 1], X[:20, 2], X[[3, 50], [2, 1]] = X[:, 0].round(), np.maximum(X[:, 1], -0.3), -999, np.nan
    return np.c_[X, np.random.default_rng(0).normal(size=120)], np.arange(120) % 4


@pytest.mark.parametrize("name", ["default", "independent", "slice", "diagonal", "shared", "low_rank"])
def test_treatments_survive_checkpoint_and_file(name, tmp_path):
    X, weights = generate_table_with_every_treatment()
    settings = MODELS[name] | {"sample_weight": weights, "warmup": 70, "chains": 2, "seed": 0}
    expected = dpmm.sample(X, **settings, draws=30, threads=1)
    assert [kind for kind, _ in expected.treatments] == ["rounded", "censored", "point mass", "repeated"]
    dpmm.sample(X, **settings, draws=10, checkpoint=tmp_path / "chains.npz")
    dpmm.sample(X, **settings, draws=30, checkpoint=tmp_path / "chains.npz").save(tmp_path / "fit.npz")
    loaded = dpmm.load(tmp_path / "fit.npz")
    assert_identical(loaded, expected)
    assert repr(loaded) == repr(expected)
    np.testing.assert_equal(loaded.get_intervals(), expected.get_intervals())
    np.testing.assert_array_equal(loaded.simulate(50, 0), expected.simulate(50, 0))
    assert np.isfinite([loaded.loo(), loaded.certainty(), *loaded.density_band(X)]).all()


@pytest.mark.parametrize(
    "change", [{"bounds": {0: (None, 99)}}, {"point_masses": {0: 99}}, {"sample_weight": [2] * 360}]
)
def test_checkpoint_with_other_declarations_is_rejected(change, tmp_path):
    dpmm.sample(generate_groups(), **SHORT_RUN, checkpoint=tmp_path / "chains.npz")
    with pytest.raises(dpmm.InputError, match=f"different {next(iter(change))};"):
        dpmm.sample(generate_groups(), **SHORT_RUN, **change, checkpoint=tmp_path / "chains.npz")


def test_estimator_samples_limits_and_point_masses():
    X = generate_table_with_every_treatment()[0]
    rows, labels = DPGaussianMixture(draws=100, bounds={3: (-9, 9)}, random_state=0).fit(X).sample(2000)
    assert np.mean(rows[:, 2] == -999) == pytest.approx(20 / 119, abs=0.04)
    assert rows[:, 1].min() == -0.3
    assert adjusted_rand_index(labels, np.round(rows[:, 0] / 10)) > 0.9


def test_group_below_detection_limit_is_cluster():
    X = np.random.default_rng(0).normal(size=(len(LABELS), 3)) + 8 * LABELS[:, None]
    posterior = dpmm.sample(np.maximum(X, 4.5), **RUN)
    assert list(posterior.bounds.values()) == [(4.5, None)] * 3
    assert_recovered(posterior)


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        *((np.linspace(20, 40, 300), codes) for codes in [(-999, -888), (77, 88, 99), (-2, -1), (7777, 9999)]),
        *((np.arange(300) % 5 + 1, codes) for codes in [(9,), (-1,), (-9, -8, -7), (98, 99)]),
        (np.arange(300) % 2, (-999,)),
        (np.array([-3, -2, -1, 1, 2, 3] * 50), ()),
        (np.arange(300) % 7 - 2, ()),
        (2.0 ** (np.arange(300) % 8), ()),
    ],
)
def test_missing_value_codes_are_detected(values, codes):
    posterior = dpmm.sample(
        np.r_[values, np.repeat(codes, 20)], column_types="continuous", draws=10, warmup=0, chains=1, seed=0
    )
    assert (posterior.point_masses.get("x1", ()), posterior.bounds) == (codes, {})


@pytest.mark.parametrize("missing_share", [0, 0.1])
def test_total_of_zero_inflated_parts_is_left_out(missing_share):
    rng = np.random.default_rng(0)
    parts = (generate_groups(3) + 10) * (rng.random((len(LABELS), 3)) < [1, 0.7, 0.7])
    X = np.c_[parts.sum(axis=1), np.where(rng.random(parts.shape) < [0, missing_share, missing_share], np.nan, parts)]
    posterior = dpmm.sample(X, bounds={2: (-1, None)}, **RUN)
    assert {"x3", "x4"} <= set(posterior.columns)
    assert_recovered(posterior)
    assert np.isfinite(posterior.loo()).all()
    assert not np.any((posterior.data != 0) & (posterior.data < 1))


def test_simulated_noise_column_stays_near_data_when_groups_are_far_apart():
    X = generate_groups()
    X[:, 0] += 1000 * LABELS
    assert np.abs(dpmm.sample(X, dpmm.NormalWishart(), **RUN).simulate(50_000, 0)[:, 1]).max() < 15
