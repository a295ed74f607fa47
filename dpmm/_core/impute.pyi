from .._types import Floats

class Imputation:
    def __init__(self, recorded: Floats, margins: Floats, stride: int) -> None: ...
