"""Access to data frames of any library through Narwhals, which preserves column names and dtypes."""

from typing import Any

import numpy as np
lazy import narwhals as nw

from .._errors import InputError


def get_frame_columns(X: Any, name: str = "X") -> list[nw.Series[Any]] | None:
    """Return the typed columns of a data frame or series without copying them, or None for any other object.

    A pandas index is not a column.
    """
    if isinstance(X, np.ndarray | list | tuple):
        return None
    try:
        frame = nw.from_native(X, pass_through=True, allow_series=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"{name} has duplicate column names. {' '.join(str(error).split())}") from None
    if isinstance(frame, nw.Series):
        return [frame]
    if isinstance(frame, nw.LazyFrame):
        raise InputError(f"{name} is a lazy {type(X).__name__}; collect it into a data frame first")
    if not isinstance(frame, nw.DataFrame):
        if not hasattr(X, "__arrow_c_stream__"):
            return None
        frame = nw.from_arrow(X, backend="pyarrow")  # such as a RecordBatch
    return list(frame.iter_columns())
