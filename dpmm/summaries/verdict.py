"""Which outputs of a fit have converged, and the warning about those that have not."""

import math
import os
import warnings
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from ..inference.schedule import DEFAULT_DRAWS, Schedule
from .clustering import Clustering
from .convergence import MAX_SHORTFALL, ConvergenceWarning, Mixing, assess_components
from .output_mixing import assess_clusters, assess_density, find_disagreeing_chain

OUTPUTS = ("density", "clusters", "components")
RECOMMENDATION_FACTOR = 3  # times the shortfall, which is a lower bound
MULTIMODAL_RHAT, MIN_MULTIMODAL_SWEEPS = 1.25, 1000  # such chains may need longer than their ESS suggests
PACKAGE_DIRECTORY = f"{Path(__file__).parent.parent}{os.sep}"


class Verdict:
    """Each output is judged when it is first asked about."""

    def __init__(self, clustering: Clustering, schedule: Schedule) -> None:
        self._clustering, self._draws, self._schedule = clustering, clustering.draws, schedule
        self._tests: dict[str, dict[str, Mixing]] = {}
        self.is_timed_out = self.has_checkpoint = False  # they change the recommendation

    def has_converged(self, output: str) -> bool:
        return not self._list_failures(output)

    def estimate_shortfall(self, output: str) -> float:
        """Return the factor by which the run is at least too short for `output`; at most 1 if it has converged."""
        tests = [*self._get_tests(output).values()]
        if output == "clusters" and self._disagreeing_chain is not None:
            tests.append(Mixing(np.inf, 0))
        return max((each.estimate_shortfall(self._draws.shape[0]) for each in tests), default=0)

    def warn_if_unconverged(self, outputs: Sequence[str], context: str = "") -> None:
        """Issue a ConvergenceWarning about those of `outputs` that have failed, unless it would be ignored."""
        if not _is_warning_ignored() and (failed := [each for each in outputs if not self.has_converged(each)]):
            message = context + self._describe_failures(failed)
            warnings.warn(message, ConvergenceWarning, skip_file_prefixes=(PACKAGE_DIRECTORY,))

    def _describe_failures(self, outputs: Sequence[str]) -> str:
        """Name the failed tests of `outputs`, the outputs that can be trusted, and a longer run."""
        details = [f"the {each} ({'; '.join(self._list_failures(each))})" for each in outputs]
        sentences = [f"The chains have not converged for {' or for '.join(details)}."]
        if converged := [each for each in OUTPUTS if self.has_converged(each)]:
            sentences.append(f"The {' and the '.join(converged)} can be trusted.")
        return " ".join([*sentences, self._format_recommendation(outputs)])

    def _format_recommendation(self, outputs: Sequence[str]) -> str:
        sweep_count = self._draws.shape[1] * self._schedule.thin
        shortfall = max(map(self.estimate_shortfall, outputs))
        thin = math.ceil(RECOMMENDATION_FACTOR * max(shortfall, 1) * sweep_count / DEFAULT_DRAWS)
        if self.is_timed_out:
            advice = "Raise max_seconds"
        elif self.has_checkpoint:  # which can be resumed only with its own warmup and thin
            advice = f"Set draws={DEFAULT_DRAWS * math.ceil(thin / self._schedule.thin)}"
        else:
            advice = f"Set draws={DEFAULT_DRAWS} and thin={thin}"
            advice += ", with the default warmup," * (self._schedule.warmup < sweep_count // 2)
        if not self._clustering.model.sampler.split_merge:
            advice += " (and without split_merge=0)"
        rhats = [each.rhat for output in outputs for each in self._get_tests(output).values()]
        if sweep_count < MIN_MULTIMODAL_SWEEPS or not (
            shortfall == MAX_SHORTFALL or np.any(np.greater(rhats, MULTIMODAL_RHAT))
        ):
            return f"{advice} for a longer run."
        return (
            f"{advice} for a longer run. The chains may be in separate modes that no practical length joins, so also "
            "compare the results of two seeds, or fit a random subset of the rows."
        )

    def _list_failures(self, output: str) -> list[str]:
        failures = {name: each.list_failures() for name, each in self._get_tests(output).items()}
        descriptions = [f"{name}: {', '.join(each)}" for name, each in failures.items() if each]
        if output == "clusters" and self._disagreeing_chain is not None:
            descriptions.append(f"chain {self._disagreeing_chain} finds a different number of clusters")
        return descriptions

    def _get_tests(self, output: str) -> dict[str, Mixing]:
        if output not in self._tests:
            self._tests[output] = {
                "density": lambda: assess_density(self._clustering.model, self._draws),
                "clusters": lambda: assess_clusters(self._clustering),
                "components": lambda: assess_components(self._draws.trace),
            }[output]()
        return self._tests[output]

    @cached_property
    def _disagreeing_chain(self) -> int | None:
        """It is looked for only if the clusters' traces pass, because that can take many merge trees."""
        has_failed = any(each.list_failures() for each in self._get_tests("clusters").values())
        return None if has_failed else find_disagreeing_chain(self._clustering)


def _is_warning_ignored() -> bool:
    """Return whether the filters are certain to ignore a ConvergenceWarning, so that no verdict is needed."""
    for action, message, category, module, line in warnings.filters:
        if issubclass(ConvergenceWarning, category) and (action != "ignore" or not (message or module or line)):
            return action == "ignore"
    return False
