"""Which columns a fit with no `prior` models, and under which family. docs/columns.md states the rules."""

from dataclasses import dataclass

import numpy as np

from .._errors import InputError
from .._types import Floats, Integers
from ..data.column_types import MAX_LEVELS, MAX_ORDINAL_LEVELS, infer_types, tabulate_column
from ..data.index_columns import is_identifier, is_identifier_name, is_saved_index
from ..families.base import Family
from ..families.discrete import DirichletCategorical, DirichletMultinomial, GammaPoisson
from ..families.gaussian.preprocessing import find_uninformative_columns
from .column_checks import check_numerals
from .latent_columns import MAX_EXAMINED_ROWS, MIN_LATENT_CLASS_COLUMNS, find_latent_columns
from .request import Request

MIN_IDENTIFIER_ROWS = 5


@dataclass(frozen=True, eq=False)
class ColumnRoles:
    types: list[str]  # of every column
    left_out: dict[int, str]
    gaussian_columns: Integers
    discrete_blocks: list[tuple[Integers, Family]]


def assign_roles(request: Request) -> ColumnRoles:
    X, types = request.X, _infer_types(request)
    left_out = dict.fromkeys(request.dtypes.dates, "dates") | find_identifiers(request)
    check_numerals(request, [index for index in range(X.shape[1]) if index not in left_out])
    if len(left_out) == X.shape[1]:
        reasons = "; ".join(f"{request.column_names[index]!r} holds {reason}" for index, reason in left_out.items())
        raise InputError(f"X has no column to model: {reasons}")
    columns = np.setdiff1d(np.arange(X.shape[1]), [*left_out])
    if all(types[index] == "continuous" for index in columns):
        return ColumnRoles(types, left_out, columns, [])

    rows, names = X if request.weights is None else X[request.weights > 0], request.column_names
    is_varying = (np.fmax.reduce(rows) > np.fmin.reduce(rows)) & np.isin(range(len(names)), columns)
    if is_varying.any():
        left_out = find_uninformative_columns(rows, names, is_varying.tolist()) | left_out
    columns = np.setdiff1d(columns, [*left_out])
    latent = find_latent_columns(request, columns, types)
    indicator_sets = _find_indicator_sets(
        rows, [index for index in columns.tolist() if types[index] == "categorical"], request
    )
    if sum(map(len, indicator_sets)) == len(columns) and len(indicator_sets) < MIN_LATENT_CLASS_COLUMNS:
        indicator_sets = []
    discrete = np.setdiff1d(columns, [*latent, *(index for each in indicator_sets for index in each)])
    is_count = np.array(types)[discrete] == "count"
    blocks: list[tuple[Integers, Family]] = [
        (discrete[~is_count], DirichletCategorical()),
        (discrete[is_count], GammaPoisson()),
        *((np.array(each), DirichletMultinomial()) for each in indicator_sets),
    ]
    return ColumnRoles(types, left_out, np.array(latent, int), [block for block in blocks if len(block[0])])


def _infer_types(request: Request) -> list[str]:
    """A column with a declared resolution, bound or point mass is a measurement, unless its dtype says otherwise."""
    recording = request.recording
    rounded = np.flatnonzero(isinstance(recording.resolution, np.ndarray) and recording.resolution.any(axis=0)).tolist()
    measured = dict.fromkeys([*rounded, *recording.bounds, *recording.point_masses], "continuous")
    return infer_types(request.X, request.weights, measured | request.dtypes.types | request.column_types)


def find_identifiers(request: Request) -> dict[int, str]:
    """Find the text columns whose values seldom repeat, and the numeric ones that are named and valued like an ID."""
    reasons, has_others = {}, request.X.shape[1] > 1
    for index, name in enumerate(request.column_names):
        cells, is_text = request.X[:, index], index in request.dtypes.labels
        if index in request.column_types:
            continue
        if is_text and (is_identifier_name(name) or index not in request.dtypes.numerals):
            values, counts = tabulate_column(cells, request.weights)
            is_distinct = len(values) == counts.sum() >= MIN_IDENTIFIER_ROWS
            if is_distinct or len(values) > min(max(counts.sum() / 2, MAX_ORDINAL_LEVELS), MAX_LEVELS):
                reasons[index] = "identifiers or free text"
        elif has_others and not is_text and is_saved_index(name, cells):
            reasons[index] = "row numbers"
        elif has_others and is_identifier_name(name) and is_identifier(tabulate_column(cells, request.weights)):
            reasons[index] = "identifiers"
    return reasons


def _find_indicator_sets(rows: Floats, columns: list[int], request: Request) -> list[list[int]]:
    """Find runs of 0/1 columns of which every row has exactly one 1. Each is a one-hot coded variable."""
    sets: list[list[int]] = []
    current: list[int] = []
    preview = rows[:: len(rows) // MAX_EXAMINED_ROWS + 1]
    totals = np.zeros(len(preview))
    for index in columns:
        cells = preview[:, index]
        if index in request.dtypes.labels or not np.all((cells == 0) | (cells == 1)):
            current = []
            continue
        if not current or current[-1] != index - 1 or np.any(totals + cells > 1):
            current, totals = [], np.zeros(len(preview))
        current, totals = [*current, index], totals + cells
        if len(current) > 1 and totals.all():
            if np.isin(rows[:, current], [0, 1]).all():
                sets.append(current)
            current = []
    return sets
