"""Settings, assertions and file utilities shared by the tests."""

import csv
import json
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
from scipy import stats

import dpmm
from dpmm.inference.request import Request
from dpmm.inference.resolution import resolve_models
from tests.statistical.partitions import enumerate_partitions

SHORT_RUN = {"draws": 60, "warmup": 30, "chains": 2, "seed": 0}
FAST_OVERRIDES = ["quick=true", "figures=false", "holdout=0", "loo=false"]  # for the `dpmm` command
FORMATS_DIRECTORY = Path(__file__).parent / "formats"
# Together, these models cover every family and move.
MODELS = {
    "default": {},
    "hierarchy": {"prior": dpmm.NormalWishart(hierarchy="gorur_rasmussen"), "sampler": dpmm.Algorithm8()},
    "independent": {
        "prior": dpmm.IndependentNormalWishart(),
        "process": dpmm.MixtureOfFiniteMixtures(dpmm.Gamma(2, 2)),
    },
    "independent_hierarchy": {
        "prior": dpmm.IndependentNormalWishart(hierarchy="gorur_rasmussen"),
        "sampler": dpmm.Algorithm8(2, "mean"),
        "process": dpmm.PitmanYor(),
    },
    "known": {
        "prior": dpmm.KnownCovariance(dpmm.Flat(), covariance=0.2),
        "process": dpmm.FiniteDirichlet(components=8),
    },
    "slice": {"sampler": dpmm.Slice(), "process": dpmm.MixtureOfFiniteMixtures()},
    "blocked": {"sampler": dpmm.Blocked(32, 2), "process": dpmm.PitmanYor()},
    "diagonal": {"prior": dpmm.NormalGamma()},
    "shared": {"prior": dpmm.SharedCovariance()},
    "shared_collapsed": {"prior": dpmm.SharedCovariance(), "sampler": dpmm.Collapsed()},
    "low_rank": {"prior": dpmm.LowRankCovariance()},
    "fixed": {"prior": dpmm.NormalWishart(3, 0.1, 6, 0.2), "process": dpmm.DirichletProcess(1)},
}


def resolve_model(X, prior=None, sampler=None, **options):
    """Return the model that a fit with these arguments would use, or the first of its candidates."""
    return resolve_models(Request.from_arguments(X, prior, None, sampler, **options))[0]


def assert_identical(first, second):
    assert first.trace.keys() == second.trace.keys()
    for name, values in first.trace.items():
        np.testing.assert_array_equal(values, second.trace[name], err_msg=name)
    np.testing.assert_array_equal(first.labels, second.labels)
    np.testing.assert_array_equal(first.logpdf(first.data[:9]), second.logpdf(second.data[:9]))
    last_draw = first.mixture_draws[-1]
    for actual, expected in zip(first.components(0, last_draw), second.components(0, last_draw), strict=True):
        np.testing.assert_array_equal(actual, expected)


def get_move_counts(posterior):
    diagnostics = posterior.diagnostics()
    return diagnostics.proposals, diagnostics.acceptances


def load_iris_with_missing_cells(missing_fraction=0.1, seed=0):
    X = dpmm.datasets.iris().X.copy()
    X[np.random.default_rng(seed).random(X.shape) < missing_fraction] = np.nan
    return X


def read_json(path):
    def reject_constant(constant):
        raise ValueError(f"{constant} is not strict JSON")

    return json.loads(Path(path).read_text(), parse_constant=reject_constant)


def read_csv(path):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def snapshot_directory(path="."):
    """Map every entry under `path` to its content, or to None for a directory."""
    return {str(entry): entry.read_bytes() if entry.is_file() else None for entry in Path(path).rglob("*")}


@contextmanager
def start_dpmm(*arguments, **options):
    """Run `dpmm` in a new process group, which is killed on exit from the context."""
    command = [Path(sys.executable).with_name("dpmm"), *map(str, arguments)]
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, start_new_session=True, **streams, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def wait_until(condition, timeout=120):
    """Return the first truthy value of `condition()`."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"condition is still false after timeout={timeout} s"
        time.sleep(0.01)
    return value


PARTITION_PRIORS = [
    dpmm.DirichletProcess(1.3),
    dpmm.DirichletProcess(dpmm.Gamma(2, 1.5)),
    dpmm.PitmanYor(-0.1, 0.3),
    dpmm.FiniteDirichlet(2, 3),
    dpmm.MixtureOfFiniteMixtures(0.7, stats.poisson(2.5, loc=1)),
    dpmm.MixtureOfFiniteMixtures(2, stats.rv_discrete(values=([2, 5], [0.3, 0.7]))),
]


def compute_partition_pmf(process, n):
    return np.exp([process.logpmf(labels) for labels in enumerate_partitions(n)])


def compute_expected_loss(candidate, draws, loss):
    if loss == "binder":
        return np.mean([np.triu((draw[:, None] == draw) != (candidate[:, None] == candidate)).sum() for draw in draws])
    entropies = [
        [stats.entropy(np.bincount(labels)) for labels in (draw * 10 + candidate, draw, candidate)] for draw in draws
    ]
    return np.mean(np.array(entropies) @ [2, -1, -1])


def read_archive(path):
    """Return the JSON header and the other arrays of an .npz file."""
    with np.load(path) as archive:
        arrays = dict(archive)
    return json.loads(arrays.pop("header").tobytes()), arrays


def rewrite_archive(path, header=(), **changes):
    """Update the JSON header of an .npz file, and apply each function in `changes` to the array of that name."""
    stored_header, arrays = read_archive(path)
    text = json.dumps(stored_header | dict(header))
    arrays |= {name: change(arrays[name]) for name, change in changes.items()}
    np.savez(path, **arrays | {"header": np.frombuffer(text.encode(), np.uint8)})
