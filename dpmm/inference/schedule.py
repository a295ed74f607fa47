"""How long the chains run."""

from dataclasses import dataclass
from typing import Self

DEFAULT_DRAWS, DEFAULT_WARMUP = 1000, 500


@dataclass(frozen=True)
class Schedule:
    warmup: int
    draws: int
    thin: int

    @classmethod
    def from_lengths(cls, draws: int = DEFAULT_DRAWS, warmup: int | None = None, thin: int = 1) -> Self:
        return cls(DEFAULT_WARMUP * thin if warmup is None else warmup, draws, thin)

    @property
    def sampled_sweep_count(self) -> int:
        return self.draws * self.thin

    @property
    def sweep_count(self) -> int:
        return self.warmup + self.sampled_sweep_count
