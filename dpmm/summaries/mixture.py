"""One draw's mixture."""

import re
from collections import namedtuple
from functools import cache
from typing import Any

import numpy as np

from ..inference.draws import WEIGHT, Draws
from ..inference.model_spec import ModelSpec


def extract_mixture(model: ModelSpec, draws: Draws, chain: int, draw: int) -> Any:
    """Return a named tuple of the components' `weights` and of each parameter, with its name in the plural."""
    indices = draws.get_record_indices([chain], np.array([draw]))[:-1]
    parameters = model.family.decode_parameters(model.select_components(draws.records, indices, is_predictive=False))
    return create_mixture(
        ("weights", *map(pluralize, parameters)), (draws.records[indices, WEIGHT], *parameters.values())
    )


def pluralize(name: str) -> str:
    return re.sub(r"(?<=[^aeiou])y$", "ie", name) + "s"


def create_mixture(fields: tuple[str, ...], values: tuple[Any, ...]) -> Any:
    return _get_mixture_type(fields)(*values)


@cache
def _get_mixture_type(fields: tuple[str, ...]) -> Any:
    def reduce(mixture: Any) -> tuple[Any, ...]:  # pickle cannot import a type that is created at run time
        return create_mixture, (fields, tuple(mixture))

    return type("Mixture", (namedtuple("Mixture", fields),), {"__slots__": (), "__reduce__": reduce})
