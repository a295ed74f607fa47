"""The samplers. Each is a list of moves that leaves the same posterior invariant; they differ in cost and mixing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from .._core.capabilities import Capability
from .._core.impute import Imputation
from .._core.updates import ConcentrationUpdate, HyperparameterUpdate, ParameterUpdate
from .._errors import InputError
from .._extensions import load_extension
from .._types import Floats
from .._validation import check_choice, check_integer
from .partition_priors import PartitionPrior
from .serialization import Declaration

MAX_SLICE_DISCOUNT = 0.25
MAX_SLICE_ATOMS = 200_000  # beyond one per row
MAX_IMPUTATION_STRIDE = 8
MAX_BLOCK_ROWS = 1024
SCAN_GROWTH_ROWS = 32_768  # above this, the partial scan grows with the table, so it keeps a small share of the cost
MIN_SPLIT_MERGE, MAX_SPLIT_MERGE, BLOCKED_SPLIT_MERGE = 4, 16, 32  # default proposals per sweep
ROWS_PER_SPLIT_MERGE = 50
SPLIT_MERGE_ROW_SHARE, MAX_SPLIT_MERGE_ROWS = 1 / 48, 4000  # so that the proposals cost less than a blocked sweep


@dataclass(frozen=True, eq=False)
class MoveContext:
    """What a sampler needs in order to build one chain's moves."""

    instruction_set: str
    capabilities: Capability  # of the family's kernel
    has_hyperpriors: bool  # or parameters that components share
    partition_prior: PartitionPrior
    recorded: Floats  # the rows, in the chain's order
    margins: Floats | None  # of their intervals; None if no cell is latent
    scales: Floats
    thread_count: int
    map_function: Callable[..., Any]

    def load_moves(self, name: str) -> Any:
        return load_extension(f"moves.{name}", self.instruction_set)


class Sampler(Declaration):
    split_merge: int | None
    needs_parameters: ClassVar[bool] = True  # whether its label move conditions on the components' parameters
    adapts_to_initial_state: ClassVar[bool] = False  # if so, its chains start from a pilot's last state

    def __post_init__(self) -> None:
        if self.split_merge is not None:
            self._set_fields(split_merge=check_integer("split_merge", self.split_merge, 0, 100_000))

    def check_partition_prior(self, partition_prior: PartitionPrior) -> None:
        """Raise InputError if this sampler cannot be used with `partition_prior`."""

    def get_default_split_merge(self, row_count: int, has_hyperpriors: bool) -> int:
        """Under a fixed prior, sweeps over a few rows are so cheap that more of them beat more proposals."""
        scaled_count = int(np.clip(row_count // ROWS_PER_SPLIT_MERGE, MIN_SPLIT_MERGE, MAX_SPLIT_MERGE))
        return MAX_SPLIT_MERGE if has_hyperpriors else scaled_count

    def build_moves(self, context: MoveContext) -> list[Any]:
        """Return the moves of one sweep, in order."""
        moves, row_budget = self._build_label_moves(context), self._get_row_budget(len(context.recorded))
        if self.split_merge:
            moves.append(context.load_moves("split_merge").SplitMerge(self.split_merge, row_budget))
        return moves + self.build_updates(context)

    def build_updates(self, context: MoveContext) -> list[Any]:
        """Return the moves that follow the label moves."""
        moves: list[Any] = []
        if self.needs_parameters or context.has_hyperpriors or context.margins is not None:
            moves.append(ParameterUpdate())
        if context.margins is not None:
            # The smaller a rounding step is, the less the value within it affects anything else.
            widths = context.margins.sum(axis=2).mean(axis=0)
            stride = int(1 / np.clip(2 * max(widths / context.scales), 1 / MAX_IMPUTATION_STRIDE, 1))
            moves.append(Imputation(context.recorded, context.margins, stride))
        if context.has_hyperpriors:
            moves.append(HyperparameterUpdate())
        return [*moves, ConcentrationUpdate()]

    def _build_label_moves(self, context: MoveContext) -> list[Any]:
        raise NotImplementedError

    def _get_row_budget(self, row_count: int) -> float:
        """Return the size above which a split–merge proposal is sometimes skipped."""
        return row_count


@dataclass(frozen=True, eq=False, repr=False)
class Collapsed(Sampler, kind="Collapsed"):
    """Gibbs sampling of the labels, with the components' parameters integrated out. It needs a conjugate family.

    Parameters
    ----------
    split_merge : int, optional
        Split–merge proposals per sweep. By default 16, or as few as 4 for a small table under a fixed prior.

    References
    ----------
    Neal (2000), *Journal of Computational and Graphical Statistics* 9, 249–265, Algorithm 3.
    """

    split_merge: int | None = None
    needs_parameters: ClassVar[bool] = False

    def _build_label_moves(self, context: MoveContext) -> list[Any]:
        return [context.load_moves("gibbs").GibbsSweep(context.load_moves("proposals").PriorPredictive())]


@dataclass(frozen=True, eq=False, repr=False)
class Algorithm8(Sampler, kind="Algorithm8"):
    """Gibbs sampling with auxiliary components, which needs no conjugacy.

    Parameters
    ----------
    m : int, default 3
        The number of auxiliary components.
    auxiliary : {"both", "mean", "precision"}, default "both"
        The parameters that an auxiliary samples. For `IndependentNormalWishart` it can be only one of them, with the
        other integrated out (Görür & Rasmussen 2010).
    reuse : bool, default False
        Whether to keep auxiliaries from row to row (Favaro & Teh 2013), which is several times faster.
    split_merge : int, optional
        As for `Collapsed`.

    References
    ----------
    Neal (2000), *Journal of Computational and Graphical Statistics* 9, 249–265, Algorithm 8.
    """

    m: int = 3
    auxiliary: str = "both"
    reuse: bool = False
    split_merge: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("auxiliary", self.auxiliary, ["both", "mean", "precision"])
        if not isinstance(self.reuse, bool | np.bool_):
            raise InputError(f"reuse must be True or False, not {self.reuse!r}")
        self._set_fields(m=check_integer("m", self.m, 1, 10_000), reuse=bool(self.reuse))

    def _build_label_moves(self, context: MoveContext) -> list[Any]:
        proposals = context.load_moves("proposals")
        if self.reuse:
            proposal = proposals.ReusedAuxiliaries(self.m)
        elif Capability.LANE_AUXILIARIES in context.capabilities:
            proposal = proposals.LaneAuxiliaries(self.m)
        else:
            proposal = proposals.SlotAuxiliaries(self.m)
        return [context.load_moves("gibbs").GibbsSweep(proposal)]


@dataclass(frozen=True, eq=False, repr=False)
class Blocked(Sampler, kind="Blocked"):
    """Gibbs sampling in blocks of neighboring rows, for large tables and overlapping components.

    A sweep updates the labels given the components' weights and parameters, each among the labels in its block. It can
    use many threads. A partial Gibbs scan, collapsed if the family allows, then creates and removes components.
    If the initial components hardly overlap, and there are at most 50,000 rows, a full scan replaces both.

    Parameters
    ----------
    block_rows : int, default 128
        The rows in a block. With more, a row can reach more components, at a higher cost.
    scan_rows : int, default 4
        About how many rows of each component the partial scan visits; proportionally more above 32,768 rows.
    split_merge : int, optional
        Split–merge proposals per sweep; by default 32. Those for large components are made less often.
    """

    block_rows: int = 128
    scan_rows: int = 4
    split_merge: int | None = None
    adapts_to_initial_state: ClassVar[bool] = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self._set_fields(
            block_rows=check_integer("block_rows", self.block_rows, 1, MAX_BLOCK_ROWS),
            scan_rows=check_integer("scan_rows", self.scan_rows),
        )

    def get_default_split_merge(self, row_count: int, has_hyperpriors: bool) -> int:
        return BLOCKED_SPLIT_MERGE

    def _build_label_moves(self, context: MoveContext) -> list[Any]:
        proposals, is_collapsed = context.load_moves("proposals"), Capability.PREDICTIVE in context.capabilities
        proposal = proposals.PriorPredictive() if is_collapsed else proposals.ReusedAuxiliaries(Algorithm8.m)
        scan_rows = self.scan_rows * max(len(context.recorded) / SCAN_GROWTH_ROWS, 1)
        rates, blocked = context.load_moves("scan_rates").ScanRates(scan_rows), context.load_moves("blocked")
        return [
            blocked.BlockedSweep(self.block_rows, rates, context.thread_count, context.map_function),
            context.load_moves("gibbs").GibbsSweep(proposal, rates),
        ]

    def _get_row_budget(self, row_count: int) -> float:
        return min(row_count * SPLIT_MERGE_ROW_SHARE, MAX_SPLIT_MERGE_ROWS)


@dataclass(frozen=True, eq=False, repr=False)
class Slice(Sampler, kind="Slice"):
    """Slice sampling given the random measure's weights. Rows are then independent, so one chain can use many threads.

    Parameters
    ----------
    split_merge : int, optional
        As for `Collapsed`.

    References
    ----------
    Ge et al. (2015), whose exchangeable form of the slice sampler this is.
    """

    split_merge: int | None = None

    def check_partition_prior(self, partition_prior: PartitionPrior) -> None:
        if (discount := partition_prior.get_discount()) > MAX_SLICE_DISCOUNT:
            raise InputError(
                f"Slice needs a discount of at most {MAX_SLICE_DISCOUNT}, not {discount:g}, because it would have to "
                "instantiate millions of atoms; use Collapsed or Algorithm8"
            )

    def _build_label_moves(self, context: MoveContext) -> list[Any]:
        # A positive discount gives so many light atoms that the slice variables must not be capped.
        cap = 1 if context.partition_prior.get_discount() else 1 / len(context.recorded)
        return [
            context.load_moves("slice").SliceSweep(cap, MAX_SLICE_ATOMS, context.thread_count, context.map_function)
        ]
