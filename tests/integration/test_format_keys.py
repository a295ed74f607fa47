"""The keys of format 3, as literals. Changing one requires a new format version and a migration.

posterior-2.npz holds `sample_fixture_model(20)`, and checkpoint-2.npz is the checkpoint of `sample_fixture_model(10)`.
The format-3 files are the same for `sample_recorded_model`, and expected-3.json has its log densities.
All were generated with DPMM_ISA=baseline, and must never be regenerated.

resumed-3.json has the log joint densities of the draws after the four in checkpoint-3.npz. They depend on the order in
which a sweep consumes random numbers, which is not part of the format, and so differ from those in posterior-3.npz.
"""

import json
import shutil

import numpy as np
import pytest
from scipy import stats

import dpmm
from tests.helpers import FORMATS_DIRECTORY, MODELS, SHORT_RUN, get_move_counts, read_archive, read_json

X = dpmm.datasets.iris().X[::4, :3].copy()
X[[3, 17, 17, 30], [1, 0, 2, 2]] = np.nan

POSTERIOR_HEADER_KEYS = {
    *("format", "version", "model", "column_names", "left_out", "schedule", "label_stride", "mixture_stride", "seed"),
    *("instruction_sets", "move_statistics", "automatic", "limits", "point_masses", "column_types"),
}
CHECKPOINT_HEADER_KEYS = POSTERIOR_HEADER_KEYS - {"label_stride", "mixture_stride", "move_statistics"} | {
    "inputs",
    "is_pilot",
}
MODEL_ARRAY_KEYS = ["columns/indices", "columns/offsets", "columns/scales", "columns/steps", "cells/margins"]
BASIC_TRACES = ["n_clusters", "alpha", "entropy", "log_joint"]
COMPONENT_KEYS = [
    *("components/size", "components/weight", "components/parameters/location", "components/parameters/factor"),
    *(f"components/predictive/{name}" for name in ("dof", "kappa", "location", "factor")),
]
# The learned hyperparameters and the label move of each model.
MODEL_KEYS = {
    "default": (["kappa", "dof", "covariance"], "gibbs"),
    "hierarchy": (["mean", "kappa", "dof", "covariance"], "gibbs"),
    "independent_hierarchy": (["mean", "mean_covariance", "dof", "covariance"], "gibbs"),
    "slice": (["kappa", "dof", "covariance"], "slice"),
    "diagonal": (["kappa", "dof", "variance"], "gibbs"),
    "known": (["mean"], "gibbs"),
    "shared": (["mean_covariance", "dof", "covariance"], "gibbs"),
}
GAMMA = {"kind": "Gamma", "shape": 2, "rate": 3}
DECLARATIONS = [
    (dpmm.Gamma(2, 3), GAMMA),
    (dpmm.InverseGamma(2, 3), {"kind": "InverseGamma", "shape": 2, "scale": 3}),
    (dpmm.Normal([1, 2], 3), {"kind": "Normal", "mean": [1, 2], "covariance": 3}),
    (dpmm.Gamma(2, 3, minimum=1), GAMMA | {"minimum": 1}),
    (dpmm.SpikeAndSlab(2), {"kind": "SpikeAndSlab", "variance": 2}),
    (
        dpmm.SharedCovariance(1, 2, 4, 5),
        {
            "kind": "SharedCovariance",
            "hierarchy": "standard",
            "mean": 1,
            "mean_covariance": 2,
            "dof": 4,
            "covariance": 5,
        },
    ),
    (
        dpmm.LowRankCovariance(3, 1, 2, 6, 4, 5),
        {
            "kind": "LowRankCovariance",
            "hierarchy": "standard",
            "rank": 3,
            "mean": 1,
            "mean_covariance": 2,
            "loading_precision": 6,
            "dof": 4,
            "variance": 5,
        },
    ),
    (
        dpmm.DirichletCategorical(2, levels=[[0, 1]], probabilities=[[0.5, 0.5]]),
        {"kind": "DirichletCategorical", "concentration": 2, "levels": [[0, 1]], "probabilities": [[0.5, 0.5]]},
    ),
    (dpmm.GammaPoisson(1, 2, "t"), {"kind": "GammaPoisson", "shape": 1, "rate": 2, "exposure": "t", "mean": None}),
    (dpmm.BetaBinomial(1, 2, ["n"]), {"kind": "BetaBinomial", "a": 1, "b": 2, "trials": ["n"], "mean": None}),
    (
        dpmm.DirichletMultinomial(2, total=5),
        {"kind": "DirichletMultinomial", "concentration": 2, "probabilities": None, "total": 5},
    ),
    (
        dpmm.StudentT(3, 1, 2, 4, 5),
        {"kind": "StudentT", "hierarchy": "standard", "tail_dof": 3}
        | {"mean": 1, "mean_covariance": 2, "dof": 4, "covariance": 5},
    ),
    (
        dpmm.LinearRegression("y", 1, 2, 3, 4),
        {"kind": "LinearRegression", "response": "y", "mean": 1, "kappa": 2, "dof": 3, "variance": 4}
        | {"covariate_mean": None, "covariate_covariance": None},
    ),
    (
        dpmm.Product([(["a", 2], dpmm.GammaPoisson(1, 2))]),
        {"kind": "Product", "blocks": [[["a", 2], dpmm.GammaPoisson(1, 2).to_dict()]]},
    ),
    (dpmm.Flat(), {"kind": "Flat"}),
    (dpmm.Wishart(4, 2), {"kind": "Wishart", "dof": 4, "scale": 2}),
    (dpmm.InverseWishart(4, 2), {"kind": "InverseWishart", "dof": 4, "scale": 2}),
    (dpmm.DirichletProcess(dpmm.Gamma(2, 3)), {"kind": "DirichletProcess", "alpha": GAMMA}),
    (dpmm.PitmanYor(2, 0.5), {"kind": "PitmanYor", "alpha": 2, "discount": 0.5}),
    (dpmm.FiniteDirichlet(2, 5), {"kind": "FiniteDirichlet", "alpha": 2, "components": 5}),
    (
        dpmm.MixtureOfFiniteMixtures(2, stats.poisson(3, loc=1)),
        {
            "kind": "MixtureOfFiniteMixtures",
            "alpha": 2,
            "components": {"kind": "scipy", "name": "poisson", "args": [3], "loc": 1},
        },
    ),
    (dpmm.Collapsed(5), {"kind": "Collapsed", "split_merge": 5}),
    (
        dpmm.Algorithm8(2, "mean", True, 5),
        {"kind": "Algorithm8", "m": 2, "auxiliary": "mean", "reuse": True, "split_merge": 5},
    ),
    (dpmm.Blocked(64, 2, 5), {"kind": "Blocked", "block_rows": 64, "scan_rows": 2, "split_merge": 5}),
    (dpmm.Slice(5), {"kind": "Slice", "split_merge": 5}),
    (
        dpmm.NormalWishart(1, dpmm.Gamma(2, 3), 4, 5),
        {"kind": "NormalWishart", "hierarchy": "standard", "mean": 1, "kappa": GAMMA, "dof": 4, "covariance": 5},
    ),
    (
        dpmm.NormalGamma(1, 2, 4, 5),
        {"kind": "NormalGamma", "hierarchy": "standard", "mean": 1, "kappa": 2, "dof": 4, "variance": 5},
    ),
    (
        dpmm.IndependentNormalWishart(1, 2, 4, hierarchy="gorur_rasmussen"),
        {
            "kind": "IndependentNormalWishart",
            "hierarchy": "gorur_rasmussen",
            "mean": 1,
            "mean_covariance": 2,
            "dof": 4,
            "covariance": None,
        },
    ),
    (
        dpmm.KnownCovariance(1, 2, 5),
        {"kind": "KnownCovariance", "hierarchy": "standard", "mean": 1, "mean_covariance": 2, "covariance": 5},
    ),
]


@pytest.mark.parametrize(("declaration", "expected"), DECLARATIONS, ids=[each["kind"] for _, each in DECLARATIONS])
def test_declaration_keys_are_stable(declaration, expected):
    assert json.loads(json.dumps(declaration.to_dict())) == expected
    assert dpmm.from_dict(expected) == declaration


def test_every_public_declaration_is_pinned():
    public_types = {each for name in dpmm.__all__ if hasattr(each := getattr(dpmm, name), "to_dict")} - {dpmm.Family}
    assert {type(declaration) for declaration, _ in DECLARATIONS} == public_types


@pytest.mark.parametrize("name", MODEL_KEYS)
def test_archive_keys_are_stable(name, tmp_path):
    dpmm.sample(X, **MODELS[name], **SHORT_RUN, checkpoint=tmp_path / "chains.npz").save(tmp_path / "fit.npz")
    learned, label_move = MODEL_KEYS[name]
    draw_keys = ["labels", *(f"trace/{each}" for each in BASIC_TRACES + learned), *COMPONENT_KEYS]

    header, arrays = read_archive(tmp_path / "fit.npz")
    assert set(header) == POSTERIOR_HEADER_KEYS
    assert (header["format"], header["version"]) == ("dpmm posterior", 3)
    assert set(header["model"]) == {"prior", "process", "sampler"}
    assert header["schedule"] == {"warmup": 30, "draws": 60, "thin": 1}
    assert {key: set(counts) for key, counts in header["move_statistics"].items()} == {
        key: {"proposals", "acceptances"} for key in ("label", "split", "merge", "incomplete_row")
    }
    assert set(arrays) == {"data", *MODEL_ARRAY_KEYS, *draw_keys}

    header, arrays = read_archive(tmp_path / "chains.npz")
    assert set(header) == CHECKPOINT_HEADER_KEYS
    assert (header["format"], header["version"]) == ("dpmm checkpoint", 3)
    assert set(header["inputs"]) == {
        "data",
        "sample_weight",
        "resolution",
        "bounds",
        "point_masses",
        "column_types",
        "prior",
        "chains",
        "init",
    }
    chain_keys = [
        *("sweep_count", "labels", "alpha", "imputed_rows", "parameters/location", "parameters/factor"),
        *(f"hyperparameters/{each}" for each in learned),
        *(f"moves/{label_move}/label_counts", "moves/imputation/incomplete_row_counts"),
        *("moves/split_merge/split_counts", "moves/split_merge/merge_counts"),
        *(f"draws/{key}" for key in ["label_stride", "mixture_stride", *draw_keys]),
    ]
    assert set(arrays) == {
        "row_order",
        *MODEL_ARRAY_KEYS,
        *(f"chains/{index}/{key}" for index in range(2) for key in chain_keys),
    }


def test_optional_keys_are_stable(tmp_path):
    table = np.random.default_rng(0).normal(size=(60, 2)).clip(-1)
    declarations = {"bounds": {0: (-1, None)}, "point_masses": {1: -1}, "sample_weight": np.arange(60) % 5}
    posterior = dpmm.sample(np.c_[table, 2 * table[:, 0]], dpmm.LowRankCovariance(), **declarations, **SHORT_RUN)
    posterior.save(tmp_path / "fit.npz")
    header, arrays = read_archive(tmp_path / "fit.npz")
    assert header["limits"] == [{"column": 0, "value": -1, "width": 0, "side": -1, "threshold": -1, "declared": True}]
    assert header["point_masses"] == [{"column": 1, "value": -1, "width": 0}]
    fields = ["location", "factor", "loading", "level_probability"]
    assert set(arrays) == {
        *("data", "labels", *MODEL_ARRAY_KEYS[:4], "columns/relations", "components/size", "components/weight"),
        *(f"rows/{name}" for name in ("weights", "sources", "positions", "frequencies")),
        *(f"patterns/{name}" for name in ("levels", "concentrations", "state_probabilities")),
        *(f"trace/{name}" for name in [*BASIC_TRACES, "mean_covariance", "loading_precision"]),
        *(f"components/{kind}/{name}" for kind in ("parameters", "predictive") for name in fields),
    }


def sample_fixture_model(draws, checkpoint=None):
    """Every value is explicit, so that a change of the defaults does not invalidate the checkpoint."""
    prior = dpmm.NormalWishart([6, 3, 4], dpmm.Gamma(2, 20), 6, dpmm.Gamma(2, [10, 20, 10]))
    model = prior, dpmm.DirichletProcess(dpmm.Gamma(1, 4)), dpmm.Collapsed(4)
    return dpmm.sample(
        X, *model, draws=draws, warmup=60, chains=2, seed=1, resolution=[0.1, 0.1, 0], checkpoint=checkpoint
    )


def test_stored_posterior_gives_expected_values():
    posterior = dpmm.load(FORMATS_DIRECTORY / "posterior-2.npz")
    expected = read_json(FORMATS_DIRECTORY / "expected-2.json")
    np.testing.assert_array_equal(posterior.data, X)
    np.testing.assert_allclose(posterior.logpdf(X[:5]), expected["logpdf"])
    np.testing.assert_allclose(posterior.components(1, 19).covariances, expected["covariances"])
    assert posterior.partition().tolist() == expected["partition"]
    assert get_move_counts(posterior) == (expected["proposals"], expected["acceptances"])
    assert posterior.instruction_sets == ("baseline",)


@pytest.mark.skipif("baseline" not in dpmm.instruction_sets(), reason="the baseline instruction set is not built")
def test_stored_checkpoint_resumes_to_stored_posterior(tmp_path):
    resumed = sample_fixture_model(20, shutil.copy(FORMATS_DIRECTORY / "checkpoint-2.npz", tmp_path))
    expected = dpmm.load(FORMATS_DIRECTORY / "posterior-2.npz")
    np.testing.assert_array_equal(resumed.labels, expected.labels)
    for name, values in expected.trace.items():
        np.testing.assert_allclose(resumed.trace[name], values, rtol=1e-9, err_msg=name)
    assert get_move_counts(resumed) == get_move_counts(expected)
    assert resumed.instruction_sets == ("baseline",)


def sample_recorded_model(draws, checkpoint=None):
    """The checkpoint holds the resolved model, so a change of the defaults or of the detection does not affect it."""
    table = np.c_[X[:, :2].clip([5, 0], None), np.where(X[:, 2] > 5.5, -999, X[:, 2])]
    settings = {"bounds": {0: (5, None)}, "sample_weight": np.arange(len(X)) % 4, "warmup": 60, "chains": 2, "seed": 1}
    return dpmm.sample(table, dpmm.LowRankCovariance(), **settings, draws=draws, checkpoint=checkpoint)


@pytest.mark.usefixtures("baseline_instruction_set")
def test_format_3_posterior_gives_expected_values_and_checkpoint_resumes(tmp_path):
    stored = dpmm.load(FORMATS_DIRECTORY / "posterior-3.npz")
    assert (stored.bounds, stored.point_masses) == ({"x1": (5, None)}, {"x3": (-999,)})
    np.testing.assert_allclose(stored.logpdf(stored.data), read_json(FORMATS_DIRECTORY / "expected-3.json"))
    resumed = sample_recorded_model(20, shutil.copy(FORMATS_DIRECTORY / "checkpoint-3.npz", tmp_path))
    np.testing.assert_array_equal(resumed.labels[:, :4], stored.labels[:, :4])
    expected = np.c_[stored.trace["log_joint"][:, :4], read_json(FORMATS_DIRECTORY / "resumed-3.json")]
    np.testing.assert_allclose(resumed.trace["log_joint"], expected, rtol=1e-9)
