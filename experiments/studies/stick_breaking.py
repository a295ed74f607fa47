"""Dirichlet process draws over a range of α, compared with the base measure and the exact Beta marginal."""

from typing import Any

import numpy as np
from scipy import stats

import dpmm
from dpmm import InputError

from ..estimates import Estimate
from ..figures import PAGE_WIDTH, create_figure
from ..output_directory import OutputDirectory
from ..tables import write_table

BASE_MEASURE = stats.norm()
GRID = np.linspace(-3, 3, 601)
PLOTTED_MEASURE_COUNT = 5


def compute_results(seed: int, alphas: list[float], measures: int, cut: float) -> list[dict[str, Any]]:
    if not 0 < BASE_MEASURE.cdf(cut) < 1:
        raise InputError(
            f"study.cut must leave base probability on both sides, but P(θ ≤ {cut}) = {BASE_MEASURE.cdf(cut):g}"
        )
    rng, results = np.random.default_rng(seed), []
    for alpha in alphas:
        masses, atom_counts, cdfs = [], [], []
        for index in range(measures):
            measure = dpmm.DirichletProcess(alpha).sample_measure(BASE_MEASURE, rng)
            masses.append(measure.mass([cut])[0])
            atom_counts.append(len(measure.atoms))
            if index < PLOTTED_MEASURE_COUNT:
                cdfs.append(measure.cdf(GRID))
        results.append({"alpha": alpha, "cut": cut, "masses": masses, "atoms": np.mean(atom_counts), "cdfs": cdfs})
    return results


def write_report(results: list[dict[str, Any]], directory: OutputDirectory) -> None:
    rows = []
    with create_figure(directory, "stick_breaking", PAGE_WIDTH, 3.4) as figure:
        panels = figure.subplots(2, len(results), squeeze=False)
        for result, cdf_ax, mass_ax in zip(results, *panels, strict=True):
            alpha, masses, base_mass = result["alpha"], np.array(result["masses"]), BASE_MEASURE.cdf(result["cut"])
            marginal = stats.beta(alpha * base_mass, alpha * (1 - base_mass))
            cdf_ax.step(GRID, np.transpose(result["cdfs"]), where="post", linewidth=0.8)
            cdf_ax.plot(GRID, BASE_MEASURE.cdf(GRID), "k--", linewidth=0.8, label="Base")
            cdf_ax.set(title=f"α = {alpha:g}", xlabel="θ")
            edges = np.linspace(marginal.ppf(0.0005), marginal.isf(0.0005), 26)
            edges = np.linspace(0, 1, 26) if np.ptp(edges) > 0.9 else edges
            mass_ax.stairs(
                np.histogram(masses.clip(0, 1), edges)[0] / len(masses), edges, fill=True, color="0.75", label="Drawn"
            )
            mass_ax.stairs(np.diff(marginal.cdf(edges)), edges, color="k", linewidth=0.8, label="Beta")
            mass_ax.set_xlabel(f"G(−∞, {result['cut']:g}]")
            mass_ax.locator_params(nbins=3)
            variance = Estimate.from_samples(list((masses - base_mass) ** 2))
            rows.append(
                [
                    float(alpha),
                    result["atoms"],
                    Estimate.from_samples(list(masses)),
                    base_mass,
                    variance,
                    marginal.var(),
                ]
            )
        panels[0, 0].set_ylabel("G(−∞, θ]")
        panels[1, 0].set_ylabel("Share of measures")
        panels[0, -1].legend(loc="upper left")
        panels[1, 0].legend(loc="upper center")
    write_table(directory, ["α", "Atoms", "Mean of G(A)", "Exact mean", "Variance of G(A)", "Exact variance"], rows)
