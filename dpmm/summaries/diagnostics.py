"""The diagnostics that a posterior reports."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
lazy from arviz_stats.base import array_stats

from .._types import NamedArrays
from ..inference.draws import Draws
from .convergence import MONITORED_TRACES, compute_mixing, remove_rounding_noise
from .labels import adjusted_rand_index
from .point_estimate import count_search_draws, minimize_loss


@dataclass(frozen=True, repr=False)
class Diagnostics:
    """Convergence diagnostics of each scalar trace, and the moves' acceptance statistics.

    Attributes
    ----------
    rhat : dict of str to float
        The rank-normalized split R-hat. It and the next two are NaN for a constant trace.
    ess : dict of str to float
        The bulk effective sample size.
    mcse : dict of str to float
        The Monte Carlo standard error of the mean.
    agreement : float
        The lowest adjusted Rand index between two chains' own point partitions, or NaN for one chain.
    converged : bool
        Whether R-hat ≤ 1.05 and ESS ≥ 100 for each of `n_clusters`, `entropy` and `log_joint` that varies.
    converged_by_output : dict of str to bool
        The verdicts on the "density", the "clusters" and the "components", at the same thresholds. The last is
        `converged`. The first two often hold without it, since different components can form the same mixture.
    proposals, acceptances : dict of str to int
        The counts after warm-up, over all chains. "label" counts row updates, and those that changed the row's
        component; "scanned_label" counts every row in each Gibbs scan of `Blocked`, and those that it moved; "split"
        and "merge" count those proposals; "incomplete_row" counts Metropolis–Hastings updates of rows with missing
        cells. They are empty for a posterior that was saved in format 1, and omit the sweeps that a format-1 checkpoint
        had stored.
    """

    rhat: dict[str, float]
    ess: dict[str, float]
    mcse: dict[str, float]
    agreement: float
    converged_by_output: dict[str, bool]
    proposals: dict[str, int]
    acceptances: dict[str, int]

    @property
    def converged(self) -> bool:
        return self.converged_by_output["components"]

    @property
    def largest_rhat(self) -> float:
        """The maximum over the three traces that determine `converged`, or NaN if none varies."""
        return float(np.fmax.reduce([self.rhat[name] for name in MONITORED_TRACES]))

    @property
    def least_ess(self) -> float:
        """The minimum over the same three traces."""
        return float(np.fmin.reduce([self.ess[name] for name in MONITORED_TRACES]))

    @property
    def acceptance_rates(self) -> dict[str, float]:
        """`acceptances` over `proposals`, for each statistic that had proposals."""
        return {name: self.acceptances[name] / count for name, count in self.proposals.items() if count}

    def __repr__(self) -> str:
        lines = [f"{'':15}{'R-hat':>8}{'ESS':>11}{'MC error':>11}"]
        for name, rhat in self.rhat.items():
            numbers = f"{rhat:8.3f}{self.ess[name]:11.0f}{self.mcse[name]:11.2g}"
            lines.append(f"{name:15}{'constant' if np.isnan(self.ess[name]) else numbers}")
        if rates := self.acceptance_rates:
            lines.append(f"{'move':15}{'proposals':>19}{'accepted':>11}")
            lines += [f"{name:15}{self.proposals[name]:19,}{rate:11.2%}" for name, rate in rates.items()]
        lines.append(_format_verdicts(self.converged_by_output))
        return "\n".join([*lines, f"The chains' partitions into components agree to an ARI of {self.agreement:.3f}."])


def _format_verdicts(converged_by_output: dict[str, bool]) -> str:
    groups = {
        label: [output for output, is_converged in converged_by_output.items() if is_converged == expected]
        for label, expected in [("Converged", True), ("NOT converged", False)]
    }
    return " ".join(f"{label}: {', '.join(outputs)}." for label, outputs in groups.items() if outputs)


def compute_diagnostics(
    trace: NamedArrays,
    agreement: float,
    converged_by_output: dict[str, bool],
    move_statistics: dict[str, tuple[int, int]],
) -> Diagnostics:
    scalars = {name: remove_rounding_noise(name, values) for name, values in trace.items() if values.ndim == 2}
    mixing = {name: compute_mixing(values) for name, values in scalars.items()}
    return Diagnostics(
        rhat={name: each.rhat for name, each in mixing.items()},
        ess={name: each.ess for name, each in mixing.items()},
        mcse={
            name: float(array_stats.mcse(scalars[name])) if each.ess > 0 else np.nan for name, each in mixing.items()
        },
        agreement=agreement,
        converged_by_output=converged_by_output,
        proposals={name: counts[0] for name, counts in move_statistics.items()},
        acceptances={name: counts[1] for name, counts in move_statistics.items()},
    )


def compute_chain_agreement(draws: Draws) -> float:
    chain_count = draws.shape[0]
    if chain_count == 1:
        return np.nan
    labels = draws.select_labels(max(count_search_draws(draws) // 2, 8 * chain_count))
    partitions = [minimize_loss(each, "vi", start_count=1) for each in np.split(labels, chain_count)]
    return min(adjusted_rand_index(*pair) for pair in combinations(partitions, 2))
