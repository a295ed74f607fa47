"""The Dirichlet(α/K) mixture's prior and posterior, as K increases to the Dirichlet process limit."""

from typing import Any

import numpy as np

import dpmm

from ..estimates import Estimate
from ..figures import PAGE_WIDTH, create_figure
from ..output_directory import OutputDirectory
from ..tables import write_table

# Escobar and West's prior for the galaxies, with its hyperparameters fixed.
PRIOR = dpmm.NormalWishart(mean=20, kappa=0.01, dof=4, covariance=0.5)


def compute_results(seed: int, components: list[int], alpha: float, draws: int, thin: int) -> list[dict[str, Any]]:
    data, results = dpmm.datasets.galaxies(), []
    for component_count in [*components, None]:
        process = dpmm.FiniteDirichlet(alpha, component_count) if component_count else dpmm.DirichletProcess(alpha)
        posterior = dpmm.sample(data, PRIOR, process, draws=draws, thin=thin, seed=seed)
        pmf = posterior.n_clusters_pmf()
        results.append(
            {
                "components": component_count,
                "prior": process.n_clusters_pmf(len(data)),
                "posterior": np.pad(pmf, (0, len(data) - len(pmf))),
                "mean": [posterior.trace["n_clusters"].mean(), posterior.diagnostics().mcse["n_clusters"]],
            }
        )
    return results


def write_report(results: list[dict[str, Any]], directory: OutputDirectory) -> None:
    limit, cluster_counts = results[-1], np.arange(len(results[0]["prior"])) + 1
    distances = {
        distribution: [np.abs(np.subtract(result[distribution], limit[distribution])).sum() / 2 for result in results]
        for distribution in ("prior", "posterior")
    }
    with create_figure(directory, "finite_limit", PAGE_WIDTH, 2.4) as figure:
        *panels, distance_ax = figure.subplots(1, 3)
        for ax, distribution, marker in zip(panels, distances, "os", strict=True):
            ax.bar(cluster_counts, limit[distribution], color="0.82", label="Dirichlet process")
            for result in results[:-1]:
                ax.plot(
                    cluster_counts, result[distribution], marker=".", linewidth=0.8, label=f"K = {result['components']}"
                )
            ax.set(
                xlim=(0.3, 14.7),
                xticks=range(2, 15, 2),
                xlabel="Occupied clusters",
                ylabel=f"{distribution.capitalize()} probability",
            )
            component_counts = [result["components"] for result in results[:-1]]
            distance_ax.loglog(
                component_counts,
                distances[distribution][:-1],
                marker=marker,
                color="k",
                mfc="w" if distribution == "prior" else "k",
                label=distribution.capitalize(),
            )
        distance_ax.set(xlabel="Components, K", ylabel="Total variation from the limit")
        for axis in (distance_ax.xaxis, distance_ax.yaxis):
            axis.set_major_formatter("{x:g}")
            axis.set_minor_formatter("")
        distance_ax.legend()
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=len(results))
    rows = [
        [
            str(result["components"] or "∞"),
            float(cluster_counts @ result["prior"]),
            prior,
            Estimate.from_json(result["mean"]),
            posterior,
        ]
        for result, prior, posterior in zip(results, *distances.values(), strict=True)
    ]
    write_table(directory, ["K", "Prior mean", "Prior distance", "Posterior mean", "Posterior distance"], rows)
