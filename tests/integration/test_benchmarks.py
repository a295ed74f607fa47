"""The `dpmm-benchmark` command, with --quick."""

from pathlib import Path

import numpy as np
import pytest
from dpmm.experiments.benchmarks import peers

from tests.helpers import read_csv


@pytest.mark.parametrize(
    ("arguments", "column"),
    [
        pytest.param("samplers --data plane --seconds 0.01", "ns/row/sweep", marks=pytest.mark.slow),
        pytest.param("defaults --data plane", "ARI", marks=pytest.mark.slow),
        ("accuracy", "Dithered dpmm"),
        ("families --seconds 0.01", "ns per row"),
        ("mixed --data items items", "ARI"),
        pytest.param("calibration", "KS distance", marks=pytest.mark.slow),
        pytest.param("scaling", "ms/sweep", marks=pytest.mark.slow),
        pytest.param("interfaces", "Seconds", marks=pytest.mark.slow),
    ],
)
def test_benchmark_writes_finite_results(arguments, column, run_command, monkeypatch):
    monkeypatch.setattr(peers, "R_SAMPLERS", {})
    run_command("dpmm-benchmark", *arguments.split(), "--quick", "--out", "out")
    rows = read_csv(Path("out", arguments.split()[0], "summary.csv"))
    assert len(rows) > 1
    assert np.isfinite([float(row[column]) for row in rows]).all()


@pytest.mark.parametrize("layout", ["published", "csv"])
def test_suite_benchmark_scores_best_labeling_without_noise(layout, run_command):
    labels = np.repeat([1, 2], 40)
    X = np.random.default_rng(0).normal(size=(80, 2)) + 20 * labels[:, None]
    labelings = [np.arange(80) % 2 + 1, np.where(np.arange(80) % 10, labels, 0)]
    Path("suite", "wut").mkdir(parents=True)
    if layout == "csv":
        np.savetxt("suite/wut.a.csv.gz", np.c_[X, *labelings], delimiter=",", header="x1,x2,label0,label1", comments="")
    else:
        np.savetxt("suite/wut/a.data.gz", X)
        for index, each in enumerate(labelings):
            np.savetxt(f"suite/wut/a.labels{index}.gz", each, "%d")
    run_command("dpmm-benchmark", "suite", "--data", "suite", "--quick", "--out", "out")
    rows = read_csv(Path("out", "suite", "summary.csv"))
    assert [row["Data"] for row in rows] == [
        "wut.a",
        *(f"Mean of {x} (1)" for x in ("wut", "held-out sets", "all sets")),
    ]
    assert float(rows[0]["ARI"]) == float(rows[0]["ARI given k"]) == 1


def test_suite_benchmark_names_missing_data(run_command):
    assert "--data DIRECTORY" in run_command("dpmm-benchmark", "suite", expect_failure=True)
    assert "has no files named" in run_command("dpmm-benchmark", "suite", "--data", "absent", expect_failure=True)
