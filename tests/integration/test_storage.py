"""Round trips and validation of posterior and checkpoint files."""

import errno
import os

import numpy as np
import pytest

import dpmm
from tests.helpers import (
    FORMATS_DIRECTORY,
    MODELS,
    SHORT_RUN,
    assert_identical,
    get_move_counts,
    load_iris_with_missing_cells,
    rewrite_archive,
)

X = load_iris_with_missing_cells()[:149]


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_posterior_round_trips(model, tmp_path):
    saved = dpmm.sample(X, **model, **SHORT_RUN)
    saved.save(tmp_path / "fit")
    loaded = dpmm.load(tmp_path / "fit")
    assert_identical(loaded, saved)
    assert repr(loaded) == repr(saved)
    assert get_move_counts(loaded) == get_move_counts(saved)
    np.testing.assert_array_equal(loaded.loo(), saved.loo())


CORRUPTIONS = {
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-500]),
    "text": lambda path: path.write_text("a,b\n1,2\n"),
    "foreign": lambda path: np.savez(path, values=np.arange(3)),
    "pickled": lambda path: np.savez(path, header=np.array([print], object)),
    "other_kind": lambda path: rewrite_archive(path, {"format": "dpmm other"}),
}
INCONSISTENT_ARRAYS = {
    "labels": {"labels": lambda labels: labels + 9},
    "rows": {"data": lambda X: X[:-1]},
    "record_width": {"components/parameters/factor": lambda factors: factors[:, :-1]},
    "record_count": {"components/weight": lambda weights: weights[:-1]},
    "counts": {"trace/n_clusters": lambda counts: counts + 1},
    "columns": {"columns/indices": lambda columns: columns + 7},
}


@pytest.fixture
def posterior_path(tmp_path):
    dpmm.sample(X, **SHORT_RUN).save(tmp_path / "fit.npz")
    return tmp_path / "fit.npz"


@pytest.fixture
def checkpoint_path(tmp_path):
    dpmm.sample(X, **SHORT_RUN, checkpoint=tmp_path / "chains.npz")
    return tmp_path / "chains.npz"


@pytest.mark.parametrize("corrupt_file", CORRUPTIONS.values(), ids=CORRUPTIONS)
def test_corrupted_or_foreign_file_is_rejected_and_preserved(corrupt_file, posterior_path, checkpoint_path):
    corrupt_file(posterior_path)
    corrupt_file(checkpoint_path)
    original_bytes = checkpoint_path.read_bytes()
    with pytest.raises(ValueError, match="is damaged, or is not a dpmm posterior"):
        dpmm.load(posterior_path)
    with pytest.raises(ValueError, match="is damaged, or is not a dpmm checkpoint"):
        dpmm.sample(X, **SHORT_RUN, checkpoint=checkpoint_path)
    assert checkpoint_path.read_bytes() == original_bytes


@pytest.mark.parametrize("changes", INCONSISTENT_ARRAYS.values(), ids=INCONSISTENT_ARRAYS)
def test_inconsistent_posterior_is_rejected(changes, posterior_path):
    rewrite_archive(posterior_path, **changes)
    with pytest.raises(ValueError, match="is damaged"):
        dpmm.load(posterior_path)


CHECKPOINT_KEYS = [
    "row_order",
    "chains/1/labels",
    "chains/1/hyperparameters/covariance",
    "chains/1/parameters/location",
    "chains/1/imputed_rows",
    "chains/1/moves/split_merge/split_counts",
    "chains/1/draws/labels",
    "chains/1/draws/trace/alpha",
    "chains/1/draws/components/predictive/factor",
]


@pytest.mark.parametrize("key", CHECKPOINT_KEYS)
def test_inconsistent_checkpoint_is_rejected(key, checkpoint_path):
    rewrite_archive(checkpoint_path, **{key: lambda array: array[..., :-1]})
    with pytest.raises(ValueError, match="is damaged"):
        dpmm.sample(X, **SHORT_RUN, checkpoint=checkpoint_path)


def test_newer_format_version_is_rejected(posterior_path):
    rewrite_archive(posterior_path, {"version": 99})
    with pytest.raises(ValueError, match="version 99, from a newer dpmm"):
        dpmm.load(posterior_path)


def test_failed_save_preserves_existing_file(posterior_path, monkeypatch):
    def raise_disk_full(file, **_):
        file.write(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    posterior, original_bytes = dpmm.load(posterior_path), posterior_path.read_bytes()
    monkeypatch.setattr(np, "savez", raise_disk_full)
    with pytest.raises(OSError, match=r"No space.*fit\.npz"):
        posterior.save(posterior_path)
    assert [path.read_bytes() for path in posterior_path.parent.iterdir()] == [original_bytes]


def test_unwritable_checkpoint_fails_before_sampling(tmp_path):
    with pytest.raises(OSError, match="cannot write the checkpoint"):
        dpmm.sample(X, warmup=10**9, checkpoint=tmp_path / "absent" / "chains.npz")


@pytest.mark.parametrize(
    "change",
    [{"X": X + 1}, {"seed": 1}, {"thin": 2}, {"chains": 3}, {"draws": 9}, {"prior": dpmm.NormalGamma()}],
    ids=str,
)
def test_checkpoint_of_different_run_is_rejected_and_preserved(change, checkpoint_path):
    original_bytes = checkpoint_path.read_bytes()
    with pytest.raises(ValueError, match=f"different {next(iter(change)).replace('X', 'data')}"):
        dpmm.sample(**{"X": X} | SHORT_RUN | change, checkpoint=checkpoint_path)
    assert checkpoint_path.read_bytes() == original_bytes


@pytest.mark.slow
def test_corrupted_byte_is_detected_or_harmless(tmp_path):
    """Offsets cover the first array's header and the ZIP central directory, where corruption breaks parsing."""
    original, path = (FORMATS_DIRECTORY / "posterior-1.npz").read_bytes(), tmp_path / "fit.npz"
    expected, rng = dpmm.load(FORMATS_DIRECTORY / "posterior-1.npz"), np.random.default_rng(0)
    for offset in [*range(300), *range(len(original) - 300, len(original)), *rng.integers(len(original), size=600)]:
        content = bytearray(original)
        content[offset] ^= rng.integers(1, 256)
        path.write_bytes(content)
        try:
            loaded = dpmm.load(path)
        except ValueError as error:
            assert "is damaged" in str(error)
        else:
            assert_identical(loaded, expected)
