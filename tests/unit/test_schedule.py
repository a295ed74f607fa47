"""The planning of a default run's stages."""

import pytest

from dpmm.inference import planning
from dpmm.inference.planning import plan_first_pilot, plan_next_stage
from dpmm.inference.schedule import Schedule

CHEAP, MODERATE, EXPENSIVE = 5e-5, 3e-3, 0.06  # seconds per sweep


def plan_run(sweep_seconds, **required_sweeps):
    """Return every stage, for outputs that pass from these numbers of sampled sweeps."""
    stages = [planning.Stage(plan_first_pilot(sweep_seconds), is_pilot=True)]
    while stages[-1].is_pilot:
        schedule = stages[-1].schedule
        shortfalls = {
            output: min(required_sweeps.get(output, 25) / schedule.sampled_sweep_count, 25)
            for output in ("density", "clusters", "components")
        }
        stages.append(plan_next_stage(schedule, sweep_seconds, shortfalls.get))
        assert stages[-1].schedule.warmup == schedule.sweep_count
    return stages


def test_easy_cheap_run_has_default_lengths():
    assert plan_run(CHEAP)[-1].schedule == Schedule.from_lengths()


def test_easy_expensive_run_is_short():
    assert plan_run(EXPENSIVE)[-1].schedule.sweep_count < 200


@pytest.mark.parametrize("output", ["density", "clusters", "components"])
def test_cheap_run_is_lengthened_for_any_output(output):
    assert 9000 <= plan_run(CHEAP, **{output: 5000})[-1].schedule.sampled_sweep_count < 15_000


@pytest.mark.parametrize(("output", "is_lengthened"), [("density", True), ("clusters", True), ("components", False)])
def test_costly_run_is_not_lengthened_for_components(output, is_lengthened):
    assert (plan_run(MODERATE, **{output: 2000})[-1].schedule.sampled_sweep_count > 2000) == is_lengthened


@pytest.mark.parametrize("sweep_seconds", [CHEAP, MODERATE, EXPENSIVE])
def test_stuck_run_ends_within_budget(sweep_seconds):
    seconds, min_sweeps = planning.BUDGETS["clusters"]
    budget = max(seconds / sweep_seconds, min_sweeps)
    assert plan_run(sweep_seconds, density=1e9, clusters=1e9, components=1e9)[-1].schedule.sweep_count <= budget
