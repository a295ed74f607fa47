"""Escobar and West's (1995) density, and posterior of the number of clusters, for the galaxies' velocities."""

from typing import Any

import numpy as np

import dpmm

from ..estimates import Estimate
from ..figures import PAGE_WIDTH, create_figure
from ..output_directory import OutputDirectory
from ..tables import write_table

PRIOR = dpmm.NormalWishart(mean=dpmm.Flat(), kappa=dpmm.Gamma(0.5, 50), dof=4, covariance=0.5)
PROCESS = dpmm.DirichletProcess(dpmm.Gamma(2, 4))
# From an independent sampler of the same model, to about 0.01.
REFERENCE_PMF = dict(
    zip(range(3, 13), [0.026, 0.052, 0.140, 0.210, 0.208, 0.158, 0.102, 0.056, 0.028, 0.013], strict=True)
)
GRID = np.linspace(5, 40, 351)


def compute_results(seed: int, draws: int, thin: int, chains: int) -> dict[str, Any]:
    data = dpmm.datasets.galaxies()
    posterior = dpmm.sample(data, PRIOR, PROCESS, draws=draws, thin=thin, chains=chains, seed=seed)
    cluster_counts = posterior.trace["n_clusters"]
    return {
        "band": posterior.density_band(GRID),
        "posterior": [Estimate.from_samples((cluster_counts == k).mean(axis=1)) for k in range(1, 17)],
        "prior": PROCESS.n_clusters_pmf(len(data))[:16],
        "mean_k": cluster_counts.mean(),
        "mean_alpha": posterior.trace["alpha"].mean(),
    }


def write_report(results: dict[str, Any], directory: OutputDirectory) -> None:
    data, (mean, lower, upper) = dpmm.datasets.galaxies(), results["band"]
    probabilities = [Estimate.from_json(each) for each in results["posterior"]]
    with create_figure(directory, "galaxies", PAGE_WIDTH, 2.5) as figure:
        density_ax, count_ax = figure.subplots(1, 2, width_ratios=[3, 2])
        density_ax.hist(data.X[:, 0], np.arange(5, 41), density=True, color="0.85", label="Data")
        density_ax.fill_between(GRID, lower, upper, alpha=0.3, linewidth=0, color="C0", label="90% band")
        density_ax.plot(GRID, mean, color="C0", label="Predictive density")
        density_ax.set(xlabel=data.columns[0], ylabel="Density", xlim=GRID[[0, -1]])
        density_ax.legend()
        k = np.arange(len(probabilities)) + 1
        count_ax.bar(k, [each.mean for each in probabilities], label="Posterior")
        count_ax.plot(list(REFERENCE_PMF), list(REFERENCE_PMF.values()), "D", color="C1", label="Independent sampler")
        count_ax.plot(k, results["prior"], ".-", color="0.2", linewidth=0.8, label="Prior")
        count_ax.set(xlabel="Occupied clusters, k", ylabel="Probability", xticks=k[1::2], ylim=(0, 0.32))
        count_ax.legend()
    write_table(
        directory,
        ["k", "P(k)", "Independent sampler"],
        [[k, probabilities[k - 1], value] for k, value in REFERENCE_PMF.items()],
    )
    print(f"E[k] = {results['mean_k']:.2f} and E[α] = {results['mean_alpha']:.2f}")
