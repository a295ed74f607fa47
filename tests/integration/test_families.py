"""Every family besides the Gaussians, through the library and the runner."""

import pickle
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import dpmm
from dpmm.testing import FamilyCheckError, check_family
from tests.helpers import SHORT_RUN, assert_identical, read_csv, read_json

N = 200
LABELS = np.repeat([0, 1], [120, 80])


@dataclass(frozen=True, eq=False, repr=False)
class Exponential(dpmm.Family, kind="tests.Exponential"):
    shape: float = 2
    rate: float | dpmm.Gamma = 1

    def compute_log_likelihood(self, parameters, rows):
        return np.nansum(np.log(parameters["rate"]) - parameters["rate"] * rows[:, None], axis=2)

    def sample_parameters(self, values, size, d, rng):
        return {"rate": rng.gamma(values["shape"], 1 / values["rate"], (size, d))}

    def update_parameters(self, parameters, rows, labels, values, rng):
        members = np.eye(len(parameters["rate"]))[labels].T
        shapes, rates = values["shape"] + members @ ~np.isnan(rows), values["rate"] + members @ np.nan_to_num(rows)
        return {"rate": rng.gamma(shapes, 1 / rates)}

    def sample_rows(self, parameters, indices, rng):
        return rng.exponential(1 / parameters["rate"][indices])

    def compute_moments(self, parameters):
        return 1 / parameters["rate"], parameters["rate"] ** -2.0


def generate_table():
    rng = np.random.default_rng(0)
    is_second, x = LABELS[:, None] == 1, rng.uniform(0, 10, N)
    years, trials = rng.uniform(0.5, 4, N), rng.integers(10, 30, N)
    columns = {
        "count": rng.poisson(np.where(is_second, [12, 1, 6], [1, 9, 3]) * years[:, None]),
        "hit": rng.binomial(trials[:, None], np.where(is_second, [0.8, 0.1], [0.2, 0.5])),
        "item": np.array(["no", "yes"])[(rng.random((N, 6)) < np.where(is_second, 0.95, 0.05)) * 1],
        "t": rng.standard_t(4, (N, 2)) + 20 * is_second,
        "time": rng.exponential(np.where(is_second, 20, 0.2), (N, 4)),
    }
    table = pd.concat([pd.DataFrame(cells).add_prefix(name) for name, cells in columns.items()], axis=1)
    table = table.assign(years=years, trials=trials, x=x, y=np.where(LABELS, 30 - x, 1 + x) + rng.normal(0, 0.5, N))
    return table.mask(rng.random(table.shape) < 0.01)


TABLE = generate_table()
CASES = {
    "categorical": (dpmm.DirichletCategorical(), TABLE.filter(like="item")),
    "poisson": (dpmm.GammaPoisson(exposure="years"), TABLE.filter(regex="count|years")),
    "binomial": (dpmm.BetaBinomial(trials="trials"), TABLE.filter(regex="hit|trials")),
    "multinomial": (dpmm.DirichletMultinomial(), TABLE.filter(like="count")),
    "student": (dpmm.StudentT(dpmm.Gamma(2, 0.3)), TABLE[["t0", "t1"]]),
    "regression": (dpmm.LinearRegression("y"), TABLE[["y", "x"]]),
    "numpy": (Exponential(1, 1), TABLE.filter(like="time")),
    "product": (
        dpmm.Product(
            [
                ("x", dpmm.LinearRegression("y")),
                (["t1", "t0"], dpmm.NormalWishart()),
                (["item0", "item1"], dpmm.DirichletCategorical()),
                (["count1"], dpmm.GammaPoisson(exposure="years")),
            ]
        ),
        TABLE,
    ),
    "non_conjugate_product": (
        dpmm.Product([(["t0", "t1"], dpmm.SharedCovariance()), (["time0", "time1"], Exponential(1, 1))]),
        TABLE,
    ),
}
parametrize_cases = pytest.mark.parametrize(("prior", "table"), CASES.values(), ids=CASES)


@parametrize_cases
def test_summaries_and_plots_work(prior, table):
    posterior = dpmm.sample(table, prior, **SHORT_RUN | {"warmup": 100})
    assert dpmm.adjusted_rand_index(LABELS, posterior.partition()) > 0.9
    assert np.mean(posterior.predict(table) == posterior.partition()) > 0.99
    log_densities = posterior.logpdf(table)
    assert -0.4 < np.median(posterior.loo() - log_densities) < 0
    simulated = posterior.simulate(2000, seed=0)
    assert np.median(posterior.logpdf(simulated)) == pytest.approx(np.median(log_densities), abs=0.8)
    band = posterior.density_band(table[:5])
    assert np.all((band.lower <= band.mean * (1 + 1e-9)) & (band.mean <= band.upper * (1 + 1e-9)))
    assert 0.35 < posterior.compute_outlier_scores().mean() < 0.65
    summary = pickle.loads(pickle.dumps(posterior)).clusters().to_frame()
    assert np.all((summary.lower <= summary.estimate) & (summary.estimate <= summary.upper))
    assert len(posterior.components(0, 0).weights) == posterior.trace["n_clusters"][0, 0]
    assert set(posterior.to_arviz().posterior) >= set(posterior.prior.list_learned())
    for plot in (dpmm.plot.fit, dpmm.plot.profiles, dpmm.plot.pairs):
        assert plot(posterior, Figure().subplots()).get_legend()


@parametrize_cases
def test_resumed_and_loaded_fit_is_identical(prior, table, tmp_path):
    run, checkpoint = SHORT_RUN | {"warmup": 60, "draws": 20}, tmp_path / "checkpoint.npz"
    expected = dpmm.sample(table, prior, **run, threads=1)
    dpmm.sample(table, prior, **run | {"draws": 10}, checkpoint=checkpoint)
    dpmm.sample(table, prior, **run, checkpoint=checkpoint).save(tmp_path / "posterior.npz")
    assert_identical(actual := dpmm.load(tmp_path / "posterior.npz"), expected)
    assert actual.prior == expected.prior


def test_parameters_are_in_the_datas_units():
    def fit(name):
        return dpmm.sample(*CASES[name][::-1], **SHORT_RUN).clusters()

    assert_allclose(fit("poisson").rates, [[1, 9, 3], [12, 1, 6]], rtol=0.15)
    assert_allclose(fit("binomial").probabilities, [[0.2, 0.5], [0.8, 0.1]], atol=0.03)
    assert_allclose(fit("multinomial").probabilities, np.divide([[1, 9, 3], [12, 1, 6]], [[13], [19]]), atol=0.03)
    assert_allclose(fit("product").coefficients, [[1, 1], [30, -1]], atol=0.25)


def test_regression_does_not_depend_on_covariates_origin_or_units():
    table = TABLE[["y", "x"]].dropna()
    original = dpmm.sample(table, dpmm.LinearRegression("y"), **SHORT_RUN).clusters().coefficients
    moved = dpmm.sample(table.assign(x=1e9 + 1e3 * table.x), dpmm.LinearRegression("y"), **SHORT_RUN).clusters()
    assert_allclose(1e3 * moved.coefficients[:, 1], original[:, 1], atol=0.02)


def test_curves_follow_polynomial_terms():
    rng, x = np.random.default_rng(0), np.linspace(-2, 2, 100)
    posterior = dpmm.sample(np.c_[x, x**2, 3 * x**2 + rng.normal(0, 0.1, 100)], dpmm.LinearRegression(2), **SHORT_RUN)
    grid, means = dpmm.plot.curves(posterior, Figure().subplots()).lines[-1].get_data()
    assert_allclose(means, 3 * grid**2, atol=0.1)


@pytest.mark.parametrize(
    ("prior", "table", "message"),
    [
        (dpmm.GammaPoisson(), {"a": [1, 2], "b": [3, -1]}, "GammaPoisson needs counts.* column 'b' has -1 at row 1"),
        (dpmm.DirichletMultinomial(), {"a": [1, 2.5], "b": [3, 1]}, "column 'a' has 2.5 at row 1"),
        (dpmm.GammaPoisson(exposure="b"), {"a": [1, 2], "b": [3, 0]}, "exposure.* column 'b' has 0 at row 1"),
        (dpmm.BetaBinomial(trials=3), {"a": [1, 4]}, "more successes than trials.* column 'a' has 4 at row 1"),
        (dpmm.BetaBinomial(trials=["n"]), {"n": [3, 3], "a": [4, 1]}, r"trials=\['n'\].* column 'a' has 4 at row 0"),
        (dpmm.BetaBinomial(trials=["n"]), {"n": [3], "a": [1], "b": [1]}, "trials names 1 column.* but 2 other"),
        (dpmm.DirichletCategorical(), {"a": [1, 2, 3.5, 4, 5, 6]}, "not measurements.* column 'a' has 3.5 at row 2"),
        (dpmm.DirichletCategorical(levels=[[0, 1]]), {"a": [1, 2]}, "among its levels.* column 'a' has 2 at row 1"),
        (
            dpmm.NormalWishart(),
            {"a": [1, 2, 4], "b": [None, "u", "v"]},
            "needs numbers, but column 'b' has 'u' at row 1",
        ),
        (dpmm.LinearRegression("c"), {"a": [1, 2], "b": [3, 1]}, "response names the column 'c'"),
        (dpmm.Product([("b", dpmm.GammaPoisson())]), {"a": [-1, 2], "b": [3, -2]}, "column 'b' has -2 at row 1"),
        (dpmm.Product([("a", dpmm.GammaPoisson()), (0, dpmm.StudentT())]), {"a": [1, 2]}, "column 'a' twice"),
    ],
    ids=range(12),
)
def test_unsuitable_cell_error_names_column_and_row(prior, table, message):
    with pytest.raises(dpmm.InputError, match=message):
        dpmm.sample(pd.DataFrame(table), prior)


def test_error_names_given_row_of_weighted_table_and_of_new_rows():
    with pytest.raises(dpmm.InputError, match=r"at row 1$"):
        dpmm.sample([1, -1], dpmm.GammaPoisson(), sample_weight=[5, 1])
    with pytest.raises(dpmm.InputError, match=r"column 'x1' has 0\.5 at row 2"):
        dpmm.sample([1, 2], dpmm.GammaPoisson(), **SHORT_RUN).logpdf([1, 2, 0.5])


# ---- check_family


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prior", "options"),
    [
        (dpmm.DirichletCategorical(), {"d": 3, "missing_share": 0.2}),
        (dpmm.GammaPoisson(dpmm.Gamma(3, 1), exposure="years"), {"X": CASES["poisson"][1]}),
        (dpmm.BetaBinomial(2, dpmm.Gamma(3, 1), trials=9), {"d": 2, "sampler": dpmm.Slice()}),
        (dpmm.DirichletMultinomial(dpmm.Gamma(3, 1), total=12), {"d": 3}),
        (dpmm.LinearRegression(0), {"d": 3}),
        (dpmm.Product([([2, 0], dpmm.StudentT(3)), (1, Exponential())]), {"missing_share": 0.1}),
    ],
    ids=["categorical", "poisson", "binomial", "multinomial", "regression", "product"],
)
def test_check_family_passes_correct_family(prior, options):
    assert len(check_family(prior, **options, replicate_count=300)) >= 6


class WrongUpdate(Exponential, kind="tests.WrongUpdate"):
    def update_parameters(self, parameters, rows, labels, values, rng):
        return super().update_parameters(parameters, rows, labels, values | {"shape": values["shape"] + 1}, rng)


class WrongDensity(Exponential, kind="tests.WrongDensity"):
    def compute_log_likelihood(self, parameters, rows):
        return stats.expon.logpdf(rows[:, None], scale=parameters["rate"]).sum(axis=2)


class NoUpdate(Exponential, kind="tests.NoUpdate"):
    def update_parameters(self, parameters, rows, labels, values, rng):
        return parameters


@pytest.mark.slow
@pytest.mark.parametrize("family", [WrongUpdate(), WrongDensity(), NoUpdate()], ids=lambda family: family.describe())
def test_check_family_fails_wrong_family(family):
    with pytest.raises(FamilyCheckError, match=family.describe()):
        check_family(family, d=2, replicate_count=300)


def test_invalid_density_error_names_method():
    class Unmasked(Exponential, kind="tests.Unmasked"):
        def compute_log_likelihood(self, parameters, rows):
            return stats.expon.logpdf(rows[:, None], scale=1 / parameters["rate"]).sum(axis=2)

    with pytest.raises(dpmm.InputError, match=r"Unmasked\.compute_log_likelihood returned nan"):
        dpmm.sample([1, 2, np.nan], Unmasked(), **SHORT_RUN)


# ---- The runner


@pytest.mark.parametrize(
    ("overrides", "kind"),
    [
        ("prior=categorical dataset.columns=[item0,item1,item2,item3,item4]", "DirichletCategorical"),
        ("prior=poisson prior.exposure=years dataset.columns=[count0,count1,years]", "GammaPoisson"),
        ("prior=binomial prior.trials=trials dataset.columns=[hit0,hit1,trials]", "BetaBinomial"),
        ("prior=multinomial dataset.columns=[count0,count1,count2]", "DirichletMultinomial"),
        ("prior=regression prior.response=y dataset.columns=[x,y]", "LinearRegression"),
        ("prior=product prior.blocks=[[[t0,t1],{kind:StudentT}],[count0,{kind:GammaPoisson}]]", "Product"),
        ("dataset.columns=[t0,t1,item0] dataset.column_types={item0:ordinal}", "Product"),
    ],
    ids=range(7),
)
def test_runner_fits_each_family(overrides, kind, run_command):
    TABLE.assign(label=LABELS).to_csv("table.csv", index=False)
    common = "dataset=file dataset.path=table.csv dataset.label=label quick=true chains=2 hydra.run.dir=run"
    run_command("dpmm", *common.split(), *overrides.split(), f"figures={kind == 'DirichletCategorical'}")
    metrics = read_json("run/metrics.json")
    assert read_json("run/provenance.json")["model"]["prior"]["kind"] == kind
    assert metrics["ari"] > 0.9
    assert metrics["heldout_log_density"] == pytest.approx(metrics["loo_log_density"], abs=0.8)
    assert len(read_csv(Path("run/labels.csv"))) == N


def test_file_text_columns_are_read_on_request_or_without_measurements(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("x,pain,size\n1.5,None,1\n2.5, mild,3+\n0.5,NA,2\n4.5,mild,1\n")
    data = dpmm.read_table(path, exclude="size")
    assert data.columns == ("x",)
    assert "dataset.column_types" in data.notes[-1]
    data = dpmm.read_table(path, column_types={"pain": "categorical", 3: "ordinal"})
    assert data.levels == {"pain": ("None", "mild"), "size": ("1", "2", "3+")}
    assert_array_equal(data.X[:, 1], [0, 1, np.nan, 1])
    assert dpmm.sample(data, **SHORT_RUN).column_types == {"x": "continuous", "pain": "categorical", "size": "ordinal"}
    for header in ("class,first,second\n", ""):
        path.write_text(header + "a,yes,no\nb,no,no\na,yes,yes\n")
        data = dpmm.read_table(path)
        assert (len(data), len(data.levels)) == (3, 2 if header else 3)


def test_overdispersed_counts_warn():
    rng = np.random.default_rng(0)
    with pytest.warns(UserWarning, match="The 60 rows have .* components.* DirichletMultinomial"):
        dpmm.sample(rng.multinomial(5000, rng.dirichlet(np.ones(8), 60)), dpmm.DirichletMultinomial(), **SHORT_RUN)


@pytest.mark.parametrize("response", ["y", 3])
def test_identifiers_are_not_covariates(response):
    table = pd.DataFrame({"rownames": range(N), "name": [f"n{i}" for i in range(N)], "x": TABLE.x, "y": TABLE.y})
    posterior = dpmm.sample(table, dpmm.LinearRegression(response), **SHORT_RUN)
    assert [*posterior.left_out] == ["rownames", "name"]
    assert_allclose(posterior.clusters().coefficients, [[1, 1], [30, -1]], atol=0.25)


@pytest.mark.parametrize(
    "prior",
    [
        dpmm.DirichletCategorical(),
        dpmm.GammaPoisson(),
        dpmm.BetaBinomial(),
        dpmm.DirichletMultinomial(),
        dpmm.StudentT(),
    ],
    ids=lambda prior: prior.kind,
)
def test_data_are_simulated_from_prior(prior):
    for X in (
        dpmm.datasets.from_prior(50, 2, prior).X,
        dpmm.DirichletProcess(1).sample_measure(prior, 0).simulate(50, 0)[0],
    ):
        assert np.isfinite(dpmm.sample(X, prior, **SHORT_RUN).logpdf(X)).all()
