"""The table reader used by `dataset=file`. It is the same function as `dpmm.read_table`."""

from dpmm import read_table

__all__ = ["read_table"]
