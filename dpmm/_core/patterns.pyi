from typing import Any

class PatternKernel:
    def __init__(self, concentrations: Any, likelihoods: Any) -> None: ...
