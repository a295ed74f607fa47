from typing import Any

class CallbackKernel:
    def __init__(self, callbacks: Any, parameter_size: int, hyperparameters: dict[str, float]) -> None: ...
