from collections.abc import Mapping, Sequence
from typing import Any

class ProductKernel:
    def __init__(self, kernels: list[Any], widths: Sequence[int], trace_names: Sequence[Mapping[str, str]]) -> None: ...
