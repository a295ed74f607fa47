"""ARI and CPU time of default fits against StepMix's latent class models, chosen by BIC, on labeled tables."""

import time
import warnings
from argparse import Namespace
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any

import numpy as np
lazy from stepmix.stepmix import StepMix

import dpmm

from . import workloads

HEADER = ["Data", "Method", "CPU seconds", "Clusters", "ARI", "ARI unmerged"]
RESTART_COUNT, MAX_CLASSES, MAX_WORSE_FITS = 5, 30, 2


def run_benchmark(options: Namespace) -> Iterator[list[Any]]:
    import arviz_stats.base  # noqa: F401 (imports are not timed, for either method)

    if not options.data:
        raise dpmm.InputError("mixed needs --data FILE .., of tables that have a `label` column")
    for data in workloads.load_workloads(options, []):
        if data.labels is None:
            raise dpmm.InputError(f"{data.name} has no `label` column")
        start = time.process_time()
        with warnings.catch_warnings(record=True, action="always"):  # so that the verdict is computed, and timed
            posterior = dpmm.sample(data, seed=options.seed, progress=False)
            labels, seconds = posterior.partition(), time.process_time() - start
            scores = [
                dpmm.adjusted_rand_index(data.labels, each) for each in (labels, posterior.partition(merge=False))
            ]
        yield [data.name, "dpmm", seconds, int(labels.max()) + 1, *scores]
        if find_spec("stepmix"):
            seconds, labels = _fit_stepmix(posterior, options.seed)
            yield [
                data.name,
                "StepMix",
                seconds,
                len(set(labels)),
                dpmm.adjusted_rand_index(data.labels, labels),
                np.nan,
            ]


def _fit_stepmix(posterior: dpmm.Posterior, seed: int) -> tuple[float, np.ndarray]:
    """Use the column types that dpmm inferred, and add classes until the BIC has been worse MAX_WORSE_FITS times."""
    is_categorical, X = np.isin(posterior.columns, [*posterior.levels]), posterior.data
    for cells in (X[:, index] for index in np.flatnonzero(is_categorical)):
        cells[~np.isnan(cells)] = np.unique(cells[~np.isnan(cells)], return_inverse=True)[1]
    blocks = {"categorical_nan": X[:, is_categorical], "gaussian_diag_nan": X[:, ~is_categorical]}
    descriptor = {name: {"model": name, "n_columns": each.shape[1]} for name, each in blocks.items() if each.size}
    X, models, criteria = np.hstack([*blocks.values()]), [], []
    options: dict[str, Any] = {"n_init": RESTART_COUNT, "random_state": seed, "verbose": 0, "progress_bar": 0}
    StepMix(1, **options)  # which imports it
    start = time.process_time()
    with warnings.catch_warnings(action="ignore"):
        for count in range(1, MAX_CLASSES + 1):
            models.append(StepMix(count, measurement=descriptor, **options).fit(X))
            criteria.append(models[-1].bic(X))
            if count - 1 - np.argmin(criteria) == MAX_WORSE_FITS:
                break
    return time.process_time() - start, models[np.argmin(criteria)].predict(X)
