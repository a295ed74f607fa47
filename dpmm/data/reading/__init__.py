"""The file reader, `dpmm.read_table`."""

from ._read import read_table

__all__ = ["read_table"]
