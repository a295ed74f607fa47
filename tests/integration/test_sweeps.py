"""`dpmm -m`, its launchers and its summary."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import dpmm
from tests.helpers import FAST_OVERRIDES, FORMATS_DIRECTORY, read_csv, snapshot_directory

SWEEP_ARGUMENTS = ["-m", *FAST_OVERRIDES, "hydra.sweep.dir=sweep"]


def read_deterministic_results(output_directory):
    return [row | {"ess_per_second": None} for row in read_csv(Path(output_directory, "summary.csv"))]


def test_failed_job_is_reported_and_others_finish(run_command, monkeypatch):
    assert "Job 0 (alpha=-1 seed=0" in run_command(
        "dpmm", "-m", "alpha=-1,1", "seed=0,1", *SWEEP_ARGUMENTS[1:], expect_failure=True
    )
    rows = read_csv("sweep/summary.csv")
    assert [row["status"] for row in rows] == ["failed", "failed", "finished", "finished"]
    assert "alpha must be above 0" in rows[0]["error"]
    latex = Path("sweep/summary.tex").read_text()
    assert all(part in latex for part in [r"\toprule", "2 failed", r"\pm"])

    shutil.rmtree("sweep/figures")
    Path("sweep/summary.tex").unlink()
    monkeypatch.delattr(dpmm, "sample")
    run_command("dpmm-report", "sweep")
    assert Path("sweep/summary.tex").read_text() == latex
    assert Path("sweep/figures/by_alpha.pdf").exists()


def test_job_reuse_requires_same_config_data_and_version(run_command, monkeypatch):
    def count_skipped_jobs(*overrides):
        return run_command("dpmm", *SWEEP_ARGUMENTS, "dataset=file", "dataset.path=data.csv", *overrides).count(
            "skipped"
        )

    def assert_rejected(*overrides):
        snapshot = snapshot_directory()
        message = run_command(
            "dpmm", *SWEEP_ARGUMENTS, "dataset=file", "dataset.path=data.csv", *overrides, expect_failure=True
        )
        assert snapshot_directory() == snapshot
        return message

    monkeypatch.setattr("dpmm.experiments.summary.draw_comparison", lambda *_: None)
    np.savetxt("data.csv", dpmm.datasets.groups(40).X)
    assert count_skipped_jobs("seed=0,1") == 0
    assert count_skipped_jobs("seed=2,1,0") == 2
    assert count_skipped_jobs("seed=0,1", "draws=30") == 0
    assert len(read_csv("sweep/summary.csv")) == 2
    np.savetxt("data.csv", dpmm.datasets.groups(40, seed=1).X)
    assert "different data; add overwrite=true" in assert_rejected("seed=3,0,1")
    assert count_skipped_jobs("seed=0,1", "overwrite=true") == 0
    assert count_skipped_jobs("seed=0,1", "overwrite=true") == 2
    monkeypatch.setattr(dpmm, "__version__", "99")
    assert "different dpmm version" in assert_rejected("seed=0,1")


@pytest.mark.slow
def test_results_independent_of_launcher(run_command):
    sweep = ["-m", "seed=0,1", "quick=true", "figures=false"]
    run_command("dpmm", *sweep, "hydra.sweep.dir=basic")
    for launcher in ("joblib", "submitit_local"):
        overrides = [*sweep, f"hydra/launcher={launcher}", f"hydra.sweep.dir={launcher}"]
        subprocess.run([Path(sys.executable).with_name("dpmm"), *overrides], check=True)
        assert read_deterministic_results(launcher) == read_deterministic_results("basic")


def test_swept_column_name_is_escaped_in_latex(run_command):
    np.savetxt("data.csv", dpmm.datasets.groups(40).X, delimiter=",", header="a_b & 5% $x^$,y", comments="")
    run_command("dpmm", *SWEEP_ARGUMENTS, "dataset=file", "dataset.path=data.csv", "dataset.columns='a_b & 5% $x^$',y")
    assert r"a\_b \& 5\% \$x\textasciicircum{}\$ &" in Path("sweep/summary.tex").read_text()


def test_shared_job_directory_is_rejected(run_command):
    assert "its own directory" in run_command(
        "dpmm", "seed=0,1", "hydra.sweep.subdir=same", *SWEEP_ARGUMENTS, expect_failure=True
    )
    assert not snapshot_directory()


@pytest.mark.slow
def test_format_1_sweep_is_reported_and_extended(run_command):
    shutil.copytree(FORMATS_DIRECTORY / "sweep-1", "sweep")
    Path("sweep/summary.csv").unlink()
    assert "2 of 4 jobs finished, 2 failed" in run_command("dpmm-report", "sweep")
    assert read_csv("sweep/summary.csv") == read_csv(FORMATS_DIRECTORY / "sweep-1/summary.csv")
    shutil.rmtree(next(Path("sweep").glob("alpha=1,*seed=1")))  # as if the sweep had been killed before this job
    assert "1 of 4 jobs finished, 2 failed, 1 planned" in run_command("dpmm-report", "sweep")

    sweep = [
        "-m",
        "dataset=neal",
        "alpha=1",
        "seed=0,1",
        "draws=10",
        "chains=2",
        "figures=false",
        "hydra.sweep.dir=sweep",
    ]
    assert "different code" in run_command("dpmm", *sweep, expect_failure=True)
    assert "2 of 2 jobs finished" in run_command("dpmm", *sweep, "overwrite=true")
