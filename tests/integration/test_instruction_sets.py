"""Resuming and repeating a run where the instruction set, or a version, differs from the recorded one."""

import json
import warnings
from itertools import permutations
from pathlib import Path

import numpy as np
import pytest
from dpmm.experiments import metrics

import dpmm
from dpmm.inference.runner import Worker
from tests.helpers import (
    FAST_OVERRIDES,
    SHORT_RUN,
    assert_identical,
    load_iris_with_missing_cells,
    read_json,
    rewrite_archive,
)

X = load_iris_with_missing_cells()
RUN_ARGUMENTS = ["dataset=neal", *FAST_OVERRIDES, "hydra.run.dir=run"]
LONGER_RUN = SHORT_RUN | {"draws": 120}
# pytest skips these tests if only one instruction set is available.
for_each_pair = pytest.mark.parametrize(("recorded", "default"), list(permutations(dpmm.instruction_sets(), 2)))


@for_each_pair
def test_resume_uses_recorded_instruction_set(recorded, default, tmp_path, monkeypatch):
    monkeypatch.setenv("DPMM_ISA", recorded)
    dpmm.sample(X, **SHORT_RUN, checkpoint=tmp_path / "chains.npz")
    expected = dpmm.sample(X, **LONGER_RUN)
    monkeypatch.setenv("DPMM_ISA", default)
    assert not np.array_equal(dpmm.sample(X, **LONGER_RUN).labels, expected.labels)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*instruction set")
        resumed = dpmm.sample(X, **LONGER_RUN, checkpoint=tmp_path / "chains.npz")
    assert_identical(resumed, expected)
    assert (resumed.instruction_set, resumed.instruction_sets) == (recorded, (recorded,))


def test_resume_without_recorded_instruction_set_warns_and_records_both(tmp_path):
    path, current = tmp_path / "chains.npz", dpmm.instruction_set()
    dpmm.sample(X, **SHORT_RUN, checkpoint=path)
    rewrite_archive(path, {"instruction_sets": ["neon"]})
    with pytest.warns(UserWarning, match=f"instruction set neon, .* resumes with {current}") as caught:
        resumed = dpmm.sample(X, **LONGER_RUN, checkpoint=path)
    assert {warning.filename for warning in caught} == {__file__}
    assert (resumed.instruction_set, resumed.instruction_sets) == (current, ("neon", current))
    resumed.save(tmp_path / "fit.npz")
    assert dpmm.load(tmp_path / "fit.npz").instruction_sets == ("neon", current)
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*instruction set")
        assert dpmm.sample(X, **LONGER_RUN, checkpoint=path).instruction_sets == ("neon", current)


@for_each_pair
def test_checkpoint_resumes_on_processor_without_its_instruction_set(recorded, default, tmp_path, monkeypatch):
    monkeypatch.setenv("DPMM_ISA", recorded)
    dpmm.sample(X, **SHORT_RUN, checkpoint=tmp_path / "chains.npz")
    uninterrupted = dpmm.sample(X, **LONGER_RUN).trace["log_joint"]
    monkeypatch.delenv("DPMM_ISA")
    monkeypatch.setattr("dpmm._core.cpu.detect_instruction_sets", lambda: [default])
    with pytest.warns(UserWarning, match=f"instruction set {recorded}, .* resumes with {default}"):
        resumed = dpmm.sample(X, **LONGER_RUN, checkpoint=tmp_path / "chains.npz")
    assert resumed.instruction_sets == (recorded, default)
    # The last restore point is at sweep 64, after 34 draws.
    assert np.flatnonzero((resumed.trace["log_joint"] == uninterrupted).all(axis=0)).tolist() == list(range(34))


@for_each_pair
def test_resumed_run_is_repeatable_under_recorded_instruction_set(recorded, default, run_command, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    arguments = [*RUN_ARGUMENTS, "dataset=iris", "holdout=0.3", "loo=true"]
    with monkeypatch.context() as patch:
        patch.setenv("DPMM_ISA", recorded)
        patch.setattr(Worker, "run_batch", raise_interrupt)
        run_command("dpmm", *arguments, expect_failure=True)
    with monkeypatch.context() as patch:
        patch.delenv("DPMM_ISA", raising=False)
        patch.setattr("dpmm._core.cpu.detect_instruction_sets", lambda: [default, recorded])
        run_command("dpmm", *arguments)
    assert read_json("run/provenance.json")["instruction_set"] == recorded
    assert read_json("run/metrics.json")["heldout_log_density"] is not None
    monkeypatch.setenv("DPMM_ISA", recorded)
    assert "Every metric is identical" in run_command("dpmm-repeat", "run")


@for_each_pair
def test_repeat_names_different_instruction_set_and_remedy(recorded, default, run_command, monkeypatch):
    monkeypatch.setenv("DPMM_ISA", recorded)
    run_command("dpmm", *RUN_ARGUMENTS)
    monkeypatch.setenv("DPMM_ISA", default)
    message = run_command("dpmm-repeat", "run", expect_failure=True).splitlines()[-1]
    assert f"instruction set {recorded}, and the repeat {default} (set DPMM_ISA={recorded}" in message
    assert "version" not in message
    monkeypatch.setenv("DPMM_ISA", recorded)
    assert "Every metric is identical" in run_command("dpmm-repeat", "run", "--overwrite")


@pytest.mark.parametrize(
    ("changes", "versions", "cause"),
    [
        ({"instruction_set": "neon"}, {}, "instruction set neon, and the repeat {isa} (this machine cannot repeat it)"),
        ({}, {"dpmm": "0.0.1"}, f"used dpmm version 0.0.1, and the repeat {dpmm.__version__}"),
        ({}, {"numpy": "1.0"}, f"used numpy version 1.0, and the repeat {np.__version__}"),
        ({"code_sha256": "0", "commit": "abc"}, {}, "used another build of dpmm (commit abc)"),
        ({}, {}, "are the same, so compare provenance.json"),
    ],
    ids=["unavailable_instruction_set", "dpmm_version", "library_version", "code", "none"],
)
def test_repeat_names_cause_of_difference(changes, versions, cause, run_command, monkeypatch):
    run_command("dpmm", *RUN_ARGUMENTS)
    record = read_json("run/provenance.json")
    Path("run/provenance.json").write_text(json.dumps(record | changes | {"versions": record["versions"] | versions}))
    compute_metrics = metrics.compute_fit_metrics
    monkeypatch.setattr(metrics, "compute_fit_metrics", lambda *arguments: compute_metrics(*arguments) | {"n_rows": 0})
    difference, actual = run_command("dpmm-repeat", "run", expect_failure=True).splitlines()[-1].split("; ")
    assert difference == "dpmm: the repeat differs in n_rows"
    assert actual.endswith(cause.format(isa=dpmm.instruction_set()))
