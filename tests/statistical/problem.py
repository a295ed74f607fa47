"""A model and its data as plain values, which the oracle reads without calling the library."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np


class Spec:
    """A deferred call of `constructor`, which is a callable or the name of a class in `dpmm`."""

    def __init__(self, constructor, /, **arguments):
        self.constructor = constructor
        self.arguments = arguments

    def __getitem__(self, argument):
        return self.arguments[argument]

    def replace(self, **changes):
        return Spec(self.constructor, **self.arguments | changes)

    @property
    def name(self):
        return getattr(self.constructor, "__name__", str(self.constructor))

    @property
    def learned_names(self):
        """The names of the traces. A Product prefixes those that several blocks have."""
        if self.name != "Product":
            return [argument for argument, value in self.arguments.items() if isinstance(value, Spec)]
        pairs = [(index, name) for index, (_, family) in enumerate(self["blocks"]) for name in family.learned_names]
        names = [name for _, name in pairs]
        return [f"block{index}_{name}" if names.count(name) > 1 else name for index, name in pairs]


@dataclass(frozen=True, eq=False)
class Problem:
    """Data and a fully specified model.

    `resolution` is passed to `dpmm.sample` unless it is None, which the oracle treats as exact values. So are
    `bounds`, `point_masses` and `sample_weight`; the first two are keyed by column index, with one mass per column.

    A non-Gaussian family supplies `log_marginal(hyperparameters, rows, members)`, which returns log marginal
    likelihoods of shape (draws, clusters). `hyperparameters` maps each argument of `prior` to an array with a leading
    draw axis, `rows` has shape (draws, n, d), and `members[c, i]` counts the copies of row i in cluster c. Any draw
    axis may have length one. An argument with a Gamma or InverseGamma hyperprior is a positive scalar, which
    `Posterior.trace` must hold under the same name. For any other layout, `draw_hyperparameters(problem, uniforms)`
    returns the `hyperparameters` of `log_marginal`, and the learned ones by trace name.
    """

    rows: np.ndarray
    prior: Spec
    process: Spec
    new_rows: tuple | np.ndarray = ()
    resolution: float | list | None = None
    log_marginal: Callable | None = None
    draw_hyperparameters: Callable | None = None
    marginalised_columns: tuple = ()  # `log_marginal` receives their missing cells as NaN, and integrates them out
    bounds: dict | None = None
    point_masses: dict | None = None
    sample_weight: list | None = None
    extra_log_points: int = 0  # the number of importance draws is doubled this many times

    replace = replace

    @property
    def is_gaussian(self):
        return self.log_marginal is None
