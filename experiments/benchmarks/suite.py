"""Accuracy on the clustering benchmark suite of Gagolewski (2022), from a directory that the user provides."""

import warnings
from argparse import Namespace
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
lazy from sklearn.cluster import HDBSCAN

import dpmm
from dpmm import InputError

HEADER = ["Data", "Rows", "Columns", "Clusters", "ARI", "ARI given k", "ARI unmerged", "ARI HDBSCAN"]
DEVELOPMENT_BATTERIES = ("fcps", "graves", "other")  # the merging rule's constants were chosen on these
SCHEDULE = {"warmup": 800, "draws": 100, "thin": 5}
QUICK_SCHEDULE = {"warmup": 50, "draws": 20}


def run_benchmark(options: Namespace) -> Iterator[list[Any]]:
    if len(options.data) != 1:
        raise InputError("this benchmark needs the directory of the clustering suite: add --data DIRECTORY")
    schedule: dict[str, Any] = QUICK_SCHEDULE if options.quick else SCHEDULE
    scores = defaultdict[str, list[list[float]]](list)
    for name, X, labelings in read_suite(Path(options.data[0])):
        with warnings.catch_warnings(action="ignore"):
            posterior = dpmm.sample(X, **schedule, seed=options.seed, progress=False)
            baseline = HDBSCAN().fit_predict(X)
        row = [
            max(_compute_ari(labels, posterior.partition()) for labels in labelings),
            max(_compute_ari(labels, _cut_hierarchy(posterior, labels.max())) for labels in labelings),
            max(_compute_ari(labels, posterior.partition(merge=False)) for labels in labelings),
            max(_compute_ari(labels, baseline) for labels in labelings),
        ]
        battery = name.partition(".")[0]
        for group in (battery, "development sets" if battery in DEVELOPMENT_BATTERIES else "held-out sets", "all sets"):
            scores[group].append(row)
        yield [name, *X.shape, posterior.partition().max() + 1, *row]
    for group in sorted(scores, key=lambda group: group.endswith("sets")):
        yield [f"Mean of {group} ({len(scores[group])})", None, None, None, *np.mean(scores[group], axis=0)]


def read_suite(directory: Path) -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    """Yield each set's name, rows and labelings.

    A set is BATTERY/NAME.data.gz with NAME.labels0.gz and so on, as published, or BATTERY.NAME.csv.gz with the columns
    label0 and so on.
    """
    published, tables = sorted(directory.glob("*/*.data.gz")), sorted(directory.glob("*.*.csv.gz"))
    if not (published or tables):
        raise InputError(f"{directory} has no files named BATTERY/NAME.data.gz or BATTERY.NAME.csv.gz")
    for path in published:
        name = path.name.removesuffix(".data.gz")
        labelings = [np.loadtxt(each, int) for each in sorted(path.parent.glob(f"{name}.labels*.gz"))]
        yield f"{path.parent.name}.{name}", np.loadtxt(path, ndmin=2), _check_labelings(path, np.array(labelings))
    for path in tables:
        cells = np.loadtxt(path, str, delimiter=",")
        values, is_label = cells[1:].astype(float), np.strings.startswith(cells[0], "label")
        labels = _check_labelings(path, values[:, is_label].T.astype(int))
        yield path.name.removesuffix(".csv.gz"), values[:, ~is_label], labels


def _check_labelings(path: Path, labelings: np.ndarray) -> np.ndarray:
    if not labelings.size:
        raise InputError(f"{path} has no labels")
    return labelings


def _cut_hierarchy(posterior: dpmm.Posterior, cluster_count: int) -> np.ndarray:
    """Return `cluster_count` clusters, or as many as any draw has components."""
    for count in range(cluster_count, 1, -1):
        with suppress(InputError):
            return posterior.partition(n_clusters=count)
    return posterior.partition(n_clusters=1)


def _compute_ari(labels: np.ndarray, partition: np.ndarray) -> float:
    """The label 0 marks noise, which is not scored."""
    return dpmm.adjusted_rand_index(labels[labels > 0], partition[labels > 0])
