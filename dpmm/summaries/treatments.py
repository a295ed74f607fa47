"""Reports of how a fit treated discrete columns, and rounded, censored, point-mass and repeated values."""

import numpy as np

from .._types import Floats
from ..data.column_types import TYPE_NAMES
from ..data.special_values import SpecialValue
from ..inference.model_spec import ModelSpec
from ..inference.recorded_cells import RecordedCells

MAX_SHOWN_STEPS, MAX_SHOWN_COLUMNS = 8, 40


def list_column_types(model: ModelSpec) -> dict[str, str]:
    types = model.preprocessing.types
    return {name: types[column].name if column in types else "continuous" for column, name in enumerate(model.columns)}


def list_levels(model: ModelSpec) -> dict[str, tuple[str | float, ...]]:
    types = model.preprocessing.types.items()
    return {model.columns[column]: tuple(map(each.get_label, each.levels)) for column, each in types if each.levels}


def list_bounds(model: ModelSpec) -> dict[str, tuple[float | None, float | None]]:
    values = {(limit.column, limit.side): limit.value for limit in model.preprocessing.limits}
    return {model.columns[column]: (values.get((column, -1)), values.get((column, 1))) for column, _ in values}


def list_point_masses(model: ModelSpec) -> dict[str, tuple[float, ...]]:
    masses = _get_masses(model)
    return {
        model.columns[column]: tuple(mass.value for mass in masses if mass.column == column)
        for column in sorted({mass.column for mass in masses})
    }


def describe_treatments(model: ModelSpec) -> list[tuple[str, str]]:
    preprocessing, rows, lines = model.preprocessing, model.select_modeled_columns(), []

    def describe(special: SpecialValue, relation: str) -> str:
        count = int(
            np.sum(special.match(rows[:, special.column]) * (1 if model.frequencies is None else model.frequencies))
        )
        return f"{model.columns[special.column]} {relation} {special.value:.10g}, in {count:,} row{'s' * (count != 1)}"

    for type_name in TYPE_NAMES[1:]:
        types = [(column, each) for column, each in preprocessing.types.items() if each.name == type_name]
        if names := [model.columns[column] + " (latent Gaussian)" * each.is_latent for column, each in types]:
            hidden_count = len(names) - MAX_SHOWN_COLUMNS
            lines.append(
                (type_name, ", ".join(names[:MAX_SHOWN_COLUMNS]) + f" and {hidden_count} more" * (hidden_count > 0))
            )
    if preprocessing.margins is not None:
        widths = preprocessing.margins.sum(axis=2).max(axis=0)
        steps = [
            f"{name} to {step:.3g}"
            if width < 1.5 * step
            else f"{name} to {f'{step:.3g}, or ' * bool(step)}up to {width:.3g}"
            for name, step, width in zip(model.columns, preprocessing.steps, widths, strict=True)
            if width
        ]
        lines.append(("rounded", "; ".join(steps[:MAX_SHOWN_STEPS]) + "; .." * (len(steps) > MAX_SHOWN_STEPS)))
    lines += [
        ("censored", describe(each, "at or below" if each.side < 0 else "at or above")) for each in preprocessing.limits
    ]
    lines += [("point mass", describe(each, "at")) for each in _get_masses(model)]
    if model.frequencies is not None:
        lines.append(("repeated", f"{model.frequencies.sum():,} rows are fitted as {model.n:,} rows with frequencies"))
    return lines


def compute_intervals(model: ModelSpec) -> tuple[Floats, Floats]:
    """Return the lower and upper ends of each fitted cell's interval."""
    cells = RecordedCells.from_model(model, np.arange(model.n))
    centers = np.where(
        np.isfinite(cells.observations.values),
        model.select_modeled_columns(),
        cells.values + model.preprocessing.offsets,
    )
    margins = np.zeros((1, model.d, 2)) if cells.margins is None else cells.margins
    return centers - margins[..., 0], centers + margins[..., 1]


def _get_masses(model: ModelSpec) -> tuple[SpecialValue, ...]:
    return model.preprocessing.patterns.masses if model.preprocessing.patterns else ()
