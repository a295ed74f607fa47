"""The mixing statistic that the studies and benchmarks report."""

from typing import Any

from arviz_stats.base import array_stats

from ..estimates import Estimate


def estimate_autocorrelation_time(trace: Any) -> Estimate:
    """Return the integrated autocorrelation time of a (chains, draws) trace, in draws, averaged over chains."""
    return Estimate.from_samples([len(chain) / float(array_stats.ess(chain[None], method="mean")) for chain in trace])
