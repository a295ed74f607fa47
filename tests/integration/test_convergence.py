"""The verdict on each output, with controls in which one chain is stuck, and its warnings."""

import re
import warnings
from dataclasses import replace

import numpy as np
import pytest

import dpmm
from dpmm.inference import draw_buffer
from dpmm.summaries import verdict

GROUPS = dpmm.datasets.groups(600, 2, 4, separation=14)
# Gibbs moves alone can neither split nor merge such groups.
FROZEN = {"prior": dpmm.NormalWishart(0, 1e-3, 4, 1), "process": dpmm.DirichletProcess(1e-30), "seed": 0}
FROZEN |= {"sampler": dpmm.Collapsed(0), "draws": 200, "warmup": 20}


def sample_without_warning(*arguments, **options):
    with warnings.catch_warnings(action="error", category=dpmm.ConvergenceWarning):
        return dpmm.sample(*arguments, **options)


def test_chains_in_one_mode_pass():
    diagnostics = sample_without_warning(GROUPS, **FROZEN, init=GROUPS.labels).diagnostics()
    assert diagnostics.converged_by_output == {"density": True, "clusters": True, "components": True}


def test_few_stored_mixtures_do_not_fail_the_verdict(monkeypatch):
    monkeypatch.setattr(draw_buffer, "MAX_RECORD_BYTES", 0)
    assert len(sample_without_warning(GROUPS, **FROZEN, init=GROUPS.labels).mixture_draws) <= 16


@pytest.mark.parametrize(("stuck_count", "chain_count"), [(1, 4), (2, 4), (3, 4), (1, 2), (1, 16)])
def test_chains_in_worse_mode_fail_every_output(stuck_count, chain_count):
    init = [np.maximum(GROUPS.labels, 1)] * stuck_count + [GROUPS.labels] * (chain_count - stuck_count)
    with pytest.warns(dpmm.ConvergenceWarning, match="the density .* the clusters") as records:
        posterior = dpmm.sample(GROUPS, **FROZEN, init=init, chains=chain_count)
    assert not any(posterior.diagnostics().converged_by_output.values())
    assert "trusted" not in str(records[0].message)
    assert records[0].filename == __file__


@pytest.fixture(scope="module")
def unconverged_components():
    """A converged fit, except that one chain's log_joint trace is shifted."""
    fit = dpmm.sample(dpmm.datasets.faithful(), seed=0)._fit
    trace = fit.draws.trace | {"log_joint": fit.draws.trace["log_joint"] + [[0], [0], [0], [100]]}
    return dpmm.Posterior(replace(fit, draws=replace(fit.draws, trace=trace)))


@pytest.mark.parametrize(
    "summarize",
    [
        dpmm.Posterior.n_clusters_pmf,
        dpmm.Posterior.coclustering,
        lambda posterior: posterior.partition("vi"),
        lambda posterior: posterior.clusters(merge=False),
        lambda posterior: posterior.novelty(posterior.data),
    ],
)
def test_summary_of_unconverged_components_warns(unconverged_components, summarize):
    with pytest.warns(dpmm.ConvergenceWarning, match="The density and the clusters can be trusted") as records:
        summarize(unconverged_components)
    assert "log_joint: R-hat" in str(records[0].message)
    assert "entropy" not in str(records[0].message)


def test_summaries_of_converged_outputs_do_not_warn(unconverged_components):
    posterior = unconverged_components
    with warnings.catch_warnings(action="error", category=dpmm.ConvergenceWarning):
        posterior.clusters(), posterior.certainty(), posterior.logpdf(posterior.data), repr(posterior)
        diagnostics = posterior.diagnostics()
    assert diagnostics.converged_by_output == {"density": True, "clusters": True, "components": False}
    assert not diagnostics.converged
    assert "NOT converged: components." in repr(diagnostics)


@pytest.mark.parametrize("has_checkpoint", [False, True])
def test_advised_lengths_converge(has_checkpoint, tmp_path):
    data, settings = dpmm.datasets.galaxies(), {"seed": 0, "checkpoint": tmp_path / "a.npz" if has_checkpoint else None}
    with pytest.warns(dpmm.ConvergenceWarning) as records:
        dpmm.sample(data, draws=12, warmup=20, **settings)
    lengths = {name: int(value) for name, value in re.findall(r"(draws|thin)=(\d+)", str(records[0].message))}
    sample_without_warning(data, **lengths, **settings)


def test_verdict_is_skipped_only_if_its_warning_is_ignored(monkeypatch):
    monkeypatch.setattr(verdict, "assess_density", None)
    settings = {"draws": 10, "warmup": 0, "seed": 0}
    with warnings.catch_warnings(action="ignore"):
        dpmm.sample(GROUPS, **settings)
    with warnings.catch_warnings(action="always"), pytest.raises(TypeError, match="not callable"):
        warnings.filterwarnings("ignore", message="another message")
        dpmm.sample(GROUPS, **settings)
