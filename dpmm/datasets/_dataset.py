"""A table of measurements with its metadata."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from .._errors import InputError


@dataclass(frozen=True, eq=False)
class Dataset:
    """A table of measurements with its metadata. `numpy.asarray` converts it to `X`, and `len` gives its row count.

    Parameters
    ----------
    name : str
        A short name for titles and tables.
    X : array-like of shape (n, d)
        The measurements, stored as float64. A missing cell is NaN.
    columns : tuple of str, of length d
        The column names.
    labels : ndarray of shape (n,), optional
        Each row's known class, for evaluating a partition.
    ids : ndarray of shape (n,), optional
        Each row's identifier.
    citation : str, optional
        The source of the data.
    notes : tuple of str, optional
        The rows and columns that were excluded or interpreted when the data were read, one sentence each.
    levels : dict of str to tuple of str, optional
        The texts of each text column, whose cells in `X` are indices into them.
    column_types : dict of str to str, optional
        The declared types of some columns, as for `dpmm.sample`, whose own argument takes precedence.

    Raises
    ------
    InputError
        If the shape of `X` does not match `columns`, `labels` or `ids`.

    Examples
    --------
    >>> from dpmm.datasets import Dataset
    >>> data = Dataset("example", [[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]], ("x", "y"))
    >>> len(data), data.X.shape
    (3, (3, 2))
    """

    name: str
    X: NDArray[np.float64] = field(repr=False)
    columns: tuple[str, ...]
    labels: NDArray[Any] | None = field(default=None, repr=False)
    ids: NDArray[Any] | None = field(default=None, repr=False)
    citation: str = ""
    notes: tuple[str, ...] = ()
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict, repr=False)
    column_types: dict[str, str] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "X", np.asarray(self.X, dtype=np.float64))
        if self.X.shape[1:] != (len(self.columns),):
            raise InputError(f"X must have shape (n, {len(self.columns)}) to match columns, not {self.X.shape}")
        for name, values in (("labels", self.labels), ("ids", self.ids)):
            if values is not None and len(values) != len(self):
                raise InputError(f"{name} has {len(values)} entries, but X has {len(self)} rows")

    def __len__(self) -> int:
        return len(self.X)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.X, dtype=dtype, copy=copy)
