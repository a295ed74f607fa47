"""The model of a checkpoint in format 1 or 2.

Those formats stored only digests of the model, so it is rebuilt here by the rules of the release that wrote them. The
rules and their constants must never change.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from .._types import Floats, Integers
from ..data.relations import find_dependent_columns
from ..data.ties import Tabulation, estimate_center_and_scale
from ..families.context import Preprocessing
from ..families.gaussian import NormalGamma, NormalWishart
from ..families.gaussian.base import GaussianFamily
from ..families.gaussian.preprocessing import LINEAR_COMBINATION, find_uninformative_columns
from ..inference.model_spec import ModelSpec
from ..inference.request import Request
from ..inference.resolution import build_model
from ..model.hyperpriors import Gamma, InverseGamma

MAX_DEFAULT_FULL_COLUMNS, MAX_RELATION_COLUMNS = 100, 2000
MIN_COARSE_STEP, MIN_TIED_SHARE, MIN_LATTICE_SHARE = 0.02, 0.05, 0.8


def rebuild_model(request: Request) -> ModelSpec:
    X, family, resolution = request.X, request.prior, request.recording.resolution
    if not isinstance(family, GaussianFamily | None):
        return build_model(request, X, *family.preprocess(X, request.column_names, request.recording), None)
    is_complete = family is not None and family.is_complete()
    centers, scales, steps, is_coarse = np.array([_summarize_column(column) for column in X.T]).T
    reasons = {} if is_complete else find_uninformative_columns(X, request.column_names, (scales > 0).tolist())
    varying = np.setdiff1d(np.flatnonzero(scales), list(reasons))
    if not is_complete and 1 < len(varying) <= MAX_RELATION_COLUMNS:
        dependent = find_dependent_columns(X[:, varying], centers[varying], scales[varying], steps[varying])
        reasons |= dict.fromkeys(varying[dependent].tolist(), LINEAR_COMBINATION.format("earlier"))
    indices = np.setdiff1d(np.arange(X.shape[1]), list(reasons))
    steps = (
        resolution[0] if isinstance(resolution, np.ndarray) else steps * is_coarse * bool(resolution or not is_complete)
    )
    preprocessing = Preprocessing(
        modeled_indices=indices,
        offsets=centers[indices],
        scales=np.array([scales[index] or abs(centers[index]) or 1 for index in indices], float),
        steps=steps[indices],
        left_out={request.column_names[index]: reason for index, reason in sorted(reasons.items())},
        margins=compute_margins(steps[indices]),
    )
    if family is None:
        family = NormalWishart() if len(indices) <= min(MAX_DEFAULT_FULL_COLUMNS, max(len(X) - 1, 1)) else NormalGamma()
    family = _restore_defaults(family.adapt_to_data(X, preprocessing), family, preprocessing.scales)
    return build_model(request, X, family, preprocessing, None)


def compute_margins(steps: Floats) -> Floats | None:
    return np.column_stack([steps / 2] * 2)[None] if steps.any() else None


def _restore_defaults(family: GaussianFamily, given: GaussianFamily, scales: Floats) -> GaussianFamily:
    """Replace the defaults that have since changed."""
    d = len(scales)
    defaults = {"kappa": Gamma(0.5, 0.5 / d), "dof": InverseGamma(1, family.structure.get_block_size(d))}
    defaults[family.covariance_name] = Gamma(np.full(d, 2.0), 2 / scales**2)
    changed: dict[str, Any] = {
        name: defaults[name] for name in family.list_learned() if name in defaults and getattr(given, name) is None
    }
    return replace(family, **changed) if family.hierarchy == "standard" else family


def _summarize_column(cells: Floats) -> tuple[float, float, float, bool]:
    center, scale = estimate_center_and_scale(np.sort(cells[~np.isnan(cells)]))
    if not scale:
        return center, 0, 0, False
    table = Tabulation.from_cells(cells)
    is_tied = int(table.counts.max()) >= max(4, MIN_TIED_SHARE * int(table.counts.sum()))
    step = _find_step(*table, is_tied)
    return center, scale, step, is_tied or step >= MIN_COARSE_STEP * scale


def _find_step(distinct: Floats, counts: Integers, is_tied: bool) -> float:
    """Return the step of the widest lattice that holds most rows or, for heavy ties, the median gap between values."""
    if counts.max() == 1:
        return 0
    gaps, mode = np.diff(distinct), int(np.argmax(counts))
    # Use values near the mode, so that the step's own rounding error is not amplified.
    nearby = np.setdiff1d(np.arange(max(mode - 50, 0), min(mode + 51, len(distinct))), mode)
    for step in np.quantile(
        gaps[nearby.min() : max(nearby.max(), mode)] if mode else gaps[:50], [0.5, 0.25, 0], method="lower"
    ):
        multiples = (distinct[nearby] - distinct[mode]) / step
        if counts[nearby] @ (np.abs(multiples - multiples.round()) < 0.02) >= MIN_LATTICE_SHARE * counts[nearby].sum():
            return float(step)
    return float(np.median(gaps)) if is_tied else 0
