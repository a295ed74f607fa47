"""Storage limits, numerical stability and side effects of `sample`."""

import subprocess
import sys

import numpy as np
import pytest
from scipy import special

import dpmm
from dpmm._extensions import load_extension
from dpmm.inference import draw_buffer
from dpmm.inference.chain_builder import ChainBuilder
from tests.helpers import MODELS, SHORT_RUN, resolve_model

X = np.random.default_rng(0).integers(0, 400, (60, 2)).astype(float)


def test_draws_are_thinned_evenly_above_memory_limit(monkeypatch):
    settings = SHORT_RUN | {"draws": 300}
    unthinned = dpmm.sample(X, **settings)
    monkeypatch.setattr(draw_buffer, "MAX_LABEL_BYTES", 2 * 60 * 50)
    monkeypatch.setattr(draw_buffer, "MAX_RECORD_BYTES", 50_000)
    thinned = dpmm.sample(X, **settings)
    assert thinned.labels.nbytes <= draw_buffer.MAX_LABEL_BYTES
    np.testing.assert_array_equal(thinned.label_draws, np.arange(0, 300, 8))
    np.testing.assert_array_equal(thinned.labels, unthinned.labels[:, ::8])
    assert 1 < len(thinned.mixture_draws) < 300
    for draw in thinned.mixture_draws:
        np.testing.assert_array_equal(thinned.components(1, draw)[1], unthinned.components(1, draw)[1])


@pytest.mark.slow
def test_large_alpha_gives_mostly_singletons():
    rows = np.random.default_rng(0).normal(size=(500, 2))
    posterior = dpmm.sample(rows, process=dpmm.DirichletProcess(1e4), **SHORT_RUN)
    assert posterior.trace["n_clusters"].min() > 400
    np.testing.assert_array_equal(posterior.labels.max(axis=2) + 1, posterior.trace["n_clusters"])
    assert posterior.partition("vi").max() > 400


@pytest.mark.slow
def test_log_joint_is_accurate_after_millions_of_updates():
    """The rows are nearly collinear and far from the origin, which maximises rounding error in running sums."""
    rng = np.random.default_rng(0)
    rows = 1e6 + rng.normal(size=(200, 1)) * [1, 1] + 1e-4 * rng.normal(size=(200, 2))
    scatter, dof, kappa = 30 * np.cov(rows.T), 30, 5.0
    prior = dpmm.NormalWishart(1e6, kappa, dof, scatter / dof)
    process = dpmm.DirichletProcess(5)
    posterior = dpmm.sample(rows, prior, process, dpmm.Collapsed(0), draws=1, warmup=19_966, chains=1, seed=0)
    labels, expected = posterior.labels[0, 0], 0
    for members in (rows[labels == k] - 1e6 for k in range(labels.max() + 1)):
        n, mean = len(members), members.mean(axis=0)
        posterior_scatter = (
            scatter + (members - mean).T @ (members - mean) + kappa * n / (kappa + n) * np.outer(mean, mean)
        )
        expected += special.multigammaln((dof + n) / 2, 2) - special.multigammaln(dof / 2, 2) - n * np.log(np.pi)
        expected += (dof * np.linalg.slogdet(scatter)[1] - (dof + n) * np.linalg.slogdet(posterior_scatter)[1]) / 2
        expected += np.log(kappa / (kappa + n))
    assert posterior.trace["log_joint"][0, 0] == pytest.approx(expected + process.logpmf(labels), abs=1e-3)


def test_short_run_shows_progress_only_if_requested(capsys):
    dpmm.sample(X, **SHORT_RUN)
    assert capsys.readouterr().err == ""
    dpmm.sample(X, **SHORT_RUN, progress=True)
    assert "sweeps" in capsys.readouterr().err


@pytest.mark.slow
def test_import_defers_optional_modules():
    program = "import sys, dpmm; print(sorted({'hydra', 'matplotlib', 'scipy', 'sklearn'} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"


@pytest.mark.parametrize(
    ("shape", "prior", "expected"),
    [
        ((900, 2), None, dpmm.Collapsed),
        ((1100, 2), None, dpmm.Blocked),
        ((1100, 20), None, dpmm.Collapsed),
        ((900, 2), dpmm.IndependentNormalWishart(), dpmm.Algorithm8),
        ((1100, 2), dpmm.IndependentNormalWishart(), dpmm.Blocked),
    ],
)
def test_default_sampler_depends_on_rows_per_parameter(shape, prior, expected):
    assert type(resolve_model(np.random.default_rng(0).normal(size=shape), prior).sampler) is expected


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_batched_statistics_equal_those_added_by_row(model):
    """The components are large enough for the label sweep and imputation to regroup the rows."""
    rows = dpmm.datasets.groups(700, 3, 2, separation=2).X.round(1)
    rows[::3, 0] = np.nan
    builder = ChainBuilder(resolve_model(rows, model.get("prior"), dpmm.Blocked()))
    handle = builder.build_chain(seed := np.random.SeedSequence(0), np.arange(700) % 3)
    handle.chain.advance(5)
    rebuilt = builder.restore_chain(seed, handle.take_snapshot())
    score_rows = load_extension("leave_one_out", dpmm.instruction_set()).score_rows
    np.testing.assert_allclose(score_rows(handle.chain.state), score_rows(rebuilt.chain.state), rtol=1e-9)
