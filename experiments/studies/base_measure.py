"""The conjugate and independent base measures and a kernel density estimate, after Görür and Rasmussen (2010)."""

import warnings
from typing import Any

import numpy as np
from scipy import optimize, spatial, special

import dpmm

from ..estimates import Estimate
from ..figures import PAGE_WIDTH, create_figure
from ..output_directory import OutputDirectory
from ..settings import get_dataset_loader
from ..tables import write_table
from .mixing import estimate_autocorrelation_time

BASE_MEASURES = {"Conjugate": dpmm.NormalWishart, "Independent": dpmm.IndependentNormalWishart}
PROCESS = dpmm.DirichletProcess(dpmm.InverseGamma(0.5, 0.5))
AUXILIARY_SCHEMES = ("both", "mean", "precision")


def compute_results(seed: int, datasets: list[str], draws: int, thin: int, mixing_draws: int) -> dict[str, Any]:
    results = {}
    for name, loader in {name: get_dataset_loader(name) for name in datasets}.items():
        data, models = loader(), {}
        for label, base in BASE_MEASURES.items():
            with warnings.catch_warnings(action="ignore", category=dpmm.ConvergenceWarning):  # reported in the table
                posterior = dpmm.sample(
                    data, base(hierarchy="gorur_rasmussen"), PROCESS, draws=draws, thin=thin, seed=seed
                )
            means = {
                each: Estimate.from_samples(posterior.trace[each].mean(axis=1)) for each in ("n_clusters", "entropy")
            }
            models[label] = {"loo": posterior.loo(), "converged": posterior.diagnostics().converged} | means
        autocorrelation_times = {
            scheme: _estimate_mixing_time(data, posterior, scheme, mixing_draws) for scheme in AUXILIARY_SCHEMES
        }
        results[name] = {"kernel": compute_kernel_loo(data.X), "models": models, "times": autocorrelation_times}
    return results


def _estimate_mixing_time(
    data: dpmm.datasets.Dataset, initial_posterior: dpmm.Posterior, scheme: str, draws: int
) -> Estimate:
    """Return the autocorrelation time of K in sweeps, for m=1 and no split–merge, starting from posterior draws."""
    prior, sampler = (
        dpmm.IndependentNormalWishart(hierarchy="gorur_rasmussen"),
        dpmm.Algorithm8(1, scheme, split_merge=0),
    )
    with warnings.catch_warnings(action="ignore", category=dpmm.ConvergenceWarning):
        posterior = dpmm.sample(
            data,
            prior,
            PROCESS,
            sampler,
            draws=draws,
            init=initial_posterior.labels[:, -1],
            seed=initial_posterior.seed,
        )
    cluster_counts = posterior.trace["n_clusters"]
    return (
        estimate_autocorrelation_time(cluster_counts)
        if np.ptp(cluster_counts, axis=1).all()
        else Estimate(np.nan, np.nan)
    )


def compute_kernel_loo(X: Any) -> Any:
    """Return each row's leave-one-out log density under a Gaussian kernel estimate on standardized columns.

    The bandwidth maximizes the mean of the same scores, so they are slightly optimistic.
    """
    (n, d), scales = X.shape, X.std(axis=0)
    squared_distances = spatial.distance.squareform(spatial.distance.pdist(X / scales, "sqeuclidean"))
    np.fill_diagonal(squared_distances, np.inf)

    def compute_log_densities(log_bandwidth: float) -> Any:
        constant = np.log(n - 1) + d * (log_bandwidth + np.log(2 * np.pi) / 2) + np.log(scales).sum()
        return special.logsumexp(-squared_distances / 2 * np.exp(-2 * log_bandwidth), axis=1) - constant

    return compute_log_densities(
        optimize.minimize_scalar(lambda log_bandwidth: -compute_log_densities(log_bandwidth).mean(), bounds=(-5, 1)).x
    )


def write_report(results: dict[str, Any], directory: OutputDirectory) -> None:
    rows, x = list[list[Any]](), np.arange(len(results))
    gains = {
        label: [
            Estimate.from_samples(np.subtract(result["models"][label]["loo"], result["kernel"]).tolist())
            for result in results.values()
        ]
        for label in BASE_MEASURES
    }
    for name, result in results.items():
        rows.append([name, "Kernel", float(np.mean(result["kernel"])), *[None] * 6, ""])
        for label, model in result["models"].items():
            is_independent = label == "Independent"
            gain = Estimate.from_samples(np.subtract(model["loo"], result["models"]["Conjugate"]["loo"]).tolist())
            means = [Estimate.from_json(model[each]) for each in ("n_clusters", "entropy")]
            autocorrelation_times = [
                Estimate.from_json(result["times"][scheme]) if is_independent else None for scheme in AUXILIARY_SCHEMES
            ]
            converged = "yes" if model["converged"] else "no"
            rows.append(
                [
                    "",
                    label,
                    float(np.mean(model["loo"])),
                    gain if is_independent else None,
                    *means,
                    *autocorrelation_times,
                    converged,
                ]
            )
    with create_figure(directory, "base_measure", PAGE_WIDTH, 2.6) as figure:
        score_ax, count_ax, mixing_ax = figure.subplots(1, 3)
        for offset, label in zip([-0.19, 0.19], BASE_MEASURES, strict=True):
            score_ax.bar(
                x + offset,
                [each.mean for each in gains[label]],
                0.36,
                yerr=[each.error for each in gains[label]],
                label=label,
            )
            count_ax.bar(x + offset, [result["models"][label]["n_clusters"][0] for result in results.values()], 0.36)
        for k, scheme in enumerate(AUXILIARY_SCHEMES):
            sweeps = [Estimate.from_json(result["times"][scheme]).mean for result in results.values()]
            mixing_ax.semilogy(x + 0.2 * (k - 1), sweeps, "os^"[k], color=f"C{k + 2}", markersize=4.5, label=scheme)
        mixing_ax.yaxis.set_major_formatter("{x:g}")
        mixing_ax.yaxis.set_minor_formatter("")
        score_ax.set_ylabel("LOO log density above the kernel's")
        count_ax.set_ylabel("Posterior mean of K")
        mixing_ax.set_ylabel("Autocorrelation time of K (sweeps)")
        score_ax.legend(loc="upper left")
        mixing_ax.legend(
            title="Auxiliary draws",
            loc="lower center",
            bbox_to_anchor=(0.5, 1),
            ncols=3,
            columnspacing=0.5,
            handletextpad=0,
        )
        for ax in (score_ax, count_ax, mixing_ax):
            ax.set_xticks(x, [name.replace("_", "\n") for name in results])
    header = [
        "Data",
        "Model",
        "LOO",
        "Gain",
        "Mean K",
        "Entropy",
        *(f"Time ({scheme})" for scheme in AUXILIARY_SCHEMES),
        "Converged",
    ]
    write_table(directory, header, rows)
