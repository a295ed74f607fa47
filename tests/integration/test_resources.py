"""Limits on threads and memory."""

import threading
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_info

import dpmm
from tests.helpers import FAST_OVERRIDES, SHORT_RUN, read_csv, read_json


@pytest.mark.slow
@pytest.mark.parametrize("limit", [1, 3])
def test_posterior_methods_respect_threads(limit, monkeypatch, tmp_path):
    monkeypatch.setattr("dpmm.inference.model_spec.get_thread_count", lambda: 8)
    data = dpmm.datasets.groups(20_000, 2, 4)
    fitted = dpmm.sample(data, **SHORT_RUN, threads=limit)
    fitted.save(tmp_path / "fit.npz")
    start, started_threads = threading.Thread.start, []
    monkeypatch.setattr(threading.Thread, "start", lambda thread: (started_threads.append(thread), start(thread)))
    for posterior in (fitted, dpmm.load(tmp_path / "fit.npz", threads=limit)):
        for call in (posterior.loo, lambda: posterior.logpdf(data)):  # noqa: B023
            started_threads.clear()
            call()
            assert len(started_threads) <= limit
            assert len(started_threads) > 1 or limit == 1


def test_runner_limits_blas_threads(run_command, monkeypatch):
    sample, thread_counts = dpmm.sample, []

    def record_thread_counts(*arguments, **options):
        thread_counts.extend(library["num_threads"] for library in threadpool_info())
        return sample(*arguments, **options)

    monkeypatch.setattr(dpmm, "sample", record_thread_counts)
    run_command("dpmm", "dataset=neal", *FAST_OVERRIDES, "threads=3")
    assert 3 in thread_counts


@pytest.mark.slow
def test_long_label_does_not_allocate_padded_array(run_command):
    rng = np.random.default_rng(0)
    labels = ["a" * 20_000, *rng.choice(["b", "c"], 9_999).tolist()]
    pd.DataFrame({"x": rng.normal(size=10_000), "kind": labels, "who": labels}).to_csv("data.csv", index=False)
    arguments = [
        "dataset=file",
        "dataset.path=data.csv",
        "dataset.label=kind",
        "dataset.id=who",
        *FAST_OVERRIDES,
        "draws=5",
    ]
    run_command("dpmm", "dataset=neal", *FAST_OVERRIDES)  # import the libraries before tracing
    tracemalloc.start()
    try:
        run_command("dpmm", *arguments, "hydra.run.dir=run")
        assert dpmm.adjusted_rand_index(labels, labels) == 1
        posterior = dpmm.sample([[rng.normal(), label] for label in labels], draws=5, warmup=5, chains=1, seed=0)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak_bytes < 10_000 * 20_000 * 4 / 4  # a quarter of one padded array
    assert posterior.levels["x2"][0] == labels[0]
    assert read_csv("run/labels.csv")[0]["label"] == labels[0]
    assert "ari" in read_json("run/metrics.json")
