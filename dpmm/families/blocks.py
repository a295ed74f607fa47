"""Combining the preprocessing of several blocks of columns."""

from dataclasses import dataclass, replace

import numpy as np

from .._types import Floats, Integers
from ..data.patterns import Patterns
from ..data.special_values import SpecialValue
from .context import Preprocessing


@dataclass(frozen=True, eq=False)
class Block:
    columns: Integers  # of the table
    preprocessing: Preprocessing  # of those columns

    @property
    def modeled_columns(self) -> Integers:
        return self.columns[self.preprocessing.modeled_indices]


def select_block(X: Floats, columns: Integers) -> Floats:
    """Return `X` itself if the columns are all of it."""
    return X if np.array_equal(columns, np.arange(X.shape[1])) else X[:, columns]


def combine_blocks(X: Floats, names: tuple[str, ...], blocks: list[Block], reasons: dict[int, str]) -> Preprocessing:
    """Return the preprocessing of the whole table. `reasons` explains each column that is in no block."""
    if np.array_equal(blocks[0].columns, np.arange(X.shape[1])):
        return blocks[0].preprocessing
    parts, columns = (
        [block.preprocessing for block in blocks],
        np.concatenate([each.modeled_columns for each in blocks]),
    )
    order, indices = np.argsort(columns), np.sort(columns)
    left_out = {names[index]: reason for index, reason in reasons.items()}
    for part in parts:
        left_out |= part.left_out

    def move_values[T: SpecialValue](block: Block, values: tuple[T, ...]) -> list[T]:
        positions = np.searchsorted(indices, block.modeled_columns)
        return [replace(each, column=int(positions[each.column])) for each in values]

    masses = [
        mass
        for block in blocks
        if (patterns := block.preprocessing.patterns)
        for mass in move_values(block, patterns.masses)
    ]
    masses.sort(key=lambda mass: mass.column)
    return Preprocessing(
        modeled_indices=indices,
        offsets=np.concatenate([part.offsets for part in parts])[order],
        scales=np.concatenate([part.scales for part in parts])[order],
        steps=np.concatenate([part.steps for part in parts])[order],
        left_out={name: left_out[name] for name in names if name in left_out},
        margins=_combine_margins(blocks, indices),
        limits=tuple(limit for block in blocks for limit in move_values(block, block.preprocessing.limits)),
        patterns=Patterns.fit(masses, X[:, indices]) if masses else None,
        relations=_combine_relations(blocks, X.shape[1]),
        is_automatic=any(part.is_automatic for part in parts),
    )


def _combine_margins(blocks: list[Block], indices: Integers) -> Floats | None:
    rounded = [(block, margins) for block in blocks if (margins := block.preprocessing.margins) is not None]
    if not rounded:
        return None
    combined = np.zeros((max(len(margins) for _, margins in rounded), len(indices), 2))
    for block, margins in rounded:
        combined[:, np.searchsorted(indices, block.modeled_columns)] = margins
    return combined


def _combine_relations(blocks: list[Block], column_count: int) -> Floats | None:
    combined = []
    for block in blocks:
        if (relations := block.preprocessing.relations) is not None:
            combined.append(np.zeros((len(relations), column_count + 1)))
            combined[-1][:, [*block.columns, -1]] = relations
    return np.concatenate(combined) if combined else None
