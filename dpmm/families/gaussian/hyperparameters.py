"""The Gaussian families' hyperparameters: their validation, their shapes, and the form that kernels take."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..._errors import InputError
from ..._matrices import broadcast_vector, check_covariance
from ..._types import Floats, Integers
from ..._validation import check_numeric, check_positive
from ...model.hyperpriors import (
    MAX_SCALAR,
    Flat,
    Gamma,
    Hyperprior,
    InverseGamma,
    InverseWishart,
    MatrixHyperprior,
    Normal,
    SpikeAndSlab,
    Wishart,
    encode_positive_prior,
)
from .structure import FullCovariance


class Rule(NamedTuple):
    ndim: int
    check_fixed: Callable[[str, Any], Any]
    hyperpriors: tuple[type[Hyperprior], ...]


RULES = {
    "tail_dof": Rule(0, check_positive, (Gamma, InverseGamma)),
    "mean": Rule(1, check_numeric, (Normal, Flat)),
    "kappa": Rule(0, check_positive, (Gamma,)),
    "mean_covariance": Rule(2, check_covariance, (InverseWishart, SpikeAndSlab)),
    "loading_precision": Rule(0, check_positive, (Gamma,)),
    "dof": Rule(0, check_positive, (Gamma, InverseGamma)),
    "covariance": Rule(2, check_covariance, (Wishart, Gamma)),
    "variance": Rule(1, partial(check_positive, max_ndim=1), (Gamma,)),
}


def check_hyperparameter(name: str, value: Any) -> Any:
    """Return a validated fixed value, hyperprior or None."""
    rule = RULES[name]
    if isinstance(value, Hyperprior):
        if not isinstance(value, rule.hyperpriors):
            kinds = " or ".join(each.__name__ for each in rule.hyperpriors)
            raise InputError(f"the hyperprior of {name} must be {kinds}, not {type(value).__name__}")
        if rule.ndim == 0 and any(map(np.ndim, value.get_arguments().values())):
            raise InputError(f"{name} is one number, so its hyperprior takes no vectors")
        minimum = value.get_arguments().get("minimum", 0)
        if name in ("kappa", "loading_precision") and minimum:
            raise InputError(f"the hyperprior of {name} cannot have a minimum, but it is {value!r}")
        if name == "dof" and minimum > MAX_SCALAR / 2:
            raise InputError(f"the minimum of dof's hyperprior must be at most {MAX_SCALAR / 2:g}")
    elif value is not None:
        value = rule.check_fixed(name, value)
        if rule.ndim == 0 and value > MAX_SCALAR:
            raise InputError(f"{name} must be at most {MAX_SCALAR:g}, not {value:g}")
    return value


def broadcast_hyperparameter(name: str, value: Any, structure: FullCovariance, d: int, columns: Integers) -> Any:
    """Broadcast a value or its hyperprior to `d` columns, and select some of them."""

    def select_vector(array: Any) -> Floats:
        return broadcast_vector(name, array, d)[columns]

    select_matrix = partial(structure.select_columns, name, d=d, columns=columns)
    if value is None or RULES[name].ndim == 0 or isinstance(value, Flat):
        return value
    if isinstance(value, Normal):
        return Normal(select_vector(value.mean), select_matrix(value.covariance))
    if isinstance(value, Gamma):
        return Gamma(
            select_vector(value.shape),
            select_vector(value.rate),
            minimum=select_vector(value.minimum) if np.any(value.minimum) else 0,
        )
    if isinstance(value, SpikeAndSlab):
        return SpikeAndSlab(select_vector(value.variance))
    if isinstance(value, MatrixHyperprior):
        if value.dof <= len(columns) - 1:
            raise InputError(f"the hyperprior of {name} needs dof above d − 1 = {len(columns) - 1}, not {value.dof:g}")
        return replace(value, scale=select_matrix(value.scale))
    return select_vector(value) if RULES[name].ndim == 1 else select_matrix(value)


def get_trace_ndim(name: str, hyperprior: Hyperprior) -> int:
    """A matrix with a Gamma or spike-and-slab hyperprior is diagonal, and is traced as a vector."""
    return 2 if isinstance(hyperprior, MatrixHyperprior) else min(RULES[name].ndim, 1)


def encode_hyperparameter(
    name: str, value: Any, hyperprior: Hyperprior | None, structure: FullCovariance, offsets: Floats
) -> tuple[Any, Any]:
    """Return the (initial value, hyperprior) pair that a kernel takes: centered by `offsets`, and packed."""
    if RULES[name].ndim == 0:
        return value, encode_positive_prior(hyperprior)
    pack = partial(structure.pack_argument, name, d=len(offsets))
    encoded: Any = None
    match hyperprior:
        case Normal():
            encoded = hyperprior.mean - offsets, pack(hyperprior.covariance, invert=True)
        case Flat():
            encoded = 0 * offsets, pack(0 * offsets)
        case InverseWishart():
            encoded = "inverse_wishart", hyperprior.dof, pack(hyperprior.scale)
        case Wishart():
            encoded = "wishart", hyperprior.dof, pack(hyperprior.scale, invert=True)
        case SpikeAndSlab():
            encoded = "spike_and_slab", hyperprior.spike_ratio * hyperprior.variance, hyperprior.variance
        case Gamma():
            encoded = "gamma", hyperprior.shape, hyperprior.rate, hyperprior.minimum + 0 * offsets
    return value - offsets if name == "mean" else pack(value), encoded
