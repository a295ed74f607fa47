"""The optional parts of the compiled family contract."""

from enum import Flag, auto


class Capability(Flag):
    """A group of methods of `family.pxd` that a kernel implements, and that a move may require.

    Attributes
    ----------
    PREDICTIVE
        `score_predictive` is the exact posterior predictive density. `Collapsed` requires it.
    LIKELIHOOD
        `score_component`. `Algorithm8`, `Blocked` and `Slice` require it.
    COMPLETE_AUXILIARIES
        `sample_auxiliary` samples every parameter, as the default does. `Slice` requires it.
    LANE_AUXILIARIES
        `score_lane_auxiliaries` and `complete_lane_auxiliary`, which make `Algorithm8` faster.
    SPLIT_MERGE
        `merge_statistics`, `compute_log_evidence`, and an exact or approximate `score_predictive`.
    HYPERPARAMETERS
        `update_hyperparameters`, for a base measure that has hyperpriors.
    IMPUTATION
        `score_observed` and `impute_row`, for missing and interval-censored cells.
    """

    PREDICTIVE = auto()
    LIKELIHOOD = auto()
    COMPLETE_AUXILIARIES = auto()
    LANE_AUXILIARIES = auto()
    SPLIT_MERGE = auto()
    HYPERPARAMETERS = auto()
    IMPUTATION = auto()
