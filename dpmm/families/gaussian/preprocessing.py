"""Which columns a Gaussian family models, how they are centered and scaled, and what their cells stand for."""

from dataclasses import dataclass, replace

import numpy as np

from ..._errors import InputError
from ..._types import Floats, Integers
from ...data.index_columns import is_saved_index
from ...data.limits import MAX_ABSOLUTE_VALUE, MAX_COLUMNS
from ...data.patterns import Patterns
from ...data.recording import Recording
from ...data.relations import apply_relations, find_dependent_columns, fit_relations, trim_rows
from ...data.special_values import Limit, SpecialValue, find_special_values, find_width
from ...data.ties import Intervals, Tabulation, estimate_center_and_scale, find_intervals
from ..context import Preprocessing

LINEAR_COMBINATION = "a linear combination of {} columns"


@dataclass(frozen=True, eq=False)
class Column:
    """A column's special values, and a summary of its cells other than point masses."""

    special_values: list[SpecialValue]
    table: Tabulation  # without any special value
    center: float
    scale: float  # 0 for a constant or empty column
    is_constant: bool
    special_count: int  # of the cells at a limit or at zero


def build_preprocessing(X: Floats, names: tuple[str, ...], recording: Recording, is_automatic: bool) -> Preprocessing:
    """Unless `is_automatic`, every column is modeled, and only what `recording` declares applies."""
    columns = [_summarize_column(cells, index, recording, is_automatic) for index, cells in enumerate(X.T)]
    reasons, relations = _find_omitted_columns(X, names, columns) if is_automatic else ({}, None)
    indices = np.setdiff1d(np.arange(X.shape[1]), list(reasons))
    if relations is not None and np.isnan(X).any():
        X = apply_relations(X, relations)
        columns = [_summarize_column(cells, index, recording, is_automatic) for index, cells in enumerate(X.T)]
    modeled = [columns[index] for index in indices]
    scales = np.array([column.scale or abs(column.center) or 1 for column in modeled], float)
    if scales.min() < 1 / MAX_ABSOLUTE_VALUE:
        name = names[indices[scales.argmin()]]
        raise InputError(f"column {name!r} varies by less than {1 / MAX_ABSOLUTE_VALUE:g}; change its units")

    resolution = recording.resolution
    if resolution is None:
        resolution = "auto" if is_automatic else np.zeros((1, X.shape[1]))
    intervals = [
        _find_column_intervals(X[:, index], columns[index])
        if isinstance(resolution, str)
        else _declare_intervals(resolution[:, index])
        for index in indices
    ]
    special_values = [replace(each, column=a) for a, column in enumerate(modeled) for each in column.special_values]
    masses = [each for each in special_values if not isinstance(each, Limit)]
    return Preprocessing(
        modeled_indices=indices,
        offsets=np.array([column.center for column in modeled], float),
        scales=scales,
        steps=np.array([each.step if each else 0 for each in intervals], float),
        left_out={names[index]: reason for index, reason in sorted(reasons.items())},
        margins=_stack_margins(intervals),
        limits=tuple(each for each in special_values if isinstance(each, Limit)),
        patterns=Patterns.fit(masses, X[:, indices]) if masses else None,
        relations=relations,
        is_automatic=is_automatic,
    )


def summarize_rounding(
    X: Floats, index: int, recording: Recording, is_automatic: bool
) -> tuple[float, float, float, Floats | None]:
    """Return one column's center, scale and step, and the margins of a table in which only that column is rounded."""
    column, resolution = _summarize_column(X[:, index], index, Recording(), is_automatic=False), recording.resolution
    intervals: list[Intervals | None] = [None] * X.shape[1]
    if isinstance(resolution, np.ndarray):
        intervals[index] = _declare_intervals(resolution[:, index])
    elif resolution or is_automatic:
        intervals[index] = _find_column_intervals(X[:, index], column)
    step = own.step if (own := intervals[index]) else 0
    return column.center, column.scale or abs(column.center) or 1, step, _stack_margins(intervals)


def find_uninformative_columns(X: Floats, names: tuple[str, ...], is_varying: list[bool]) -> dict[int, str]:
    """Map the index of each empty, constant or row-number column to that reason, leaving at least one column."""
    is_empty = np.asarray(np.isnan(X).all(axis=0))
    if is_empty.all():
        raise InputError("every cell of X is missing")
    varying = np.flatnonzero(is_varying).tolist()
    reasons = {index: "empty" if is_empty[index] else "constant" for index, each in enumerate(is_varying) if not each}
    if not varying:
        return {index: reason for index, reason in reasons.items() if is_empty[index]}
    index_columns = [index for index in varying if is_saved_index(names[index], X[:, index])]
    return reasons | dict.fromkeys(index_columns if len(index_columns) < len(varying) else [], "row numbers")


def _summarize_column(cells: Floats, index: int, recording: Recording, is_automatic: bool) -> Column:
    table = Tabulation.from_cells(cells)
    special_values = _list_special_values(table, index, recording, is_automatic)
    is_mass, is_special = np.zeros((2, len(table.values)), bool)
    for each in special_values:
        is_special |= each.match(table.values)
        is_mass |= each.match(table.values) & (not isinstance(each, Limit))
    center, scale = estimate_center_and_scale(np.repeat(*table.select(~is_mass)))
    special_count = int(table.counts[is_special & (~is_mass | (table.values == 0))].sum())
    return Column(special_values, table.select(~is_special), center, scale, len(table.values) < 2, special_count)


def _list_special_values(table: Tabulation, index: int, recording: Recording, is_automatic: bool) -> list[SpecialValue]:
    """A declaration of either kind replaces the detection of that kind, in its column."""
    masses, bounds = recording.point_masses.get(index, ()), recording.bounds.get(index, (-np.inf, np.inf))
    others = table.select(~np.isin(table.values, [*masses, *bounds]))
    found = find_special_values(others, index) if is_automatic else []
    found = [
        each for each in found if index not in (recording.bounds if isinstance(each, Limit) else recording.point_masses)
    ]

    def get_width(value: float) -> float:
        if isinstance(recording.resolution, np.ndarray):
            return float(np.abs(others.values - value).min(initial=np.median(recording.resolution[:, index])))
        return find_width(others, value) if is_automatic or recording.resolution else 0

    for side, value in zip((-1, 1), bounds, strict=True):
        if np.isfinite(value):
            found.append(Limit(index, value, width := get_width(value), side, value - side * width / 2, True))
    found += [SpecialValue(index, value, get_width(value)) for value in masses]
    return sorted(found, key=lambda each: each.value)


def _find_column_intervals(cells: Floats, column: Column) -> Intervals | None:
    return find_intervals(_mask_values(cells, column.special_values), column.table, column.scale)


def _declare_intervals(steps: Floats) -> Intervals | None:
    return Intervals(np.column_stack([steps / 2] * 2), float(np.median(steps))) if steps.any() else None


def _mask_values(cells: Floats, special_values: list[SpecialValue]) -> Floats:
    for each in special_values:
        cells = np.where(each.match(cells), np.nan, cells)
    return cells


def _stack_margins(intervals: list[Intervals | None]) -> Floats | None:
    if not (row_count := max(len(each.margins) if each else 0 for each in intervals)):
        return None
    margins = np.zeros((row_count, len(intervals), 2))
    for index, each in enumerate(intervals):
        if each:
            margins[:, index] = each.margins
    return margins[:1].copy() if np.allclose(margins, margins[:1], rtol=1e-6, atol=0) else margins


def _find_omitted_columns(
    X: Floats, names: tuple[str, ...], columns: list[Column]
) -> tuple[dict[int, str], Floats | None]:
    """Return the reason for each column to leave out, and the linear relations behind some of them.

    Of the columns in a relation, the one with most missing cells is left out, or the last of those. But a total counts
    its parts' zeros and censored cells as missing, since it would have a mode for each pattern of them.
    """
    reasons = find_uninformative_columns(X, names, [not column.is_constant for column in columns])
    kept = np.array([index for index, column in enumerate(columns) if column.scale and index not in reasons], int)
    if not 1 < len(kept) <= MAX_COLUMNS["full"]:
        return reasons, None
    X, coded = X.copy(), []
    for index in kept:  # a zero takes part in a sum, but a code does not
        codes = [each for each in columns[index].special_values if each.value and not isinstance(each, Limit)]
        X[:, index] = _mask_values(X[:, index], codes)
        coded += [index] * bool(codes)
    costs, special_counts = np.isnan(X).sum(axis=0), np.array([column.special_count for column in columns])
    found = _find_relations(X, columns, kept[np.argsort(costs[kept], kind="stable")])
    if special_counts.any() and found:
        for relation, _ in found.values():
            for side in (relation[:-1] > 0, relation[:-1] < 0):
                costs += side * (side.sum() == 1) * (special_counts @ ((relation[:-1] != 0) & ~side))
        found = _find_relations(X, columns, kept[np.argsort(costs[kept], kind="stable")])
    for index, (relation, is_exact) in found.items():
        reason = LINEAR_COMBINATION.format("other" if relation[index + 1 : -1].any() else "earlier")
        reasons[index] = reason if is_exact else f"{reason}, except in a few rows"
    relations = [relation for relation, _ in found.values() if not relation[coded].any()]  # a code would be summed
    return reasons, np.array(relations) if relations else None


def _find_relations(X: Floats, columns: list[Column], order: Integers) -> dict[int, tuple[Floats, bool]]:
    """Map each column that is linear in those before it in `order` to its relation, and whether that always holds."""
    centers, scales = (np.array([getattr(column, name) for column in columns], float) for name in ("center", "scale"))
    steps = np.array([find_width(column.table, np.inf) for column in columns])
    found: dict[int, tuple[Floats, bool]] = {}
    for is_exact in (True, False):
        if not is_exact:  # a few errors in a total would leave the other rows' covariance singular
            trimmed = trim_rows(X[:, order], centers[order], scales[order])
            X = np.zeros((len(trimmed), len(columns)))
            X[:, order] = trimmed
        if len(dependent := order[find_dependent_columns(X[:, order], centers[order], scales[order], steps[order])]):
            order = order[~np.isin(order, dependent)]
            relations = fit_relations(X, centers, scales, order, dependent)
            found |= {index: (each, is_exact) for index, each in zip(dependent.tolist(), relations, strict=True)}
    return found
