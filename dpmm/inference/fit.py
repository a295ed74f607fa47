"""The result of running a model's chains."""

from dataclasses import dataclass

from .draws import Draws
from .model_spec import ModelSpec
from .schedule import Schedule


@dataclass(frozen=True, eq=False)
class Fit:
    model: ModelSpec
    draws: Draws
    schedule: Schedule
    seed: int
    instruction_sets: tuple[str, ...]  # in the order of use; several only if a checkpoint moved between machines
