from .._types import Floats

class Table:
    def __init__(self, rows: Floats, lane_count: int) -> None: ...
