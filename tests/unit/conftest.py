"""Fixtures that compile the Cython modules in `probes`, which expose C-level functions of the core to Python."""

import os
import subprocess
import sys
from importlib.machinery import EXTENSION_SUFFIXES
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import pytest
from filelock import FileLock

import dpmm

BUILD_SCRIPT = Path(__file__).parent / "probes" / "build.py"


def load_probe(name, isa, tmp_path_factory):
    """Import a probe, which is compiled only once per run, even if pytest-xdist has several workers."""
    run_directory = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        run_directory = run_directory.parent
    module_name = f"{name}_{isa}"
    build_directory = run_directory / module_name
    build_directory.mkdir(exist_ok=True)
    library = build_directory / (module_name + EXTENSION_SUFFIXES[0])
    with FileLock(build_directory / "build.lock"):
        if not library.exists():
            command = [sys.executable, BUILD_SCRIPT, name, isa, dpmm.get_include()]
            subprocess.run(command, cwd=build_directory, check=True)
    spec = spec_from_file_location(module_name, library)
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture(scope="session", params=dpmm.instruction_sets())
def primitives(request, tmp_path_factory):
    """The module probes/primitives.pyx, for each instruction set that the CPU supports."""
    return load_probe("primitives", request.param, tmp_path_factory)


@pytest.fixture(scope="session")
def kernels(tmp_path_factory):
    """The module probes/kernels.pyx. One build drives the kernels of every instruction set."""
    return load_probe("kernels", "baseline", tmp_path_factory)
