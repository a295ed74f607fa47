"""The lengths of a default run, which is a series of pilot stages and then a final one.

Each stage treats every sweep before it as warm-up. Only the pilots' draws decide how long the next stage is, so there
is no optional stopping, and passing the final schedule to `sample` repeats the result. Costs are in nominal seconds per
chain, from a formula and not from a clock, so that a seed determines the lengths.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .model_spec import ModelSpec
from .schedule import DEFAULT_DRAWS, DEFAULT_WARMUP, Schedule

# The seconds or sweeps, whichever is more, that a run may take for each output. The cheapest to judge come first.
BUDGETS = {"components": (8, 0), "density": (20, 900), "clusters": (20, 900)}
PILOT_SECONDS, MIN_PILOT_SWEEPS, PILOT_DRAWS = 1, 60, 100  # of the first pilot, which has at most DEFAULT_WARMUP sweeps
FINAL_SECONDS, MIN_FINAL_DRAWS = 4, 100  # of the shortest final stage, which has at most DEFAULT_DRAWS sweeps
GROWTH_FACTOR = 3
MAX_EXTRAPOLATION = 3  # a greater shortfall is only a lower bound, so it needs a longer pilot
SAFETY_FACTOR = 2  # the final stage's length, over that which would just pass

UNIT_SECONDS = 2e-8  # of `Family.estimate_sweep_cost`, with up to TYPICAL_COMPONENTS components
TYPICAL_COMPONENTS = 8
# Small tables cost more per row: their rows change component more often, and take part in more split proposals.
SMALL_TABLE_ROWS, SMALL_TABLE_SURCHARGE = 1000, 6
SWEEP_OVERHEAD = 500
SINGLETON_COST_FACTOR = 2  # per component, since a singleton's tile is scored under all of them, twice
LATENT_COST_FACTOR = 2  # if most rows have cells to impute


@dataclass(frozen=True)
class Stage:
    schedule: Schedule
    is_pilot: bool


def estimate_sweep_seconds(
    model: ModelSpec, component_count: float = TYPICAL_COMPONENTS, singleton_count: float = 0
) -> float:
    row_cost, fixed_cost = model.family.estimate_sweep_cost(model.d)
    row_cost *= LATENT_COST_FACTOR if model.integration_cost > 1 else 1
    row_count = model.n + SMALL_TABLE_SURCHARGE * min(model.n, SMALL_TABLE_ROWS)
    component_ratio = max(component_count / TYPICAL_COMPONENTS, 1)
    cost = row_count * row_cost * math.sqrt(component_ratio) + fixed_cost * component_ratio
    cost += SINGLETON_COST_FACTOR * row_cost * singleton_count * max(component_count, singleton_count)
    return UNIT_SECONDS * (cost + SWEEP_OVERHEAD)


def plan_first_pilot(sweep_seconds: float) -> Schedule:
    sweep_count = int(np.clip(PILOT_SECONDS / sweep_seconds, MIN_PILOT_SWEEPS, DEFAULT_WARMUP))
    return _plan_pilot(sweep_count // 5, sweep_count - sweep_count // 5)


def plan_next_stage(pilot: Schedule, sweep_seconds: float, get_shortfall: Callable[[str], float]) -> Stage:
    """`get_shortfall` returns the factor by which the pilot was too short for an output. It may be slow."""
    elapsed, length = pilot.sweep_count, pilot.sampled_sweep_count
    sweep_count = int(np.clip(FINAL_SECONDS / sweep_seconds, MIN_FINAL_DRAWS, DEFAULT_DRAWS))
    for output, (seconds, min_sweeps) in BUDGETS.items():
        budget, shortfall = max(seconds / sweep_seconds, min_sweeps) - elapsed, get_shortfall(output)
        required_count, is_lower_bound = SAFETY_FACTOR * shortfall * length, shortfall > MAX_EXTRAPOLATION
        if (required_count if is_lower_bound else shortfall * length) > budget:
            continue  # it cannot converge within its budget
        if is_lower_bound:
            return Stage(_plan_pilot(elapsed, GROWTH_FACTOR * length), is_pilot=True)
        sweep_count = max(sweep_count, int(min(required_count, budget)))
    thin = math.ceil(sweep_count / DEFAULT_DRAWS - 0.25) or 1
    return Stage(Schedule(elapsed, min(sweep_count, DEFAULT_DRAWS), thin), is_pilot=False)


def _plan_pilot(warmup: int, sweep_count: int) -> Schedule:
    thin = math.ceil(sweep_count / PILOT_DRAWS)
    return Schedule(warmup, sweep_count // thin, thin)
