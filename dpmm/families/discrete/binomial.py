"""Independent binomial columns."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np

from ..._errors import InputError
from ..._extensions import load_extension
from ..._matrices import broadcast_vector
from ..._types import Floats, Integers, NamedArrays
from ..._validation import check_integer, check_positive
from ...data.cell_checks import MAX_COUNT, check_cells, check_counts
from ...data.column_keys import check_column_key, find_column
from ...data.recording import Recording
from ...model.samplers import Sampler
from ..context import Components, FitContext, Preprocessing, Statistic
from ..schema import Schema
from .base import DEFAULT_HYPERPRIOR, DiscreteFamily, compute_log_factorials, list_other_columns, sample_dirichlet


@dataclass(frozen=True, eq=False, repr=False)
class BetaBinomial(DiscreteFamily, kind="BetaBinomial"):
    """Components in which the c columns of successes are independent and binomial, with beta priors.

    Its parameter is "probability", of shape (c,).

    Parameters
    ----------
    a, b : float, array_like of shape (c,), Gamma or InverseGamma, optional
        The beta prior's parameters. A hyperprior learns one per column. If one is None, it is such that the prior's
        mean is `mean`. If both are, the smaller is learned.
    trials : int, str, or sequence of str or int, default 1
        The number of trials of every cell, or the name of a column that has each row's, or a list with the name or
        index of one such column for each column of successes. Those columns are conditioned on, not modeled. If the
        trials are missing, so are the successes.
    mean : float or array_like of shape (c,), optional
        By default, each column's overall share of successes.

    Examples
    --------
    >>> successes = [[0, 1], [1, 0], [2, 1], [1, 1], [19, 18], [17, 20], [18, 19]]
    >>> dpmm.sample(successes, dpmm.BetaBinomial(trials=20), seed=0).partition().tolist()
    [0, 0, 0, 0, 1, 1, 1]
    """

    a: Any = None
    b: Any = None
    trials: Any = 1
    mean: Any = field(default=None, kw_only=True)
    hyperparameter_names: ClassVar[tuple[str, ...]] = ("a", "b")

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(trials := self.trials, Real):
            trials = check_integer("trials", int(self.trials) if trials % 1 == 0 else trials, 1, MAX_COUNT)
        elif not isinstance(trials, str):
            trials = tuple(check_column_key("trials", key) for key in (trials if np.iterable(trials) else [trials]))
        self._set_fields(trials=trials)
        if self.mean is not None:
            if self.a is not None and self.b is not None:
                raise InputError("BetaBinomial takes at most two of a, b and mean")
            self._set_fields(mean=check_positive("mean", self.mean, 1))
            if np.any(self.mean >= 1):
                raise InputError(f"mean must be below 1, not {self.mean!r}")

    # ---- Data and defaults

    def map_columns(self, function: Callable[[str | int], str | int]) -> Self:
        if isinstance(self.trials, int):
            return self
        return replace(
            self, trials=function(self.trials) if isinstance(self.trials, str) else [*map(function, self.trials)]
        )

    def _list_success_columns(self, d: int) -> Integers:
        return list_other_columns(d, [*self.trials] if isinstance(self.trials, tuple) else [])

    def _count_groups(self, d: int) -> int:
        return len(self._list_success_columns(d))

    def _find_trials(self, names: tuple[str, ...]) -> Self:
        if isinstance(self.trials, int):
            return self
        keys = [self.trials] * max(len(names) - 1, 1) if isinstance(self.trials, str) else self.trials
        family = replace(self, trials=[find_column("trials", key, names) for key in keys])
        if (count := family._count_groups(len(names))) != len(keys):
            raise InputError(f"trials names {len(keys)} column(s), but {count} other column(s) hold successes")
        return family

    def _split_columns(self, rows: Floats) -> tuple[Floats, Floats]:
        """Return the successes and the trials, with one shape."""
        if isinstance(self.trials, int):
            return rows, np.broadcast_to(float(self.trials), rows.shape)
        return rows[:, self._list_success_columns(rows.shape[1])], rows[:, self.trials]

    def check_values(self, X: Floats, names: tuple[str, ...]) -> None:
        family = self._find_trials(names)
        check_counts(X, names, "BetaBinomial")
        successes, trials = family._split_columns(X)
        success_names = [names[index] for index in family._list_success_columns(len(names))]
        requirement = f"BetaBinomial needs no more successes than trials, with trials={self._format_trials(names)}"
        check_cells(successes, successes > trials, success_names, requirement)

    def _format_trials(self, names: tuple[str, ...]) -> str:
        if isinstance(self.trials, tuple):
            return repr([*dict.fromkeys(names[find_column("trials", key, names)] for key in self.trials)])
        return repr(self.trials)

    def preprocess(self, X: Floats, names: tuple[str, ...], recording: Recording) -> tuple[Self, Preprocessing]:
        family = self._find_trials(names)
        if self.mean is None and (self.a is None or self.b is None):
            successes, trials = family._split_columns(X)
            totals = [np.sum(each, axis=0, where=~np.isnan(successes + trials)) for each in (successes, trials)]
            family = replace(family, mean=(totals[0] + 0.5) / (totals[1] + 1))
        return family.resolve_without_data(len(names))[0], super().preprocess(X, names, recording)[1]

    def resolve_without_data(self, d: int | None) -> tuple[Self, int]:
        if self.list_named_columns():
            raise InputError(f"trials={self.trials!r} needs data")
        is_listed = isinstance(self.trials, tuple)
        d = d or (
            len(self.trials) + len({*self.trials}) if is_listed else max(map(np.size, (self.a, self.b, self.mean)))
        )
        family, count = self, self._count_groups(d)
        if self.a is None or self.b is None:
            family = replace(self, mean=broadcast_vector("mean", 0.5 if self.mean is None else self.mean, count))
        if self.a is None and self.b is None:
            family = replace(family, **{"a" if family.mean.mean() <= 0.5 else "b": DEFAULT_HYPERPRIOR})
        return family._broadcast(count), d

    def estimate_sweep_cost(self, d: int) -> tuple[float, float]:
        return 1 + d / 2, 60 * d

    # ---- The compiled kernel

    def get_cell_sources(self, d: int) -> Integers:
        return np.full(2 * self._count_groups(d) + 1, -1)

    def encode_cells(self, rows: Floats, context: FitContext) -> Floats:
        successes, trials = self._split_columns(rows)
        pairs = np.stack([successes, trials - successes], axis=2)
        pairs[np.isnan(pairs[..., 1])] = 0
        counts, totals = pairs.reshape(len(rows), -1), pairs[..., 0] + pairs[..., 1]
        log_coefficients = compute_log_factorials(totals).sum(axis=1) - compute_log_factorials(counts).sum(axis=1)
        return np.column_stack([counts, log_coefficients])

    def _get_weights(self, count: int) -> dict[str, Floats]:
        """Return what each hyperparameter adds, per unit, to each column's two beta parameters."""
        weights = {"a": np.tile([1.0, 0], (count, 1)), "b": np.tile([0, 1.0], (count, 1))}
        if self.b is None:
            weights["a"][:, 1] = (1 - self.mean) / self.mean
        if self.a is None:
            weights["b"][:, 0] = self.mean / (1 - self.mean)
        return {name: weights[name] for name in self.get_hyperparameters()}

    def build_kernel(self, context: FitContext, sampler: Sampler, initial_values: dict[str, Any]) -> Any:
        count = self._count_groups(context.d)
        hyperparameters = [
            self._encode_hyperparameter(name, weights.ravel(), initial_values)
            for name, weights in self._get_weights(count).items()
        ]
        module = load_extension("families.multinomial", context.instruction_set)
        return module.MultinomialKernel(np.full(count, 2), hyperparameters)

    def get_parameter_schema(self, d: int) -> Schema:
        """The probabilities of a success and of a failure."""
        return {"probability": (self._count_groups(d), 2)}

    def get_predictive_schema(self, d: int) -> Schema:
        """The beta posterior's parameters, and their sum."""
        return {"concentration": (self._count_groups(d), 3)}

    def decode_parameters(self, components: Components) -> NamedArrays:
        return {"probability": components.select_arrays()["probability"][..., 0]}

    def encode_parameters(self, parameters: NamedArrays, context: FitContext) -> NamedArrays:
        return {"probability": np.stack([parameters["probability"], 1 - parameters["probability"]], axis=-1)}

    # ---- Simulation and summaries

    def sample_parameters(self, values: dict[str, Any], size: int, d: int, rng: np.random.Generator) -> NamedArrays:
        weights = self._get_weights(self._count_groups(d))
        concentrations = np.sum([np.reshape(values[name], (-1, 1)) * weights[name] for name in weights], axis=0)
        return {"probability": sample_dirichlet(concentrations, size, rng)[..., 0]}

    def sample_rows(self, parameters: NamedArrays, indices: Integers, rng: np.random.Generator) -> Floats:
        if not isinstance(self.trials, int):
            raise InputError(f"trials={self.trials!r} needs data")
        return rng.binomial(self.trials, parameters["probability"][indices]).astype(float)

    def sample_conditional_rows(
        self, parameters: NamedArrays, indices: Integers, context: FitContext, rng: np.random.Generator
    ) -> Floats:
        rows = context.sample_templates(len(indices), rng)
        trials = self._split_columns(rows)[1].astype(np.int64)
        rows[:, self._list_success_columns(context.d)] = rng.binomial(trials, parameters["probability"][indices])
        return rows

    def compute_moments(self, parameters: NamedArrays) -> tuple[Floats, Floats]:
        """If the trials are columns, they are those of one trial."""
        probabilities = parameters["probability"]
        if isinstance(self.trials, int):
            return self.trials * probabilities, self.trials * probabilities * (1 - probabilities)
        d = len(self.trials) + len({*self.trials})
        means = np.ones((len(probabilities), d))
        means[:, self._list_success_columns(d)] = probabilities
        return means, means * (1 - means)

    def list_statistics(self, parameters: NamedArrays, context: FitContext) -> list[Statistic]:
        columns, probabilities = self._list_success_columns(context.d).tolist(), parameters["probability"].T
        return [Statistic(column, "probability", each) for column, each in zip(columns, probabilities, strict=True)]
