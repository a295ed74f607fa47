"""The named studies, with quick=true."""

import shutil
from pathlib import Path

import pytest
from dpmm.experiments import studies

import dpmm
from tests.helpers import read_csv


@pytest.mark.slow
@pytest.mark.parametrize("name", studies.NAMES)
def test_study_writes_table_and_figure(name, run_command):
    run_command("dpmm", f"experiment={name}", "quick=true", "hydra.run.dir=study")
    assert len(read_csv("study/summary.csv")) > 2
    assert Path(f"study/figures/{name}.pdf").exists()


def test_study_report_regenerates_outputs_without_sampling(run_command, monkeypatch):
    run_command("dpmm", "experiment=neal2000", "quick=true", "hydra.run.dir=study")
    table = Path("study/summary.tex").read_text()
    shutil.rmtree("study/figures")
    Path("study/summary.tex").unlink()
    monkeypatch.delattr(dpmm, "sample")
    run_command("dpmm-report", "study")
    assert Path("study/summary.tex").read_text() == table
    assert Path("study/figures/neal2000.png").exists()


@pytest.mark.slow
def test_sensitivity_study_sweeps_prior_and_alpha(run_command):
    run_command("dpmm", "experiment=sensitivity", "quick=true", "dataset=galaxies", "seed=0", "hydra.sweep.dir=study")
    rows = read_csv("study/summary.csv")
    assert len({(row["prior"], row["alpha"]) for row in rows if row["status"] == "finished"}) == len(rows) == 9
