"""The types of columns, and default fits of mixed tables."""

import datetime as dt

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import dpmm
from tests.helpers import SHORT_RUN, assert_identical, resolve_model

RUN = {"draws": 150, "warmup": 150, "chains": 2, "seed": 0}
N = 360
LABELS = np.repeat([0, 1, 2], [150, 120, 90])


def generate_measurements(rng):
    return rng.normal(size=(N, 2)) + 7 * np.eye(3, 2)[LABELS]


def sample_levels(probabilities, rng):
    return np.count_nonzero(rng.random((*probabilities.shape[:-1], 1)) > probabilities.cumsum(-1)[..., :-1], axis=-1)


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    X = generate_measurements(rng)
    grades = np.array(["low", "medium", "high"])[np.where(rng.random(N) < 0.8, LABELS, 1)]
    return pd.DataFrame(
        {
            "patient": [f"P{index}" for index in range(N)],
            "height": X[:, 0],
            "smoker": (LABELS == 0) | (rng.random(N) < 0.2),
            "site": np.where(rng.random(N) < 0.05, None, rng.choice(["Oslo", "Lima", "Pune"], N)),
            "weight": X[:, 1],
            "grade": pd.Categorical(grades, ["low", "medium", "high"], ordered=True),
            "visits": rng.poisson(np.array([0.5, 2, 5])[LABELS]),
            "seen": pd.date_range("2024-01-01", periods=N),
            "record_id": rng.permutation(N) + 1000,
        }
    )


@pytest.fixture(scope="module")
def posterior(frame):
    return dpmm.sample(frame, **RUN)


def test_types_are_inferred_recorded_and_printed(posterior):
    assert posterior.column_types == {
        "height": "continuous",
        "smoker": "categorical",
        "site": "categorical",
        "weight": "continuous",
        "grade": "ordinal",
        "visits": "count",
    }
    assert posterior.levels == {"smoker": (0, 1), "site": ("Lima", "Oslo", "Pune"), "grade": ("low", "medium", "high")}
    assert posterior.left_out == {"patient": "identifiers or free text", "seen": "dates", "record_id": "identifiers"}
    assert "categorical smoker, site" in repr(posterior)
    assert dpmm.adjusted_rand_index(LABELS, posterior.partition()) > 0.98


def test_summaries_are_in_each_columns_terms(posterior, frame):
    clusters = posterior.clusters()
    table = clusters.to_frame().fillna({"level": ""}).set_index(["cluster", "column", "statistic", "level"])
    assert table.estimate[0, "smoker", "probability", "1"] > 0.98
    assert clusters.means[0, posterior.columns.index("smoker")] > 0.98
    for k in range(3):
        rate = table.loc[k, "visits", "rate", ""]
        assert rate.lower < frame.visits[k == LABELS].mean() < rate.upper
        assert table.estimate[k, "height", "mean", ""] == pytest.approx(frame.height[k == LABELS].mean(), abs=0.1)
    assert clusters.relevance["site"] < 0.02
    assert clusters.relevance["height"] > 0.85
    assert all(name in repr(clusters) for name in (*posterior.columns, "P(Oslo)"))
    assert clusters.to_frame("polars").shape == (len(table), 8)
    assert clusters.covariances.shape == (3, 6, 6)


def test_simulated_rows_are_valid_and_can_be_scored(posterior, frame):
    simulated = pd.DataFrame(posterior.simulate(2000, seed=0), columns=posterior.columns).infer_objects()
    for name, levels in posterior.levels.items():
        assert set(simulated[name]) == set(levels)
    assert_array_equal(simulated.visits, simulated.visits.abs().round())
    assert simulated.visits.mean() == pytest.approx(frame.visits.mean(), rel=0.1)
    assert_array_equal(posterior.logpdf(simulated), posterior.logpdf(simulated.to_numpy()))


def test_new_rows_may_be_text_or_level_numbers(posterior, frame):
    expected = posterior.logpdf(posterior.data)
    for rows in (frame, frame.iloc[:, ::-1], frame.to_numpy(), pl.from_pandas(frame), pa.table(frame)):
        assert_allclose(posterior.logpdf(rows), expected)


def test_unseen_level_is_missing_cell_with_small_probability(posterior, frame):
    unseen, missing = frame[:20].assign(site="Perth"), frame[:20].assign(site=None)
    assert_allclose(posterior.predict_proba(unseen), posterior.predict_proba(missing))
    assert_allclose(posterior.logpdf(unseen), posterior.logpdf(missing) - np.log(N + 1))


def test_level_probabilities_sum_to_marginal_density(posterior, frame):
    by_level = [posterior.logpdf(frame[:20].assign(site=level)) for level in posterior.levels["site"]]
    assert_allclose(np.logaddexp.reduce(by_level), posterior.logpdf(frame[:20].assign(site=None)))


def test_mixed_fit_is_saved_resumed_and_repeated(frame, tmp_path):
    expected, checkpoint = dpmm.sample(frame, **SHORT_RUN | {"warmup": 70}), tmp_path / "checkpoint.npz"
    dpmm.sample(frame, **SHORT_RUN | {"draws": 10, "warmup": 70}, checkpoint=checkpoint)
    dpmm.sample(frame, **SHORT_RUN | {"warmup": 70}, checkpoint=checkpoint).save(tmp_path / "posterior.npz")
    actual = dpmm.load(tmp_path / "posterior.npz")
    assert_identical(actual, expected)
    assert (actual.column_types, actual.levels) == (expected.column_types, expected.levels)
    assert_array_equal(actual.logpdf(frame), expected.logpdf(frame))
    assert dpmm.sample(frame, actual.prior, **SHORT_RUN).column_types == expected.column_types
    with pytest.raises(dpmm.InputError, match="different column_types"):
        dpmm.sample(frame, **SHORT_RUN, column_types={"visits": "categorical"}, checkpoint=checkpoint)


def test_frame_libraries_agree(frame):
    models = [resolve_model(each) for each in (frame, pl.from_pandas(frame.drop(columns="grade")), pa.table(frame))]
    assert all(model.preprocessing.types[2].labels == ("Lima", "Oslo", "Pune") for model in models)
    grades = pl.Series("grade", frame.grade.tolist(), pl.Enum(["low", "medium", "high"]))
    assert dpmm.sample(grades, **SHORT_RUN).levels == {"grade": ("low", "medium", "high")}


UNRELATED_COLUMNS = {
    "text": lambda rng: rng.choice(["a", "b", "c", "d"], (N, 1)),
    "binary": lambda rng: rng.integers(2, size=(N, 1)),
    "rating": lambda rng: rng.choice([1, 2, 3, 4, 5], (N, 1), p=[0.3, 0.05, 0.1, 0.15, 0.4]),
    "years": lambda rng: rng.choice([2001, 2006, 2015], (N, 1)),
    "many_sites": lambda rng: rng.choice(np.arange(1, 21), (N, 1), p=np.tile([0.015, 0.085], 10)),
    "overdispersed_count": lambda rng: rng.negative_binomial(1, 0.3, (N, 1)),
    "one_hot": lambda rng: np.eye(4)[rng.integers(4, size=N)],
    "five_codes": lambda rng: rng.integers(3, size=(N, 5)),
}


@pytest.mark.parametrize("generate", UNRELATED_COLUMNS.values(), ids=UNRELATED_COLUMNS)
def test_unrelated_columns_do_not_multiply_clusters(generate):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(generate_measurements(rng)).join(pd.DataFrame(generate(rng)).add_prefix("code"))
    posterior = dpmm.sample(table, **RUN)
    assert dpmm.adjusted_rand_index(LABELS, posterior.partition()) > 0.98
    assert max(value for name, value in posterior.clusters().relevance.items() if name.startswith("code")) < 0.03


@pytest.mark.parametrize(("class_count", "concentration", "item_count"), [(1, 1, 10), (2, 2, 12), (6, 0.5, 16)])
def test_latent_classes_are_recovered(class_count, concentration, item_count):
    rng = np.random.default_rng(2)
    labels = rng.integers(class_count, size=600)
    probabilities = rng.dirichlet([concentration] * 3, (class_count, item_count))
    X = sample_levels(probabilities[labels], rng)
    ideal = np.log(probabilities[:, range(item_count), X]).sum(axis=2).argmax(axis=0)
    actual = dpmm.sample(X, **RUN).partition()
    assert actual.max() + 1 == class_count
    assert dpmm.adjusted_rand_index(labels, actual) > dpmm.adjusted_rand_index(labels, ideal) - 0.08


def test_classes_without_valley_are_not_merged():
    """Their Bhattacharyya distance is 0.52, at which two Gaussians have almost no valley."""
    rng, labels = np.random.default_rng(0), np.arange(1500) % 2
    X = rng.random((1500, 6)) < np.where(labels, 0.7, 0.3)[:, None]
    assert len(dpmm.sample(X, **RUN).clusters()) == 2


def test_large_counts_and_binned_measurements_are_latent_gaussians():
    rng = np.random.default_rng(0)
    x = rng.normal(size=N)
    table = {"x": x, "band": np.digitize(x, [-1, -0.3, 0.3, 1]) + 1, "days": rng.negative_binomial(1, 0.03, N)}
    posterior = dpmm.sample(pd.DataFrame(table), **RUN)
    assert posterior.column_types == {"x": "continuous", "band": "ordinal", "days": "count"}
    assert "band (latent Gaussian)" in repr(posterior)
    assert len(clusters := posterior.clusters()) == 1
    assert clusters.to_frame().query("column == 'band'").estimate.sum() == pytest.approx(1)
    _, bands, days = posterior.simulate(1000, seed=0).T
    assert set(bands) == {1, 2, 3, 4, 5}
    assert_array_equal(days, np.abs(days).round())


def test_many_overdispersed_counts_are_not_poisson():
    rng = np.random.default_rng(0)
    rates = rng.uniform(1, 6, (3, 12))[LABELS]
    assert isinstance(resolve_model(rng.poisson(rates)).family, dpmm.GammaPoisson)
    assert isinstance(resolve_model(rng.poisson(rates * rng.exponential(size=rates.shape))).family, dpmm.NormalWishart)


def test_declared_types_override_inferred_ones(frame):
    types = {"smoker": "continuous", 6: "categorical", "patient": "categorical"}
    actual = dpmm.sample(frame, **SHORT_RUN, column_types=types).column_types
    assert [actual[name] for name in ("smoker", "visits", "patient")] == ["continuous", "categorical", "categorical"]
    assert isinstance(resolve_model(frame[["smoker", "visits"]], column_types="continuous").family, dpmm.NormalWishart)


def test_frequency_table_equals_repeated_rows():
    rng = np.random.default_rng(0)
    rows = np.array(["no", "yes"])[np.indices((2, 2, 2)).reshape(3, -1).T]
    weights = rng.integers(0, 30, 8)
    actual = dpmm.sample(rows, sample_weight=weights, **SHORT_RUN)
    assert_array_equal(actual.logpdf(rows), dpmm.sample(rows.repeat(weights, axis=0), **SHORT_RUN).logpdf(rows))


def test_blanks_and_surrounding_spaces_are_not_levels():
    posterior = dpmm.sample(["yes", " yes ", "no", "", None, np.nan, "no"], **SHORT_RUN)
    assert_array_equal(posterior.data[:, 0], [1, 1, 0, np.nan, np.nan, np.nan, 0])


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"x": ["1.5", "2.25", "?"]}, {}, "column 'x' has numbers stored as text"),
        ({"x": [None, "a"]}, {"column_types": "count"}, "needs numbers, but column 'x' has 'a' at row 1"),
        ({"x": [1, 2.5]}, {"column_types": "count"}, "column 'x' has 2.5 at row 1"),
        ({"x": [1, 2]}, {"column_types": {"x": "binary"}}, r"column_types\['x'\] must be one of"),
        ({"x": [1, 2]}, {"column_types": {"y": "count"}}, "column_types names the column 'y'"),
        ({"x": [1, 2]}, {"column_types": "categorical", "prior": dpmm.NormalWishart()}, "models it as continuous"),
        ({"x": [dt.datetime(2024, 1, 1)] * 2}, {}, "no column to model: 'x' holds dates"),
    ],
    ids=range(7),
)
def test_invalid_column_error_names_cause(table, options, message):
    with pytest.raises(dpmm.InputError, match=message):
        dpmm.sample(pd.DataFrame(table), **options)


def test_bimodal_scale_defines_clusters():
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=(N, 2)), rng.normal(2 + 6 * (LABELS > 0), 0.8).round().clip(0, 10)]
    assert dpmm.adjusted_rand_index(LABELS > 0, dpmm.sample(X, **RUN).partition()) > 0.98


@pytest.mark.parametrize("levels", [[1, 2, 3, 4, 5], [0.5, 1, 2]], ids=str)
def test_lone_or_unrelated_scale_defines_no_cluster(levels):
    rng = np.random.default_rng(0)
    assert len(dpmm.sample(cells := rng.choice(levels, N), **RUN).clusters()) == 1
    assert len(dpmm.sample(np.c_[generate_measurements(rng), cells], **RUN).clusters()) == 3


def test_rating_scale_is_latent_gaussian_but_nominal_codes_are_not():
    rng = np.random.default_rng(0)
    ratings = np.digitize(rng.normal(size=(N, 1)) + rng.normal(size=(N, 6)), [-2, -0.7, 0.7, 2])
    assert len(dpmm.sample(ratings, **RUN).clusters()) == 1
    codes = sample_levels(rng.dirichlet(np.ones(5), (3, 6))[LABELS], rng)
    assert isinstance(resolve_model(codes).family, dpmm.DirichletCategorical)


def test_intervals_are_levels_and_date_objects_are_left_out(frame):
    table = pd.DataFrame({"band": pd.cut(frame.height, [-9, 3, 19]), "day": frame.seen.dt.date})
    posterior = dpmm.sample(table.assign(month=frame.seen.dt.to_period("M")), **SHORT_RUN)
    assert posterior.levels == {"band": ("(-9, 3]", "(3, 19]")}
    assert posterior.left_out == {"day": "dates", "month": "dates"}


def test_numbers_in_new_frame_match_numeral_labels(frame):
    table = frame[["height"]].assign(arm=np.where(LABELS == 1, "1", "2"))
    posterior = dpmm.sample(table, **SHORT_RUN)
    assert_array_equal(posterior.logpdf(table.astype({"arm": int})), posterior.logpdf(table))
