from typing import Any

from .._types import Integers
from .partition_prior import PartitionKernel
from .table import Table

class State:
    def __init__(
        self, table: Table, family: Any, partition_prior: PartitionKernel, labels: Integers, scratch_slot_count: int
    ) -> None: ...
