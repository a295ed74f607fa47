"""R-hat and the effective sample size (ESS) of a trace, and their thresholds."""

from typing import NamedTuple

import numpy as np
lazy from arviz_stats.base import array_stats

from .._types import Floats, NamedArrays

MONITORED_TRACES = ("n_clusters", "entropy", "log_joint")
MAX_RHAT = 1.05
MIN_ESS = 100
MIN_DRAWS = 8
THINNED_DRAWS = 2000
MAX_SHORTFALL = 25


class ConvergenceWarning(UserWarning):
    """The chains disagree, or have too few effective draws."""


class Mixing(NamedTuple):
    """`rhat` and `ess` are NaN for a trace that has one constant value in every chain, which is not a failure."""

    rhat: float
    ess: float
    max_rhat: float = MAX_RHAT

    def list_failures(self) -> list[str]:
        """Describe each statistic that fails its threshold."""
        failures = [f"R-hat {self.rhat:.3f} > {self.max_rhat}"] if self.rhat > self.max_rhat else []
        return [*failures, f"ESS {int(self.ess)} < {MIN_ESS}"] if self.ess < MIN_ESS else failures

    def estimate_shortfall(self, chain_count: int) -> float:
        """Return the factor by which the run is at least too short. A chain that does not mix counts as one draw."""
        factors = [0, MIN_ESS / np.maximum(self.ess, chain_count), (self.rhat - 1) / (self.max_rhat - 1)]
        return float(min(np.nanmax(factors), MAX_SHORTFALL))


def assess_components(trace: NamedArrays) -> dict[str, Mixing]:
    """Return the mixing of the monitored traces, which do not depend on how components are labeled."""
    return {name: _screen_mixing(name, trace[name]) for name in MONITORED_TRACES}


def remove_rounding_noise(name: str, values: Floats) -> Floats:
    """Round a monitored trace. Running sums drift in their last digits, which ranks would count as movement."""
    if name not in MONITORED_TRACES:
        return values
    median = np.median(values)
    step = 1e-9 * max(abs(median), 1)
    return median + np.round((values - median) / step) * step


def compute_mixing(values: Floats) -> Mixing:
    if values.shape[1] < MIN_DRAWS:
        return Mixing(np.nan, 0)
    if np.ptp(values) == 0:
        return Mixing(np.nan, np.nan)
    if not np.ptp(values, axis=1).any():
        return Mixing(np.inf, 0)
    # R-hat needs two chains, so a single chain is split in half.
    chains = values if len(values) > 1 else values[:, : values.shape[1] // 2 * 2].reshape(2, -1)
    with np.errstate(divide="ignore", invalid="ignore"):
        return Mixing(float(array_stats.rhat(chains)), float(array_stats.ess(values)))


def _screen_mixing(name: str, values: Floats) -> Mixing:
    """Use a thinned copy of a long trace if that passes by a wide margin, which avoids ranking every draw."""
    if (stride := values.size // THINNED_DRAWS) > 1:
        thinned = compute_mixing(remove_rounding_noise(name, values[:, ::stride]))
        if thinned.rhat < (1 + MAX_RHAT) / 2 and thinned.ess > 1.5 * MIN_ESS:
            return thinned
    return compute_mixing(remove_rounding_noise(name, values))
