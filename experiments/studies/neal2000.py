"""Algorithm 8's autocorrelation times on Neal's (2000) nine points."""

from typing import Any

import numpy as np

import dpmm
from dpmm import InputError

from ..estimates import Estimate
from ..figures import PAGE_WIDTH, create_figure
from ..output_directory import OutputDirectory
from ..tables import write_table
from .mixing import estimate_autocorrelation_time

# As a public replication quotes them; the paper itself was not checked.
PUBLISHED_TIMES = {"k": {1: 5.2, 2: 3.7, 30: 2.0}, "θ₁": {1: 5.6, 2: 4.7, 30: 2.8}}


def compute_results(seed: int, auxiliaries: list[int], draws: int, chains: int) -> list[dict[str, Any]]:
    results = []
    for m in auxiliaries:
        posterior = dpmm.sample(
            dpmm.datasets.neal(),
            dpmm.KnownCovariance(mean=0, mean_covariance=1, covariance=0.01),
            dpmm.DirichletProcess(1),
            dpmm.Algorithm8(m, split_merge=0),
            draws=draws,
            chains=chains,
            seed=seed,
        )
        if len(posterior.mixture_draws) < draws:
            raise InputError(
                f"component parameters are stored for only {len(posterior.mixture_draws)} of {draws} draws; "
                "reduce study.draws or study.chains"
            )
        first_means = [
            [posterior.components(chain, draw)[1][label, 0] for draw, label in enumerate(labels[:, 0])]
            for chain, labels in enumerate(posterior.labels)
        ]
        traces = {"k": posterior.trace["n_clusters"], "θ₁": np.array(first_means)}
        times = {name: estimate_autocorrelation_time(trace) for name, trace in traces.items()}
        means = {name: Estimate.from_samples(trace.mean(axis=1)) for name, trace in traces.items()}
        results.append({"m": m, "times": times, "means": means})
    return results


def write_report(results: list[dict[str, Any]], directory: OutputDirectory) -> None:
    with create_figure(directory, "neal2000", 0.75 * PAGE_WIDTH, 2.2) as figure:
        panels = figure.subplots(1, 2, sharey=True)
        for ax, (name, published) in zip(panels, PUBLISHED_TIMES.items(), strict=True):
            x, (times, errors) = (
                np.arange(len(results)),
                np.array([result["times"][name] for result in results], float).T,
            )
            ax.bar(x - 0.19, times, 0.36, yerr=errors, label="Measured")
            ax.bar(
                x + 0.19,
                [published.get(result["m"], np.nan) for result in results],
                0.36,
                color="0.75",
                label="Neal (2000)",
            )
            ax.set_xticks(x, [result["m"] for result in results])
            ax.set(title=name, xlabel="Auxiliaries, m")
        panels[0].set_ylabel("Autocorrelation time (sweeps)")
        panels[1].legend()
    rows = [
        [
            result["m"],
            *(
                cell
                for name in PUBLISHED_TIMES
                for cell in (Estimate.from_json(result["times"][name]), PUBLISHED_TIMES[name].get(result["m"]))
            ),
            *(Estimate.from_json(result["means"][name]) for name in PUBLISHED_TIMES),
        ]
        for result in results
    ]
    write_table(
        directory, ["m", "Time of k", "Published (k)", "Time of θ₁", "Published (θ₁)", "Mean k", "Mean θ₁"], rows
    )
