"""The families among which a fit with no `prior` chooses, given the roles of its columns."""

from dataclasses import replace

import numpy as np

from .._types import Floats, Integers
from ..data.recording import Recording
from ..families.base import Family
from ..families.blocks import Block, combine_blocks, select_block
from ..families.context import Preprocessing
from ..families.gaussian import list_default_families
from ..families.gaussian.preprocessing import build_preprocessing
from ..families.product import Product
from .column_roles import ColumnRoles


def list_candidates(
    X: Floats, names: tuple[str, ...], recording: Recording, roles: ColumnRoles
) -> tuple[list[Family], Preprocessing]:
    """Return the default families, which differ in their Gaussian block, and their common preprocessing."""

    def select_columns(columns: Integers, recording: Recording) -> tuple[Floats, tuple[str, ...], Recording]:
        return select_block(X, columns), tuple(names[index] for index in columns), recording.select_columns(columns)

    blocks: list[Block] = []
    candidates: list[list[Family]] = [[]]
    if len(roles.gaussian_columns):
        cells, block_names, block_recording = select_columns(roles.gaussian_columns, recording)
        preprocessing = _preprocess_gaussian(
            cells, block_names, block_recording, [roles.types[index] for index in roles.gaussian_columns]
        )
        blocks.append(Block(roles.gaussian_columns, preprocessing))
        gaussians = list_default_families(len(X), len(preprocessing.modeled_indices))
        candidates = [[family.adapt_to_data(cells, preprocessing)] for family in gaussians]
    for columns, family in roles.discrete_blocks:
        family, preprocessing = family.preprocess(*select_columns(columns, replace(recording, resolution=None)))
        blocks.append(Block(columns, preprocessing))
        candidates = [[*families, family] for families in candidates]
    columns_by_block = [block.modeled_columns for block in blocks]
    families = [
        Product([*zip(columns_by_block, each, strict=True)]) if len(each) > 1 else each[0] for each in candidates
    ]
    return families, combine_blocks(X, names, blocks, roles.left_out)


def _preprocess_gaussian(X: Floats, names: tuple[str, ...], recording: Recording, types: list[str]) -> Preprocessing:
    """Beside other columns, an ordinal one's first and last levels are open intervals, as detected limits are."""
    ordinal = [
        index
        for index, name in enumerate(types)
        if name == "ordinal" and index not in recording.bounds | recording.point_masses
    ]
    if len(ordinal) == len(types):
        ordinal = []
    bounds = {index: (float(np.nanmin(X[:, index])), float(np.nanmax(X[:, index]))) for index in ordinal}
    preprocessing = build_preprocessing(
        X, names, replace(recording, bounds=recording.bounds | bounds), is_automatic=True
    )
    limits = [
        replace(each, is_declared=False) if preprocessing.modeled_indices[each.column] in bounds else each
        for each in preprocessing.limits
    ]
    return replace(preprocessing, limits=tuple(limits))
