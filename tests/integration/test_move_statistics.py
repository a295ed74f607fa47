"""The moves' proposal and acceptance counts, compared with counts derived from the draws."""

import numpy as np
import pytest

import dpmm
from dpmm.inference.chain_builder import ChainBuilder
from dpmm.inference.runner import Worker
from tests.helpers import MODELS, SHORT_RUN, get_move_counts, load_iris_with_missing_cells, resolve_model

X = load_iris_with_missing_cells()
GROUP_LABELS = np.repeat([0, 1], 100)
GROUPS = np.random.default_rng(0).normal(size=(200, 4)) * 0.3 + np.outer(GROUP_LABELS - 0.5, [10, 0, 0, 0])
# Under this base measure a singleton costs about 55 nats, so only splits and merges change the number of components.
DIFFUSE_PRIOR = dpmm.KnownCovariance(0, 1e12, 1)
NO_WARMUP = {"draws": 100, "warmup": 0, "chains": 2, "seed": 0}


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_counts_cover_sweeps_after_warmup(model):
    posterior = dpmm.sample(X, **model, **SHORT_RUN, thin=3)
    (proposals, acceptances), sweep_count = get_move_counts(posterior), 2 * 60 * 3
    scan_names = ["scanned_label"] * isinstance(posterior.sampler, dpmm.Blocked)
    assert list(proposals) == list(acceptances) == ["label", *scan_names, "split", "merge", "incomplete_row"]
    assert proposals["label"] == len(X) * sweep_count
    assert 0 < proposals["split"] + proposals["merge"] <= posterior.sampler.split_merge * sweep_count
    assert 0 < proposals["incomplete_row"] <= np.isnan(X).any(axis=1).sum() * sweep_count
    assert all(acceptances[name] < proposals[name] for name in proposals)
    assert acceptances["label"] > 0
    assert acceptances["incomplete_row"] > 0


@pytest.mark.parametrize(
    "sampler", [dpmm.Collapsed(0), dpmm.Algorithm8(split_merge=0), dpmm.Slice(0)], ids=lambda sampler: sampler.kind
)
def test_label_acceptances_equal_switches_of_ambiguous_row(sampler):
    rows, init = np.vstack([GROUPS, np.zeros(4)]), np.append(GROUP_LABELS, 0)
    posterior = dpmm.sample(rows, DIFFUSE_PRIOR, dpmm.DirichletProcess(1), sampler, init=init, **NO_WARMUP)
    sides = (posterior.labels != posterior.labels[..., :1]).astype(int)
    assert (sides[..., :-1] == GROUP_LABELS).all()
    switch_count = np.count_nonzero(np.diff(sides[..., -1], prepend=0))
    assert switch_count > 20
    assert get_move_counts(posterior) == ({"label": 201 * 200}, {"label": switch_count})


@pytest.mark.parametrize(
    ("init", "splits_per_chain", "merges_per_chain"),
    [(GROUP_LABELS, 0, 0), (np.zeros(200, int), 1, 0), (2 * GROUP_LABELS + np.arange(200) % 2, 0, 2)],
    ids=["correct", "merged", "split"],
)
def test_split_and_merge_acceptances_equal_change_in_component_count(init, splits_per_chain, merges_per_chain):
    posterior = dpmm.sample(GROUPS, DIFFUSE_PRIOR, dpmm.DirichletProcess(1), dpmm.Collapsed(20), init=init, **NO_WARMUP)
    proposals, acceptances = get_move_counts(posterior)
    assert (posterior.trace["n_clusters"][:, -1] == 2).all()
    assert (acceptances["split"], acceptances["merge"]) == (2 * splits_per_chain, 2 * merges_per_chain)
    if init.any():  # no merge can be proposed while there is only one component
        assert proposals["split"] + proposals["merge"] == 20 * 200


def test_diagnostics_show_counts_and_rates():
    diagnostics = dpmm.sample(X, **SHORT_RUN).diagnostics()
    lines = [line.split() for line in repr(diagnostics).splitlines()]
    for name in ("label", "split", "merge", "incomplete_row"):
        count = diagnostics.proposals[name]
        assert diagnostics.acceptance_rates[name] == diagnostics.acceptances[name] / count
        assert [name, f"{count:,}", f"{diagnostics.acceptances[name] / count:.2%}"] in lines


def test_statistic_without_proposals_has_no_rate():
    diagnostics = dpmm.sample(GROUPS, process=dpmm.FiniteDirichlet(1, 1), **SHORT_RUN).diagnostics()
    assert diagnostics.proposals == {"label": 200 * 120, "split": 0, "merge": 0}
    assert diagnostics.acceptance_rates == {"label": 0}


@pytest.mark.parametrize("interrupted_sweep", [100, 128, 200], ids=["in_warmup", "at_end_of_warmup", "after_warmup"])
def test_counts_are_unchanged_by_interruption(interrupted_sweep, tmp_path, monkeypatch):
    run_batch, settings = Worker.run_batch, SHORT_RUN | {"warmup": 128, "draws": 150, "threads": 1}

    def interrupt_at_sweep(worker, schedule):
        if worker.chain.sweep_count >= interrupted_sweep:
            raise KeyboardInterrupt
        worker.batch_size = 4
        run_batch(worker, schedule)

    with monkeypatch.context() as patch, pytest.raises(dpmm.Interrupted):
        patch.setattr(Worker, "run_batch", interrupt_at_sweep)
        dpmm.sample(X, **settings, checkpoint=tmp_path / "chains.npz")
    assert (tmp_path / "chains.npz").exists()
    resumed = dpmm.sample(X, **settings, checkpoint=tmp_path / "chains.npz")
    assert get_move_counts(resumed) == get_move_counts(dpmm.sample(X, **settings))


@pytest.mark.parametrize(("separation", "is_full"), [(20, True), (2, False)])
def test_blocked_scan_is_full_only_without_overlap(separation, is_full):
    data = dpmm.datasets.groups(2000, 2, 3, separation=separation)
    handle = ChainBuilder(resolve_model(data)).build_chain(np.random.SeedSequence(0), data.labels)
    assert (np.median(handle.take_snapshot().move_states["gibbs"]["row_caps"]) > len(data)) == is_full
