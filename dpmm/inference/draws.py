"""The draws of all the chains of a fit."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._types import Floats, Integers, NamedArrays
from ..families.base import Family

BASIC_TRACES = ("n_clusters", "alpha", "entropy", "log_joint")
SIZE, WEIGHT = 0, 1  # the first columns of a record


@dataclass(frozen=True, eq=False)
class DrawSelection:
    """Some draws whose labels and components are both stored."""

    labels: list[Integers]
    record_indices: list[Integers]  # of the occupied components
    sizes: list[Floats]  # in fitted rows, since copies of a row are no further evidence
    alphas: Floats

    def select(self, indices: Integers) -> DrawSelection:
        lists: list[Any] = [self.labels, self.record_indices, self.sizes]
        labels, records, sizes = ([each[index] for index in indices] for each in lists)
        return DrawSelection(labels, records, sizes, self.alphas[indices])


@dataclass(frozen=True, eq=False)
class Draws:
    trace: NamedArrays
    labels: Integers  # (chains, stored draws, n)
    label_stride: int
    records: Floats  # by chain and stored draw: one per component, and then one for a new component
    mixture_stride: int
    move_statistics: dict[str, tuple[int, int]]  # proposals and acceptances after warm-up, summed over chains

    @property
    def shape(self) -> tuple[int, int]:
        return self.trace["n_clusters"].shape

    @cached_property
    def record_counts(self) -> Integers:
        return self.trace["n_clusters"][:, :: self.mixture_stride] + 1

    @cached_property
    def record_starts(self) -> Integers:
        return np.cumsum(self.record_counts).reshape(self.record_counts.shape) - self.record_counts

    def select_draws(self, max_count: int, stride: int) -> tuple[Integers, Integers]:
        """Return the chains and indices of up to `max_count` evenly spaced draws, among the multiples of `stride`."""
        chain_count, stored_count = self.shape[0], -(-self.shape[1] // stride)
        count = int(np.clip(max_count // chain_count, 1, stored_count))
        indices = (np.arange(count) * stored_count // count + stored_count // count - 1) * stride
        return np.repeat(np.arange(chain_count), count), np.tile(indices, chain_count)

    def select(self, max_count: int) -> DrawSelection:
        """Return up to `max_count` evenly spaced draws."""
        chains, indices = self.select_draws(max_count, max(self.label_stride, self.mixture_stride))
        labels = [self.labels[position] for position in zip(chains, indices // self.label_stride, strict=True)]
        return DrawSelection(
            labels,
            [records[:-1] for records in self.split_record_indices(chains, indices)],
            [np.bincount(each).astype(float) for each in labels],
            self.trace["alpha"][chains, indices],
        )

    def select_labels(self, max_count: int) -> Integers:
        """Return the labels of up to `max_count` evenly spaced draws."""
        chains, indices = self.select_draws(max_count, self.label_stride)
        return self.labels[chains, indices // self.label_stride]

    def get_record_indices(self, chains: Any, draws: Any) -> Integers:
        """Return the indices of these draws' records, concatenated."""
        positions = chains, draws // self.mixture_stride
        counts = self.record_counts[positions]
        return np.repeat(self.record_starts[positions] - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())

    def split_record_indices(self, chains: Any, draws: Any) -> list[Integers]:
        """Return the indices of each of these draws' records."""
        indices = self.get_record_indices(chains, draws)
        return np.split(indices, np.flatnonzero(self.records[indices, SIZE] == 0)[:-1] + 1)

    def get_hyperparameters(self, family: Family, chain: int, draw: int) -> dict[str, Any]:
        """Return the value of α and of each of the family's hyperparameters at one draw."""
        learned = {name: self.trace[name][chain, draw] for name in [*family.list_learned(), "alpha"]}
        return family.get_hyperparameters() | learned
