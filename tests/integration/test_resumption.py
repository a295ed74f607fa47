"""Extended, interrupted and killed runs resume from their checkpoints."""

import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest

import dpmm
from dpmm.inference import draw_buffer, runner
from tests.helpers import MODELS, SHORT_RUN, assert_identical, get_move_counts, load_iris_with_missing_cells

X = load_iris_with_missing_cells()[:149]


@pytest.mark.parametrize("model", MODELS.values(), ids=MODELS)
def test_extended_run_matches_uninterrupted_run(model, tmp_path, monkeypatch):
    monkeypatch.setattr(draw_buffer, "MAX_LABEL_BYTES", 20_000)
    monkeypatch.setattr(draw_buffer, "MAX_RECORD_BYTES", 200_000)
    settings = model | SHORT_RUN | {"thin": 3}
    for draw_count in (5, 40, 40, 150):
        resumed = dpmm.sample(X, **settings | {"draws": draw_count}, checkpoint=tmp_path / "chains.npz")
    expected = dpmm.sample(X, **settings | {"draws": 150})
    assert_identical(resumed, expected)
    assert get_move_counts(resumed) == get_move_counts(expected)


@pytest.mark.slow
def test_keyboard_interrupt_keeps_partial_draws_and_resumes(tmp_path, monkeypatch):
    data, run_batch, path = dpmm.datasets.wine().X[:, :5], runner.Worker.run_batch, tmp_path / "chains.npz"

    def interrupt_after_extension(worker, schedule):
        if schedule.warmup > 100 and worker.buffer.draw_count > 60:
            raise KeyboardInterrupt
        worker.batch_size = 50
        run_batch(worker, schedule)

    with monkeypatch.context() as patch, pytest.raises(dpmm.Interrupted) as error_info:
        patch.setattr(runner.Worker, "run_batch", interrupt_after_extension)
        dpmm.sample(data, seed=3, threads=1, checkpoint=path)
    assert not error_info.value.posterior.complete
    assert "incomplete" in repr(error_info.value.posterior)
    assert len(error_info.value.posterior.partition()) == len(data)
    resumed, expected = dpmm.sample(data, checkpoint=path), dpmm.sample(data, seed=3)
    assert_identical(resumed, expected)
    assert get_move_counts(resumed) == get_move_counts(expected)
    assert resumed.diagnostics().proposals["label"] == len(data) * resumed.chains * resumed.draws * resumed.thin


@pytest.mark.slow
@pytest.mark.parametrize(("signal_number", "checkpoint_seconds"), [(signal.SIGTERM, 1000), (signal.SIGKILL, 0.05)])
def test_killed_process_resumes_from_checkpoint(signal_number, checkpoint_seconds, tmp_path):
    path, settings = tmp_path / "chains.npz", {"draws": 300, "thin": 50, "warmup": 0, "chains": 2, "seed": 0}
    program = f"""
import dpmm
from dpmm.inference.runner import Worker
original = Worker.set_restore_point
Worker.set_restore_point = lambda self: (original(self), self.chain.sweep_count and print("running", flush=True))
dpmm.sample(dpmm.datasets.iris(), checkpoint={str(path)!r}, checkpoint_seconds={checkpoint_seconds}, **{settings})
"""

    def count_saved_sweeps():
        with np.load(path) as archive:
            return archive["chains/0/sweep_count"] + archive["chains/1/sweep_count"]

    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        while (
            signal_number == signal.SIGKILL and not (path.exists() and count_saved_sweeps()) and process.poll() is None
        ):
            time.sleep(0.005)
        process.send_signal(signal_number)
    assert process.returncode in (-signal_number, 128 + signal_number)
    assert count_saved_sweeps() > 0
    iris = dpmm.datasets.iris()
    assert_identical(dpmm.sample(iris, **settings, checkpoint=path), dpmm.sample(iris, **settings))


def test_sigterm_calls_existing_handler_and_saves_checkpoint(tmp_path, monkeypatch):
    events, run_batch, path = [], runner.Worker.run_batch, tmp_path / "chains.npz"

    def signal_until_saved(worker, schedule):
        if not path.exists():
            signal.pthread_kill(threading.main_thread().ident, signal.SIGTERM)
        events.append(path.exists())
        worker.batch_size = 1
        run_batch(worker, schedule)

    monkeypatch.setattr(runner.Worker, "run_batch", signal_until_saved)
    previous_handler = signal.signal(signal.SIGTERM, handler := lambda *_: events.append("SIGTERM"))
    try:
        assert dpmm.sample(dpmm.datasets.neal(), **SHORT_RUN, checkpoint=path, checkpoint_seconds=1e6).complete
        assert signal.getsignal(signal.SIGTERM) is handler
    finally:
        signal.signal(signal.SIGTERM, previous_handler)
    assert "SIGTERM" in events
    assert True in events  # the checkpoint was saved before the run ended
