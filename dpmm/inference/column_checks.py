"""Whether columns suit their declared types and their families."""

import numpy as np

from .._errors import InputError
from .._types import Floats
from ..data.cell_checks import check_counts
from ..families.base import Family
from ..families.discrete import DirichletCategorical
from .request import Request

# The declared types that each type of a family can model.
COMPATIBLE_TYPES = {
    "continuous": ("continuous", "ordinal", "count"),
    "categorical": ("categorical", "ordinal", "count"),
    "count": ("count", "ordinal"),
}


def check_declared_types(request: Request) -> None:
    def select_columns(type_name: str) -> tuple[Floats, tuple[str, ...]]:
        indices = [index for index, name in request.column_types.items() if name == type_name]
        return request.X[:, indices], tuple(request.column_names[index] for index in indices)

    for index in request.dtypes.labels:
        if (declared := request.column_types.get(index)) in ("continuous", "count"):
            raise InputError(f"column_types={declared!r} needs numbers, but {_describe_text(request, index)}")
    check_counts(*select_columns("count"), "column_types='count'")
    if request.prior is None:
        DirichletCategorical().check_fitted_values(*select_columns("categorical"))


def resolve_type(request: Request, family: Family, index: int, family_type: str | None) -> str:
    """Return the type of a column that a given `family` models as `family_type`, or raise if they conflict."""
    declared, implied = request.column_types.get(index), request.dtypes.types.get(index)
    if index in request.dtypes.labels and family_type in ("continuous", "count"):
        raise InputError(
            f"{family.kind} needs numbers, but {_describe_text(request, index)}; omit prior, or use a Product with a "
            "DirichletCategorical block"
        )
    if declared and family_type and declared not in COMPATIBLE_TYPES[family_type]:
        name = request.column_names[index]
        raise InputError(f"column_types makes {name!r} {declared}, but {family.kind} models it as {family_type}")
    return declared or (implied if family_type in (None, "categorical") else None) or family_type or "continuous"


def check_numerals(request: Request, columns: list[int]) -> None:
    """Raise InputError if one of these columns has numbers as text, and no declared type."""
    for index in sorted(request.dtypes.numerals.intersection(columns).difference(request.column_types)):
        labels = request.dtypes.labels[index]
        raise InputError(
            f"column {request.column_names[index]!r} has numbers stored as text, from {labels[0]!r} to {labels[-1]!r}; "
            "convert it to numbers with NaN for missing cells, or declare it categorical in column_types"
        )


def _describe_text(request: Request, index: int) -> str:
    row = int(np.isnan(request.X[:, index]).argmin())
    text = request.dtypes.labels[index][int(request.X[row, index])]
    return f"column {request.column_names[index]!r} has {text[:40]!r} at row {row}"
