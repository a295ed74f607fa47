"""Fixtures shared by the tests."""

import logging
import os
import sys
from importlib.metadata import entry_points

import pytest

import dpmm

os.environ["MPLBACKEND"] = "agg"


@pytest.fixture(scope="session")
def iris_posterior():
    return dpmm.sample(dpmm.datasets.iris(), seed=0)


@pytest.fixture(scope="session")
def galaxies_posterior():
    return dpmm.sample(dpmm.datasets.galaxies(), seed=0)


@pytest.fixture(scope="session")
def faithful_posterior():
    return dpmm.sample(dpmm.datasets.faithful(), seed=0)


@pytest.fixture
def run_command(monkeypatch, tmp_path, capsys):
    """Return a function that runs a console script in this process, in an empty directory, and returns its output."""
    monkeypatch.chdir(tmp_path)

    def run_entry_point(name, *arguments, expect_failure=False):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        exit_status, logger = 0, logging.getLogger()
        handlers, level = [*logger.handlers], logger.level
        try:
            entry_points(group="console_scripts")[name].load()()
        except SystemExit as system_exit:
            exit_status = system_exit.code
        finally:
            # For `--help`, Hydra installs a handler on the captured stream, which is closed after this test.
            logger.handlers = handlers
            logger.setLevel(level)
        captured = capsys.readouterr()
        assert bool(exit_status) == expect_failure, (exit_status, captured.err)
        return captured.out + captured.err + (exit_status if isinstance(exit_status, str) else "")

    return run_entry_point


@pytest.fixture(params=dpmm.instruction_sets())
def instruction_set(request, monkeypatch):
    """Run the test once for each instruction set that the CPU supports."""
    monkeypatch.setenv("DPMM_ISA", request.param)


@pytest.fixture
def baseline_instruction_set(monkeypatch):
    """Select the instruction set under which the files in tests/formats were generated."""
    if "baseline" not in dpmm.instruction_sets():
        pytest.skip("the baseline instruction set is not built")
    monkeypatch.setenv("DPMM_ISA", "baseline")
