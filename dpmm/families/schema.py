"""Conversion between named arrays and the flat rows of doubles that kernels read and write."""

import math

import numpy as np

from .._errors import InputError
from .._types import Floats, NamedArrays

type Schema = dict[str, tuple[int, ...]]  # each field's shape, in the order of the flat layout


def count_values(schema: Schema) -> int:
    return sum(map(math.prod, schema.values()))


def split_fields(flat: Floats, schema: Schema) -> NamedArrays:
    """Return views of the fields that lie along the last axis of `flat`."""
    fields, start = {}, 0
    for name, shape in schema.items():
        fields[name] = flat[..., start : (start := start + math.prod(shape))].reshape(*flat.shape[:-1], *shape)
    return fields


def join_fields(fields: NamedArrays, schema: Schema, leading_shape: tuple[int, ...], prefix: str = "") -> Floats:
    """Invert `split_fields`, given arrays whose keys are `prefix` plus the field's name."""
    flat = np.empty((*leading_shape, count_values(schema)))
    for name, view in split_fields(flat, schema).items():
        values = fields[prefix + name]
        if values.shape != view.shape:
            raise InputError(f"{prefix + name!r} has shape {values.shape}; expected {view.shape}")
        view[...] = values
    return flat
