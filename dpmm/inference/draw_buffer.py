"""The draws that a running chain stores, within a memory budget."""

import copy
from typing import Any

import numpy as np

from .._types import Floats, Integers
from .chain_handle import ChainHandle
from .draws import Draws

# For all chains together. Above a budget, only every 2nd, 4th, .. draw stores its labels, or its records.
MAX_LABEL_BYTES = 256 * 2**20
MAX_RECORD_BYTES = 64 * 2**20
MIN_STORED_MIXTURES = 16


class DrawBuffer:
    """One chain's draws. Its final content does not depend on the batches in which they were appended."""

    def __init__(self, row_count: int, chain_count: int) -> None:
        self.row_count, self.chain_count = row_count, chain_count
        self.draw_count = self.max_components = self.record_bytes = 0
        self.label_stride = self.mixture_stride = 1
        self.traces: list[Floats] = []
        self.labels: list[Integers] = []
        self.records: list[Floats] = []

    @property
    def label_dtype(self) -> np.dtype[Any]:
        return np.min_scalar_type(-self.max_components - 1)

    def copy(self) -> DrawBuffer:
        """Return a shallow copy, which suffices because appended arrays are never modified."""
        duplicate = copy.copy(self)
        duplicate.traces, duplicate.labels, duplicate.records = [*self.traces], [*self.labels], [*self.records]
        return duplicate

    def append(self, trace: Floats, labels: Integers, records: Floats) -> None:
        self.draw_count += len(trace)
        self.max_components = max(self.max_components, int(trace[:, 0].max()))
        self.traces.append(trace)
        self.labels.append(labels.astype(self.label_dtype))
        self.records.append(records)
        self.record_bytes += records.nbytes
        max_label_draws = max(MAX_LABEL_BYTES // (self.chain_count * self.row_count * self.label_dtype.itemsize), 2)
        while self.draw_count > max_label_draws * self.label_stride:
            self.thin_labels(2 * self.label_stride)
        while (
            self.record_bytes * self.chain_count > MAX_RECORD_BYTES
            and self.draw_count > MIN_STORED_MIXTURES * self.mixture_stride
        ):
            self.thin_records(2 * self.mixture_stride)

    def thin_labels(self, stride: int) -> None:
        if stride > self.label_stride:
            self.labels = [np.concatenate(self.labels)[:: stride // self.label_stride].copy()]
            self.label_stride = stride

    def truncate_labels(self, count: int) -> None:
        if sum(map(len, self.labels)) > count:
            self.labels = [np.concatenate(self.labels)[:count]]

    def thin_records(self, stride: int) -> None:
        if stride > self.mixture_stride:
            self.records = [np.concatenate(self.select_records(self.draw_count, stride))]
            self.mixture_stride, self.record_bytes = stride, self.records[0].nbytes

    def select_records(self, draw_count: int, stride: int) -> list[Floats]:
        """Return the records of the multiples of `stride` among the first `draw_count` draws."""
        if (draw_count, stride) == (self.draw_count, self.mixture_stride):
            return self.records
        component_counts = np.concatenate([trace[:, 0] for trace in self.traces])[:: self.mixture_stride].astype(int)
        draws = np.arange(0, self.draw_count, self.mixture_stride)
        is_selected = (draws % stride == 0) & (draws < draw_count)
        return [np.concatenate(self.records)[np.repeat(is_selected, component_counts + 1)]]


def merge_buffers(buffers: list[DrawBuffer], handles: list[ChainHandle]) -> Draws:
    """Return the draws that every chain has reached, at the largest of their strides.

    It empties the buffers' labels as it goes, so that they are not held twice.
    """
    draw_count = min(buffer.draw_count for buffer in buffers)
    label_stride = max(buffer.label_stride for buffer in buffers)
    mixture_stride = max(buffer.mixture_stride for buffer in buffers)
    shape = len(buffers), -(-draw_count // label_stride), buffers[0].row_count
    labels = np.empty(shape, np.result_type(*(buffer.label_dtype for buffer in buffers)))
    for target, buffer in zip(labels, buffers, strict=True):
        buffer.thin_labels(label_stride)
        buffer.truncate_labels(shape[1])
        np.concatenate(buffer.labels, out=target)
        buffer.labels = []
    records = np.concatenate([part for buffer in buffers for part in buffer.select_records(draw_count, mixture_stride)])
    traces = handles[0].decode_traces(np.array([np.concatenate(buffer.traces)[:draw_count] for buffer in buffers]))
    by_chain = [handle.get_move_statistics() for handle in handles]
    statistics: dict[str, Any] = {
        name: tuple(np.sum([each[name] for each in by_chain], axis=0).tolist()) for name in by_chain[0]
    }
    return Draws(traces, labels, label_stride, records, mixture_stride, statistics)
