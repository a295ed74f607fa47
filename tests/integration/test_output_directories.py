"""A run replaces only files that dpmm wrote, and only with overwrite=true."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest
from dpmm.experiments import metrics

import dpmm
from tests.helpers import FAST_OVERRIDES, FORMATS_DIRECTORY, read_csv, read_json, snapshot_directory

RUN_ARGUMENTS = ["dataset=neal", *FAST_OVERRIDES, "hydra.run.dir=run"]
SWEEP_ARGUMENTS = ["-m", "dataset=neal", *FAST_OVERRIDES, "hydra.sweep.dir=run"]
STUDY_ARGUMENTS = ["experiment=stick_breaking", "quick=true", "hydra.run.dir=run"]


@pytest.fixture
def assert_rejected(run_command):
    """Return a function that asserts that a command fails without changing any file, and returns its error line."""

    def run_and_check(*arguments, name="dpmm"):
        snapshot = snapshot_directory()
        (line,) = run_command(name, *arguments, expect_failure=True).splitlines()
        assert snapshot_directory() == snapshot
        return line

    return run_and_check


def write_file(name, text="user content"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


@pytest.mark.parametrize("overwrite", ["overwrite=false", "overwrite=true"])
def test_input_is_never_replaced(overwrite, run_command, assert_rejected):
    np.savetxt("labels.csv", dpmm.datasets.groups(40).X)
    file_arguments = ["dataset=file", *FAST_OVERRIDES, overwrite]
    assert "labels.csv is this run's input" in assert_rejected(
        *file_arguments, "dataset.path=labels.csv", "hydra.run.dir=."
    )

    run_command("dpmm", *RUN_ARGUMENTS)
    Path("link.csv").symlink_to("run/labels.csv")
    for path in ("run/labels.csv", "link.csv"):
        line = assert_rejected(*file_arguments, "overwrite=true", f"dataset.path={path}", "hydra.run.dir=run")
        assert "labels.csv is this run's input" in line


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (RUN_ARGUMENTS, "config.yaml"),
        (RUN_ARGUMENTS, "provenance.json"),
        (RUN_ARGUMENTS, "posterior.npz"),
        (RUN_ARGUMENTS, "labels.csv/nested"),
        ([*RUN_ARGUMENTS, "figures=true"], "figures/fit.pdf"),
        ([*RUN_ARGUMENTS, "figures=true"], "figures"),
        ([*SWEEP_ARGUMENTS, "seed=0,1"], "summary.csv"),
        ([*SWEEP_ARGUMENTS, "seed=0,1"], "sweep.json"),
        ([*SWEEP_ARGUMENTS, "seed=0,1"], "figures/by_seed.pdf"),
        ([*SWEEP_ARGUMENTS, "seed=0,1", "hydra.sweep.subdir=${seed}"], "1/labels.csv"),
        (STUDY_ARGUMENTS, "results.json"),
        (STUDY_ARGUMENTS, "summary.tex"),
    ],
)
def test_user_file_is_never_replaced(arguments, name, assert_rejected):
    write_file(f"run/{name}")
    assert str(Path("run", name.removesuffix("/nested"))) in assert_rejected(*arguments, "overwrite=true")


def test_symlink_is_not_followed(assert_rejected):
    Path("run").mkdir()
    Path("run/labels.csv").symlink_to("../absent.csv")
    assert "labels.csv was not written by dpmm" in assert_rejected(*RUN_ARGUMENTS, "overwrite=true")


@pytest.mark.slow
def test_unrelated_files_survive_runs_and_sweeps(run_command):
    names = [
        "figures/fit.R",
        "figures/by_hand.pdf",
        ".notes.partial",
        ".hydra/config.yaml",
        "multirun.yaml",
        "dpmm.log",
    ]
    for name in names:
        write_file(f"run/{name}")
    run_command("dpmm", *RUN_ARGUMENTS, "figures=true")
    run_command("dpmm", *RUN_ARGUMENTS, "seed=1", "overwrite=true")
    assert not Path("run/figures/fit.pdf").exists()  # the figure belonged to the overwritten run
    run_command("dpmm", *SWEEP_ARGUMENTS, "seed=0,1", "overwrite=true")
    run_command("dpmm-report", "run")
    assert not Path("run/posterior.npz").exists()
    assert {Path("run", name).read_text() for name in names} == {"user content"}


def test_edited_output_is_kept(run_command, assert_rejected):
    run_command("dpmm", *RUN_ARGUMENTS)
    write_file("run/labels.csv")
    assert "labels.csv has changed since dpmm wrote it" in assert_rejected(*RUN_ARGUMENTS, "seed=1", "overwrite=true")
    write_file("run/figures/fit.pdf")
    assert "fit.pdf was not written by dpmm" in assert_rejected("run", name="dpmm-report")


@pytest.mark.slow
@pytest.mark.parametrize(
    "invalid_overrides", ["alpha=-1", "prior=conjugate prior.dof=-1", "draws=0", "threads=0", "overwrite=3"]
)
def test_invalid_run_changes_no_files(invalid_overrides, run_command, assert_rejected):
    assert_rejected(*invalid_overrides.split())
    assert_rejected(*invalid_overrides.split(), "hydra.run.dir=new/nested")
    run_command("dpmm", *RUN_ARGUMENTS)
    assert_rejected(*RUN_ARGUMENTS, "overwrite=true", *invalid_overrides.split())


def test_different_run_requires_overwrite(run_command, assert_rejected):
    run_command("dpmm", *RUN_ARGUMENTS)
    assert "different seed; add overwrite=true" in assert_rejected(*RUN_ARGUMENTS, "seed=1")
    assert "holds a run" in assert_rejected(*SWEEP_ARGUMENTS, "seed=0,1")
    assert "holds a run" in assert_rejected(*STUDY_ARGUMENTS)
    run_command("dpmm", *RUN_ARGUMENTS, "seed=1", "overwrite=true")
    assert dpmm.load("run/posterior.npz").seed == read_json("run/provenance.json")["seed"] == 1
    assert "overwrite" not in Path("run/config.yaml").read_text()


def test_run_does_not_replace_sweep_or_study(run_command, assert_rejected):
    run_command("dpmm", *STUDY_ARGUMENTS)
    assert "holds a study" in assert_rejected(*RUN_ARGUMENTS)
    assert "different seed" in assert_rejected(*STUDY_ARGUMENTS, "seed=1")
    run_command("dpmm", *SWEEP_ARGUMENTS, "seed=0", "overwrite=true")
    assert not Path("run/results.json").exists()
    assert "holds a sweep" in assert_rejected(*RUN_ARGUMENTS)


@pytest.mark.slow
def test_identical_run_is_skipped(run_command, monkeypatch):
    summary = run_command("dpmm", *RUN_ARGUMENTS)
    snapshot = snapshot_directory()
    monkeypatch.delattr(dpmm, "sample")
    assert (
        run_command("dpmm", *RUN_ARGUMENTS, "threads=1") == f"This run had already finished, so was skipped.\n{summary}"
    )
    assert snapshot_directory() == snapshot
    run_command("dpmm", *RUN_ARGUMENTS, "figures=true")
    assert Path("run/figures/fit.pdf").exists()


def test_run_identity_independent_of_project_path(run_command, monkeypatch):
    arguments = ["dataset=file", "dataset.path=data.csv", "dataset.missing=[inf]", *FAST_OVERRIDES, "hydra.run.dir=run"]
    Path("first").mkdir()
    monkeypatch.chdir("first")
    np.savetxt("data.csv", dpmm.datasets.groups(40).X)
    run_command("dpmm", *arguments)
    monkeypatch.chdir(shutil.copytree(".", "../second"))
    assert "skipped" in run_command("dpmm", *arguments)


def test_unfinished_run_resumes_and_is_protected(run_command, assert_rejected, monkeypatch):
    def raise_disk_full(*_):
        raise OSError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(dpmm.Posterior, "save", raise_disk_full)
        run_command("dpmm", *RUN_ARGUMENTS, expect_failure=True)
    Path("run/provenance.json").unlink()  # only the checkpoint identifies the run
    assert "unfinished run" in assert_rejected(*RUN_ARGUMENTS, "seed=1")
    with monkeypatch.context() as patch:
        patch.setattr(metrics, "compute_fit_metrics", raise_disk_full)
        run_command("dpmm", *RUN_ARGUMENTS, expect_failure=True)
    assert "different seed" in assert_rejected(*RUN_ARGUMENTS, "seed=1")
    run_command("dpmm", *RUN_ARGUMENTS)
    assert read_json("run/timings.json")["ess_per_second"] is None  # None indicates a resumed run
    assert not list(Path("run").glob("checkpoint*"))


def test_earlier_run_survives_interrupted_overwrite(run_command, assert_rejected, monkeypatch):
    def raise_interrupt(*_, **__):
        raise KeyboardInterrupt

    run_command("dpmm", *RUN_ARGUMENTS)
    snapshot = snapshot_directory()
    monkeypatch.setattr(dpmm, "sample", raise_interrupt)
    run_command("dpmm", *RUN_ARGUMENTS, "seed=1", "overwrite=true", expect_failure=True)
    assert snapshot_directory() == snapshot


def test_format_1_run_requires_overwrite(run_command, assert_rejected):
    shutil.copytree(FORMATS_DIRECTORY / "run-1", "run")
    write_file("run/.hydra/overrides.yaml")
    write_file("run/figures/fit.R")
    assert "overwrite=true" in assert_rejected(*RUN_ARGUMENTS)
    run_command("dpmm", *RUN_ARGUMENTS, "overwrite=true")
    assert dpmm.load("run/posterior.npz").draws == 100
    assert Path("run/figures/fit.R").exists()
    assert not Path("run/.hydra/overrides.yaml").exists()


def test_repeat_resamples_and_protects_other_runs(run_command, assert_rejected, monkeypatch):
    run_command("dpmm", *RUN_ARGUMENTS)
    run_command("dpmm", *RUN_ARGUMENTS, "seed=1", "hydra.run.dir=other")
    assert "--overwrite" in assert_rejected("run", "other", name="dpmm-repeat")
    assert "identical" in run_command("dpmm-repeat", "run", "other", "--overwrite")
    compute_metrics = metrics.compute_fit_metrics
    monkeypatch.setattr(metrics, "compute_fit_metrics", lambda *arguments: compute_metrics(*arguments) | {"n_rows": 0})
    assert "differs in n_rows" in run_command("dpmm-repeat", "run", "other", expect_failure=True)


def test_benchmark_tables_require_overwrite(run_command, monkeypatch):
    monkeypatch.setattr("dpmm.experiments.benchmarks.scaling.HEADER", ["Seed"])
    monkeypatch.setattr("dpmm.experiments.benchmarks.scaling.run_benchmark", lambda options: [[options.seed]])
    run_command("dpmm-benchmark", "scaling", "--out", "out")
    assert "--overwrite" in run_command("dpmm-benchmark", "scaling", "--out", "out", "--seed", "1", expect_failure=True)
    run_command("dpmm-benchmark", "scaling", "--out", "out", "--seed", "1", "--overwrite")
    assert read_csv("out/scaling/summary.csv") == [{"Seed": "1"}]


@pytest.mark.slow
@pytest.mark.parametrize("is_overwriting", [False, True])
def test_kill_before_any_file_operation_is_recoverable(is_overwriting, run_command, monkeypatch):
    """Simulate a kill before each rename and unlink by copying the directory before any cleanup runs."""
    run_command("dpmm", *RUN_ARGUMENTS, "hydra.run.dir=expected", "seed=1")
    run_command("dpmm", *RUN_ARGUMENTS, "hydra.run.dir=earlier")
    if is_overwriting:
        shutil.copytree("earlier", "run")
    state_directories = []

    def wrap_with_snapshot(operation):
        def wrapper(path, *arguments, **options):
            if Path(path).exists():
                state_directories.append(shutil.copytree("run", f"state-{len(state_directories)}"))
            return operation(path, *arguments, **options)

        return wrapper

    arguments = [*RUN_ARGUMENTS, "seed=1", f"overwrite={is_overwriting}"]
    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", wrap_with_snapshot(os.replace))
        patch.setattr(os, "unlink", wrap_with_snapshot(os.unlink))
        run_command("dpmm", *arguments)
    assert len(state_directories) > 12
    for state_directory in state_directories:
        if Path(state_directory, "metrics.json").exists():  # then all outputs must come from the same run
            source = ["earlier", "expected"][read_json(f"{state_directory}/provenance.json")["seed"]]
            for name in ("metrics.json", "labels.csv", "config.yaml"):
                assert Path(state_directory, name).read_bytes() == Path(source, name).read_bytes()
        run_command("dpmm", *arguments, f"hydra.run.dir={state_directory}")
        assert sorted(os.listdir(state_directory)) == sorted(os.listdir("expected"))  # noqa: PTH208
        assert read_json(f"{state_directory}/metrics.json") == read_json("expected/metrics.json")
