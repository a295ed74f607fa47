"""Calling the baseline packages. They are used only if already installed."""

import os
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
lazy from sklearn.mixture import BayesianGaussianMixture, GaussianMixture

# Display name -> (R package, sampler name in peers.R).
R_SAMPLERS = {
    "BNPmix ICS": ("BNPmix", "ICS"),
    "BNPmix marginal": ("BNPmix", "MAR"),
    "BNPmix slice": ("BNPmix", "SLI"),
    "bayesm": ("bayesm", "bayesm"),
}


@cache
def has_r_package(name: str) -> bool:
    command = ["Rscript", "-e", f"loadNamespace('{name}')"]
    return bool(shutil.which("Rscript")) and subprocess.run(command, capture_output=True).returncode == 0


def run_in_r(name: str, X: np.ndarray, sweeps: int, seed: int) -> tuple[float, np.ndarray]:
    """Return the CPU seconds of the sampling call, and the labels with shape (sweeps, rows)."""
    with tempfile.TemporaryDirectory() as directory:
        X.tofile(Path(directory, "data"))
        arguments = [Path(__file__).with_suffix(".R"), R_SAMPLERS[name][1], *X.shape, sweeps, seed, directory]
        environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        process = subprocess.run(["Rscript", *map(str, arguments)], env=environment, capture_output=True, text=True)
        if process.returncode:
            raise ChildProcessError(f"{name} failed: {process.stderr}")
        draws_path = Path(directory, "draws")
        return np.fromfile(draws_path, count=1)[0], np.fromfile(draws_path, np.intc, offset=8).reshape(sweeps, len(X))


def fit_variational_mixture(X: np.ndarray, components: int, seed: int) -> Any:
    return BayesianGaussianMixture(n_components=components, max_iter=1000, random_state=seed).fit(X)


def fit_mixture_by_bic(X: np.ndarray, max_components: int, seed: int) -> Any:
    fits = [GaussianMixture(k, n_init=3, random_state=seed).fit(X) for k in range(1, max_components + 1)]
    return min(fits, key=lambda fit: fit.bic(X))
