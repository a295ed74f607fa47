"""The validated data and model arguments of a fit, before any default is chosen."""

from dataclasses import dataclass
from typing import Any, Self

from .._errors import InputError
from .._types import Floats, Integers
from .._validation import check_integer
from ..data.column_types import check_column_types
from ..data.mixed_table import Dtypes, convert_mixed_table
from ..data.recording import Recording
from ..data.rows import check_weights
from ..datasets import Dataset
from ..families.base import Family
from ..model.partition_priors import DirichletProcess, PartitionPrior
from ..model.samplers import Sampler


@dataclass(frozen=True, eq=False)
class Request:
    X: Floats
    names: tuple[str, ...] | None  # None if the table had no column names
    dtypes: Dtypes
    column_types: dict[int, str]  # the declared ones
    weights: Integers | None
    recording: Recording
    prior: Family | None
    partition_prior: PartitionPrior
    sampler: Sampler | None
    max_threads: int | None

    @classmethod
    def from_arguments(
        cls,
        X: Any,
        prior: Any = None,
        process: Any = None,
        sampler: Any = None,
        *,
        column_types: Any = None,
        sample_weight: Any = None,
        resolution: Any = None,
        bounds: Any = None,
        point_masses: Any = None,
        threads: Any = None,
    ) -> Self:
        """Validate these arguments of `dpmm.sample`."""
        max_threads = None if threads is None else check_integer("threads", threads)
        declared_types = X.column_types if isinstance(X, Dataset) else None
        X, names, dtypes = convert_mixed_table(X)
        _check_type("prior", prior, Family, "NormalWishart()")
        _check_type("process", process, PartitionPrior, "DirichletProcess()")
        _check_type("sampler", sampler, Sampler, "Collapsed()")
        process = process or DirichletProcess()
        process.check_fittable()
        column_names = names or create_default_names(X.shape[1])
        recording = Recording.from_arguments(X, column_names, resolution, bounds, point_masses)
        types = check_column_types(declared_types, column_names) | check_column_types(column_types, column_names)
        weights = check_weights(sample_weight, len(X))
        return cls(X, names, dtypes, types, weights, recording, prior, process, sampler, max_threads)

    @property
    def column_names(self) -> tuple[str, ...]:
        return self.names or create_default_names(self.X.shape[1])


def create_default_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{index + 1}" for index in range(count))


def _check_type(name: str, value: Any, expected_type: type, example: str) -> None:
    if value is not None and not isinstance(value, expected_type):
        raise InputError(f"{name} must be an object such as dpmm.{example}, not {value!r}")
