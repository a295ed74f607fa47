"""From the arguments of a fit to the models that it may use."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from .._core.capabilities import Capability
from .._errors import InputError
from .._extensions import instruction_set
from .._types import Floats
from ..data.column_keys import find_column
from ..data.column_types import LEVELED_TYPES, MAX_LEVELS, ColumnType, tabulate_columns
from ..data.recording import Recording
from ..data.rows import RowMap
from ..families.base import Family
from ..families.blocks import Block, combine_blocks, select_block
from ..families.context import Preprocessing
from ..families.gaussian.base import GaussianFamily
from ..families.product import Product
from ..families.schema import count_values
from ..model.samplers import Blocked, Sampler
from .candidates import list_candidates
from .column_checks import check_declared_types, check_numerals, resolve_type
from .column_roles import assign_roles, find_identifiers
from .model_spec import ModelSpec
from .request import Request

MIN_BLOCKED_ROWS = 1000
# With fewer, a component's sampled parameters fit its own rows so closely that they seldom leave it.
ROWS_PER_PARAMETER = 20


def resolve_models(request: Request) -> list[ModelSpec]:
    """Return the model with every default filled in or, if the request has no prior, the candidates for it."""
    check_declared_types(request)
    if request.prior is not None:
        return [_resolve_prior(request, request.prior)]
    roles = assign_roles(request)
    X, recording, row_map = _select_rows(request, len(roles.gaussian_columns) > 0)
    (first, *others), preprocessing = list_candidates(X, request.column_names, recording, roles)
    types = [roles.types[index] for index in preprocessing.modeled_indices]
    preprocessing = _add_types(request, X, first, preprocessing, types)
    models = [build_model(request, X, first, preprocessing, row_map)]
    for family in others:
        with suppress(InputError):  # the requested sampler does not support it
            models.append(build_model(request, X, family, preprocessing, row_map))
    return models


def build_model(
    request: Request, X: Floats, family: Family, preprocessing: Preprocessing, row_map: RowMap | None
) -> ModelSpec:
    model = ModelSpec(
        X,
        request.names,
        preprocessing,
        family,
        request.partition_prior,
        family.resolve_sampler(request.sampler),
        instruction_set(),
        request.max_threads,
        row_map,
    )
    return replace(model, sampler=resolve_sampler(request.sampler or _select_sampler(model), model))


def resolve_sampler(sampler: Sampler | None, model: ModelSpec) -> Sampler:
    """Return `sampler`, or else the family's own default, with its defaults filled in for `model`."""
    sampler = model.family.resolve_sampler(sampler)
    sampler.check_partition_prior(model.partition_prior)
    if sampler.split_merge is not None:
        return sampler
    count = sampler.get_default_split_merge(model.n, bool(model.family.list_learned()))
    changes: Any = {"split_merge": count if Capability.SPLIT_MERGE in _get_capabilities(model) else 0}
    return replace(sampler, **changes)


def _select_sampler(model: ModelSpec) -> Sampler | None:
    """Return `Blocked` if the table is large enough for it to beat the family's own default."""
    if model.n < max(MIN_BLOCKED_ROWS, ROWS_PER_PARAMETER * count_values(model.parameter_schema)):
        return None
    return Blocked() if Capability.LIKELIHOOD in _get_capabilities(model) else None


def _get_capabilities(model: ModelSpec) -> Capability:
    return model.family.build_kernel(model.context, model.sampler, {}).capabilities


def _select_rows(request: Request, merges_copies: bool) -> tuple[Floats, Recording, RowMap | None]:
    if row_map := RowMap.build(request.X, request.weights, merges_copies):
        return request.X[row_map.sources], request.recording.select_rows(row_map.sources), row_map
    return request.X, request.recording, None


def _resolve_prior(request: Request, prior: Family) -> ModelSpec:
    names, dtypes = request.column_names, request.dtypes
    left_out = _find_unintended_columns(request, prior)
    columns = np.setdiff1d(np.arange(len(names)), [*left_out])
    own_names = tuple(names[index] for index in columns)
    used = [index for index in prior.list_used_columns(names) if index not in left_out]
    for index in dtypes.dates.keys() & used:
        raise InputError(f"X must hold numbers or text, but {dtypes.dates[index]}; leave that column out")
    check_numerals(request, used)
    if left_out:
        prior = prior.map_columns(lambda key: names[find_column(type(prior).__name__, key, names)])
    prior.check_fitted_values(select_block(request.X, columns), own_names)
    X, recording, row_map = _select_rows(request, prior.merges_copies())
    family, preprocessing = prior.preprocess(select_block(X, columns), own_names, recording.select_columns(columns))
    preprocessing = combine_blocks(X, names, [Block(columns, preprocessing)], left_out)
    pairs = zip(
        preprocessing.modeled_indices.tolist(), family.get_column_types(len(preprocessing.offsets)), strict=True
    )
    types = [resolve_type(request, family, *pair) for pair in pairs]
    return build_model(request, X, family, _add_types(request, X, family, preprocessing, types), row_map)


def _find_unintended_columns(request: Request, prior: Family) -> dict[int, str]:
    """Return the identifier columns, unless the prior selects its own columns or has arguments for each one."""
    if isinstance(prior, GaussianFamily | Product) or any(
        isinstance(value, np.ndarray | tuple) for name, value in prior.get_arguments().items() if name != "trials"
    ):
        return {}
    named, reasons = prior.list_named_columns(), find_identifiers(request)
    reasons = {index: reason for index, reason in reasons.items() if request.column_names[index] not in named}
    return reasons if len(reasons) < request.X.shape[1] else {}


def _add_types(
    request: Request, X: Floats, family: Family, preprocessing: Preprocessing, names: list[str]
) -> Preprocessing:
    """Record the types of the modeled columns that are not continuous."""
    types, own_types, indices = {}, family.get_column_types(len(names)), preprocessing.modeled_indices.tolist()
    tables = tabulate_columns(X, [index for index, name in zip(indices, names, strict=True) if name in LEVELED_TYPES])
    for position, (index, name) in enumerate(zip(indices, names, strict=True)):
        levels = tuple(next(tables).values.tolist()) if name in LEVELED_TYPES else ()
        if len(levels) > MAX_LEVELS:
            raise InputError(f"column {request.column_names[index]!r} is {name}, but has over {MAX_LEVELS:,} levels")
        if name != "continuous":
            labels = request.dtypes.labels.get(index, ())
            types[position] = ColumnType(name, levels, labels, own_types[position] == "continuous")
    return replace(preprocessing, types=types)
