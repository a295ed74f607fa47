"""Default lengths, `max_seconds` and progress lines."""

import itertools
from types import SimpleNamespace

import pytest

import dpmm
from dpmm import sampling, stages
from dpmm.inference import progress, runner
from tests.helpers import SHORT_RUN, assert_identical

IRIS = dpmm.datasets.iris()


@pytest.fixture
def sweep_clock(monkeypatch):
    """Make a batch ten sweeps, and each sweep of any chain one second."""
    clock, run_batch = SimpleNamespace(seconds=0), runner.Worker.run_batch

    def run_timed_batch(worker, schedule):
        start, worker.batch_size = worker.chain.sweep_count, 10
        run_batch(worker, schedule)
        clock.seconds += worker.chain.sweep_count - start

    monkeypatch.setattr(runner.Worker, "run_batch", run_timed_batch)
    fake_time = SimpleNamespace(monotonic=lambda: clock.seconds, perf_counter=itertools.count().__next__)
    for module in (sampling, stages, runner, progress):
        monkeypatch.setattr(module, "time", fake_time)
    return clock


def repeat_run(posterior):
    return dpmm.sample(IRIS, **{name: getattr(posterior, name) for name in ("draws", "warmup", "thin", "seed")})


def test_default_run_is_repeated_by_its_lengths(iris_posterior):
    assert_identical(repeat_run(iris_posterior), iris_posterior)


def test_retained_draws_do_not_decide_the_length(monkeypatch):
    judged_sweeps, plan_next_stage = [], stages.plan_next_stage

    def record_pilot(pilot, *arguments):
        judged_sweeps.append(pilot.sweep_count)
        return plan_next_stage(pilot, *arguments)

    monkeypatch.setattr(stages, "plan_next_stage", record_pilot)
    assert dpmm.sample(IRIS, seed=0).warmup == judged_sweeps[-1]


@pytest.mark.parametrize(
    ("max_seconds", "lengths", "min_sampled_sweeps"),
    [
        (1200, {"draws": 10**5, "warmup": 50}, 240),
        (1200, {"warmup": 10**6, "thin": 2}, 130),
        (1200, {"warmup": 0, "thin": 10**4}, 1),
        (0.5, {}, 1),
        (1200, {}, 180),
        (2100, {}, 400),  # soon after the first pilot, which is then the result
    ],
)
def test_max_seconds_returns_repeatable_draws(sweep_clock, max_seconds, lengths, min_sampled_sweeps):
    posterior = dpmm.sample(IRIS, max_seconds=max_seconds, **lengths, seed=0, threads=1, progress=False)
    assert sweep_clock.seconds < max_seconds + 100
    assert posterior.draws * posterior.thin >= min_sampled_sweeps
    assert posterior.complete
    assert_identical(repeat_run(posterior), posterior)


@pytest.mark.parametrize("lengths", [{}, {"warmup": 400, "draws": 300}])
def test_run_stopped_by_max_seconds_resumes(sweep_clock, lengths, tmp_path):
    settings = lengths | {"seed": 0, "threads": 1, "progress": False}
    for _ in range(2):
        assert dpmm.sample(IRIS, **settings, max_seconds=1200, checkpoint=tmp_path / "chains.npz").draws < 300
    assert_identical(dpmm.sample(IRIS, **settings, checkpoint=tmp_path / "chains.npz"), dpmm.sample(IRIS, **settings))


@pytest.mark.parametrize("max_seconds", [0, -1, "soon", float("nan")])
def test_invalid_max_seconds_is_refused(max_seconds):
    with pytest.raises(dpmm.InputError, match="max_seconds"):
        dpmm.sample(IRIS, max_seconds=max_seconds)


@pytest.mark.parametrize(("is_shown", "has_lines"), [(None, True), (False, False)])
def test_long_run_prints_progress_lines(sweep_clock, capsys, is_shown, has_lines):
    dpmm.sample(IRIS, **SHORT_RUN, threads=1, progress=is_shown)
    output = capsys.readouterr().err
    assert "\r" not in output
    assert (" of 180 sweeps" in output) == has_lines


def test_interruption_after_pilot_returns_its_draws(monkeypatch):
    run_batch = runner.Worker.run_batch

    def interrupt_second_stage(worker, schedule):
        if schedule.warmup > 100:
            raise KeyboardInterrupt
        run_batch(worker, schedule)

    with monkeypatch.context() as patch, pytest.raises(dpmm.Interrupted) as error_info:
        patch.setattr(runner.Worker, "run_batch", interrupt_second_stage)
        dpmm.sample(IRIS, seed=0)
    assert not error_info.value.posterior.complete
    assert_identical(repeat_run(error_info.value.posterior), error_info.value.posterior)


def test_warning_after_timeout_advises_more_time(sweep_clock):
    with pytest.warns(dpmm.ConvergenceWarning, match="Raise max_seconds"):
        dpmm.sample(IRIS, max_seconds=100, seed=0, threads=1, progress=False)
