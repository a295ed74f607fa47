"""A seed determines the draws, whatever the input format, thread count or batch size."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import dpmm
from dpmm.inference import runner
from tests.helpers import MODELS, SHORT_RUN, assert_identical, load_iris_with_missing_cells

X = np.random.default_rng(0).integers(0, 400, (60, 2)).astype(float)


def copy_read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


INPUT_FORMATS = {
    "float32": X.astype(np.float32),
    "integer": X.astype(np.int16),
    "big_endian": X.astype(">f8"),
    "read_only": copy_read_only(X),
    "fortran": np.asfortranarray(X),
    "strided": np.repeat(np.repeat(X, 2, 0), 3, 1)[::2, ::3],
    "list": X.tolist(),
    "frame": pd.DataFrame(X, columns=["a", "b"]).astype({"a": "Int64"}),
}


@pytest.mark.parametrize("table", INPUT_FORMATS.values(), ids=INPUT_FORMATS)
def test_draws_independent_of_input_format(table):
    assert_identical(dpmm.sample(table, **SHORT_RUN), dpmm.sample(X, **SHORT_RUN))


def test_missing_value_markers_are_equivalent_to_nan():
    incomplete = X.copy()
    incomplete[3, 0] = np.nan
    expected = dpmm.sample(incomplete, **SHORT_RUN)
    frame = pd.DataFrame(incomplete).astype({0: "Int64"})
    for table in (
        frame,
        np.ma.masked_array(X, np.isnan(incomplete)),
        np.where(np.isnan(incomplete), None, incomplete).tolist(),
    ):
        assert_identical(dpmm.sample(table, **SHORT_RUN), expected)


def test_vector_is_treated_as_single_column():
    assert_identical(dpmm.sample(X[:, 0], **SHORT_RUN), dpmm.sample(X[:, :1], **SHORT_RUN))


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_draws_independent_of_thread_count_and_batch_size(model, monkeypatch):
    settings = model | SHORT_RUN | {"chains": 3, "thin": 3}
    expected = dpmm.sample(load_iris_with_missing_cells(), **settings, threads=1)
    monkeypatch.setattr(runner, "BATCH_SECONDS", 0)
    assert_identical(dpmm.sample(load_iris_with_missing_cells(), **settings, threads=3), expected)


@pytest.mark.parametrize("sampler", [dpmm.Slice(), dpmm.Blocked()], ids=repr)
def test_threaded_sweep_independent_of_thread_count(sampler):
    data, settings = dpmm.datasets.groups(25_000, separation=3), {"draws": 8, "warmup": 8, "chains": 1, "seed": 0}
    assert_identical(*(dpmm.sample(data, sampler=sampler, **settings, threads=count) for count in (1, 3)))


def test_concurrent_calls_are_independent():
    def sample_with_seed(seed):
        return dpmm.sample(X, **SHORT_RUN | {"seed": seed})

    with ThreadPoolExecutor(4) as pool:
        posteriors = list(pool.map(sample_with_seed, range(8)))
    for seed, posterior in enumerate(posteriors):
        assert_identical(posterior, sample_with_seed(seed))
    assert not np.array_equal(posteriors[0].labels, posteriors[1].labels)


@pytest.mark.slow
def test_recorded_settings_reproduce_draws():
    data = dpmm.datasets.wine().X[::3, :6]
    first = dpmm.sample(data, seed=np.random.default_rng(0))
    settings = {name: getattr(first, name) for name in ("draws", "warmup", "thin", "chains", "seed")}
    assert_identical(dpmm.sample(data, **settings), first)
    assert_identical(dpmm.sample(data, first.prior, first.process, first.sampler, **settings, resolution="auto"), first)
