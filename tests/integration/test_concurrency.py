"""Simultaneous, interrupted and killed processes."""

import os
import shlex
import signal
import subprocess
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

import pytest

import dpmm
from tests.helpers import FAST_OVERRIDES, read_csv, read_json, start_dpmm, wait_until

BASE_OVERRIDES = ["dataset=neal", *FAST_OVERRIDES]
LONG_WARMUP = 10**9  # sweeps; the process is killed before it finishes
FREQUENT_CHECKPOINTS = "checkpoint_seconds=0.05"


def list_checkpoints(pattern="**"):
    return list(Path().glob(f"{pattern}/checkpoint-*.npz"))


def read_statuses(directory="sweep"):
    return [row["status"] for row in read_csv(f"{directory}/summary.csv")]


def find_worker_pid(job_pattern):
    """Return the ID of the process that has the job's lock file open."""
    (lock_file,) = Path().resolve().glob(f"sweep/{job_pattern}/.dpmm.lock")
    for link in Path("/proc").glob("[0-9]*/fd/*"):
        if os.path.realpath(link) == str(lock_file):
            return int(link.parts[2])
    raise AssertionError(f"no process holds {lock_file}")


@pytest.mark.slow
def test_simultaneous_runs_get_distinct_directories(run_command):
    with ExitStack() as stack:
        processes = [stack.enter_context(start_dpmm(*BASE_OVERRIDES, f"seed={seed}")) for seed in range(5)]
        assert [process.wait() for process in processes] == [0] * 5
    directories = list(Path("outputs").glob("*/*"))
    assert sorted(dpmm.load(directory / "posterior.npz").seed for directory in directories) == list(range(5))
    assert all((directory / "metrics.json").exists() for directory in directories)


def test_default_directories_differ_within_one_clock_tick(run_command, monkeypatch):
    frozen_clock = type("FrozenClock", (), {"now": staticmethod(lambda: datetime(2027, 1, 1))})
    monkeypatch.setattr("hydra.core.utils.datetime", frozen_clock)
    run_command("dpmm", *BASE_OVERRIDES)
    run_command("dpmm", *BASE_OVERRIDES)
    assert len(list(Path("outputs/2027-01-01").glob("00-00-00*/metrics.json"))) == 2


@pytest.mark.slow
def test_lock_excludes_second_run_until_holder_exits(run_command):
    with start_dpmm(*BASE_OVERRIDES, f"warmup={LONG_WARMUP}", FREQUENT_CHECKPOINTS, "hydra.run.dir=run"):
        wait_until(list_checkpoints)
        assert "in use by another dpmm process" in run_command(
            "dpmm", *BASE_OVERRIDES, "hydra.run.dir=run", "overwrite=true", expect_failure=True
        )
    run_command("dpmm", *BASE_OVERRIDES, "hydra.run.dir=run", "overwrite=true")
    assert not list_checkpoints()


@pytest.mark.slow
@pytest.mark.parametrize("mode", [[], ["-m"]], ids=["run", "sweep"])
def test_interrupt_prints_resume_command(mode, run_command, monkeypatch):
    def restore_sigint():  # a shell ignores it in background jobs, and children inherit that
        signal.signal(signal.SIGINT, signal.default_int_handler)

    Path("a b (1)").mkdir()
    monkeypatch.chdir("a b (1)")
    with start_dpmm(
        *BASE_OVERRIDES, "warmup=100000", FREQUENT_CHECKPOINTS, *mode, preexec_fn=restore_sigint
    ) as process:
        wait_until(list_checkpoints)
        process.send_signal(signal.SIGINT)
        output = process.communicate()[0]
    assert process.returncode == 130
    subprocess.run(shlex.split(output.splitlines()[-1]), check=True)
    (timings,) = Path().rglob("timings.json")
    assert read_json(timings)["ess_per_second"] is None  # None indicates a resumed run
    assert len(list(Path("outputs").glob("*/*"))) == 1


@pytest.mark.slow
def test_killed_sweep_reports_job_statuses(run_command):
    sweep = ["-m", *BASE_OVERRIDES, FREQUENT_CHECKPOINTS, "hydra.sweep.dir=sweep"]
    with start_dpmm(*sweep, f"warmup=1,2,3,{LONG_WARMUP},5,6,7,8"):
        wait_until(lambda: list_checkpoints(f"sweep/*{LONG_WARMUP}"))
        assert "in use by another dpmm process" in run_command("dpmm", *sweep, "seed=0,1", expect_failure=True)
        assert "3 of 8 jobs finished, 1 running, 4 planned" in run_command("dpmm-report", "sweep")
    assert "3 of 8 jobs finished, 1 failed, 4 planned" in run_command("dpmm-report", "sweep")
    assert read_statuses() == ["finished"] * 3 + ["failed"] + ["planned"] * 4


@pytest.mark.slow
def test_extended_sweep_reports_previously_finished_jobs(run_command):
    sweep = ["-m", *BASE_OVERRIDES, FREQUENT_CHECKPOINTS, "hydra.sweep.dir=sweep"]
    run_command("dpmm", *sweep, "warmup=1,2")
    with start_dpmm(*sweep, f"warmup={LONG_WARMUP},1,2"):
        wait_until(list_checkpoints)
    run_command("dpmm-report", "sweep")
    assert read_statuses() == ["failed", "finished", "finished"]


@pytest.mark.slow
def test_submitit_waits_for_other_jobs_after_one_is_killed(run_command):
    arguments = ["-m", *BASE_OVERRIDES, FREQUENT_CHECKPOINTS, "hydra/launcher=submitit_local", "hydra.sweep.dir=sweep"]
    with start_dpmm(*arguments, f"warmup={LONG_WARMUP},100000") as process:
        wait_until(lambda: list_checkpoints("sweep/*=100000"))
        surviving_pid = find_worker_pid("*=100000")
        os.kill(surviving_pid, signal.SIGSTOP)
        wait_until(lambda: list_checkpoints(f"sweep/*{LONG_WARMUP}"))
        os.kill(find_worker_pid(f"*{LONG_WARMUP}"), signal.SIGKILL)
        wait_until(lambda: "1 failed, 1 running" in run_command("dpmm-report", "sweep"))
        assert process.poll() is None
        os.kill(surviving_pid, signal.SIGCONT)
        output = process.communicate()[0]
    assert process.returncode == 1
    assert "1 of 2 jobs finished, 1 failed" in output
    assert "Traceback" not in output
    assert read_statuses() == ["failed", "finished"]


@pytest.mark.slow
def test_preempted_submitit_job_is_requeued(run_command):
    arguments = ["-m", *BASE_OVERRIDES, FREQUENT_CHECKPOINTS, "hydra/launcher=submitit_local", "hydra.sweep.dir=sweep"]
    environment = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    with start_dpmm(*arguments, "warmup=200000", env=environment) as process:
        wait_until(list_checkpoints)
        worker_pid = find_worker_pid("*")
        # This file holds the environment with which the process started.
        assert b"OPENBLAS_NUM_THREADS=1" in Path(f"/proc/{worker_pid}/environ").read_bytes().split(b"\0")
        os.kill(worker_pid, signal.SIGTERM)  # Slurm sends both signals
        os.kill(worker_pid, signal.SIGUSR2)
        assert process.wait() == 0
    assert read_statuses() == ["finished"]
    (log,) = Path("sweep/.submitit").rglob("*_log.out")
    assert "Bypassing signal SIGTERM" in log.read_text()
    assert "Requeued job" in log.read_text()
    (timings,) = Path().rglob("timings.json")
    assert read_json(timings)["ess_per_second"] is None  # None indicates a resumed run


@pytest.mark.slow
def test_killed_joblib_worker_reports_job_statuses_without_traceback(run_command):
    arguments = [
        "-m",
        *BASE_OVERRIDES,
        FREQUENT_CHECKPOINTS,
        "hydra/launcher=joblib",
        "hydra.launcher.n_jobs=2",
        "hydra.sweep.dir=sweep",
    ]
    with start_dpmm(*arguments, f"warmup=1,{LONG_WARMUP}") as process:
        wait_until(lambda: list(Path().glob("sweep/*=1/metrics.json")) and list_checkpoints(f"sweep/*{LONG_WARMUP}"))
        os.kill(find_worker_pid(f"*{LONG_WARMUP}"), signal.SIGKILL)
        output = process.communicate()[0]
    assert process.returncode == 1
    assert "1 of 2 jobs finished, 1 failed" in output
    assert "Traceback" not in output
