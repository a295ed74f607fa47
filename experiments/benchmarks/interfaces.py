"""The wall time of every feature that the other benchmarks omit, on inputs of several shapes."""

import subprocess
import sys
import tempfile
import time
import warnings
from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

import dpmm
from dpmm.datasets import Dataset

from ..figures import draw_run
from ..output_directory import OutputDirectory
from . import workloads

HEADER = ["Data", "Feature", "Seconds"]
Features = Iterator[tuple[str, Callable[[], Any]]]
SHORT_RUN: dict[str, Any] = {"draws": 100, "warmup": 100, "chains": 2, "seed": 0, "progress": False}
VARIANTS: dict[str, dict[str, Any]] = {
    "conjugate": {},
    "independent": {"prior": dpmm.IndependentNormalWishart()},
    "diagonal": {"prior": dpmm.NormalGamma()},
    "Pitman–Yor": {"process": dpmm.PitmanYor()},
    "finite": {"process": dpmm.FiniteDirichlet()},
    "mixture of finite mixtures": {"process": dpmm.MixtureOfFiniteMixtures()},
    "Algorithm 8": {"sampler": dpmm.Algorithm8()},
    "slice": {"sampler": dpmm.Slice()},
}
MAX_VARIANT_COLUMNS = 100  # most variants have full covariances


def run_benchmark(options: Namespace) -> Iterator[list[Any]]:
    with tempfile.TemporaryDirectory() as name, warnings.catch_warnings(action="ignore"):
        directory = Path(name)
        groups = {data.name: _iterate_data_features(data, directory) for data in _load_inputs(options)}
        if not options.data:
            groups[""] = _iterate_other_features(directory, options.quick)
        for group, features in groups.items():
            for feature, action in features:
                start = time.perf_counter()
                action()
                yield [group, feature, time.perf_counter() - start]


def _load_inputs(options: Namespace) -> Iterator[Dataset]:
    yield from workloads.load_workloads(options, ["faithful", *["line", "ten"] * (not options.quick)])
    if not (options.data or options.quick):
        groups = partial(dpmm.datasets.groups, seed=options.seed)
        yield replace(groups(20_000, 3, 100), name="100 groups")
        yield replace(groups(10_000, 2, 6, separation=2), name="overlapping")
        yield replace(dpmm.datasets.from_prior(20_000, 5, seed=options.seed), name="unequal")
        yield replace(groups(2_000, 384, 5, separation=12), name="384 columns")


def _iterate_data_features(data: Dataset, directory: Path) -> Features:
    """Yield (name, action) pairs. Run each action before advancing, because later ones use the posterior."""
    posteriors, X, rng = [], data.X, np.random.default_rng(0)
    yield "sample with defaults", lambda: posteriors.append(dpmm.sample(data, seed=0, progress=False))
    (posterior,) = posteriors
    for method in ("partition", "build_hierarchy", "diagnostics", "clusters", "certainty", "credible_ball", "loo"):
        yield method, getattr(posterior, method)
    for method in ("logpdf", "predict_proba", "novelty", "compute_outlier_scores"):
        yield f"{method} of every row", partial(getattr(posterior, method), X)
    yield "density_band at 200 rows", partial(posterior.density_band, X[:200])
    yield "coclustering of 1,000 rows", partial(posterior.coclustering, np.arange(len(X))[:1000])
    yield "simulate 10,000", partial(posterior.simulate, 10_000)
    yield "a run's figures", partial(draw_run, posterior, OutputDirectory(directory))
    yield "save", partial(posterior.save, directory / "fit.npz")
    yield "load", partial(dpmm.load, directory / "fit.npz")
    np.savetxt(directory / "data.csv", X, delimiter=",")
    yield "read as CSV", partial(dpmm.read_table, str(directory / "data.csv"))
    if X.shape[1] <= MAX_VARIANT_COLUMNS:
        known_prior = dpmm.KnownCovariance(covariance=np.diag(np.nanvar(X, axis=0)) / 10)
        for name, model in (VARIANTS | {"known covariance": {"prior": known_prior}}).items():
            yield f"400 sweeps, {name}", partial(dpmm.sample, X, **model, **SHORT_RUN)
    yield (
        "400 sweeps, a tenth missing",
        partial(dpmm.sample, np.where(rng.random(X.shape) < 0.1, np.nan, X), **SHORT_RUN),
    )


def _iterate_other_features(directory: Path, quick: bool) -> Features:
    def build_command(name: str, *arguments: str) -> Callable[[], Any]:
        return partial(
            subprocess.run, [Path(sys.executable).with_name(name), *arguments], check=True, capture_output=True
        )

    n, process = 1000 if quick else 1_000_000, dpmm.DirichletProcess(5)
    yield f"sample_partition({n:,})", partial(process.sample_partition, n)
    yield f"n_clusters_pmf({n:,})", partial(process.n_clusters_pmf, n)
    yield f"expecting(20, {n:,})", partial(process.expecting, 20, n)
    yield f"sample_measure at α = {n // 10:,}", partial(dpmm.DirichletProcess(n // 10).sample_measure, stats.norm())
    yield "python -c 'import dpmm'", build_command(Path(sys.executable).name, "-c", "import dpmm")
    if not quick:
        yield "dpmm", build_command("dpmm", f"hydra.run.dir={directory}/run")
        sweep = ["-m", "alpha=0.1,0.3,1,3", "seed=range(25)", "figures=false", f"hydra.sweep.dir={directory}/sweep"]
        yield "a sweep of 100 jobs", build_command("dpmm", *sweep)
        yield "the same again", build_command("dpmm", *sweep)
        yield "dpmm-report of it", build_command("dpmm-report", f"{directory}/sweep")
