"""Selection and loading of the compiled modules for an instruction set."""

import os
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ._core import cpu
from ._validation import check_choice

PACKAGE = "dpmm._core.compiled"


def instruction_sets() -> list[str]:
    """Return the instruction sets that were built and that this processor supports.

    Returns
    -------
    list of str
        Some of "avx512", "avx2" and "baseline", fastest first.
    """
    return [name for name in cpu.detect_instruction_sets() if _is_built(name)]


def instruction_set() -> str:
    """Return the instruction set that new fits use.

    Returns
    -------
    str
        The fastest of `instruction_sets`, or the one that the environment variable DPMM_ISA names. Each has its own
        random streams, so a seed repeats a fit only under the same one.
    """
    if not (available := instruction_sets()):
        raise ImportError("dpmm was not built for any instruction set of this processor; build without DPMM_BUILD_ISA")
    return check_choice("DPMM_ISA", os.environ.get("DPMM_ISA") or available[0], available)


def get_include() -> str:
    """Return the directory that Cython needs on its include path to cimport from `dpmm._core`.

    Returns
    -------
    str
        The directory that contains the package, for ``cythonize(..., include_path=[dpmm.get_include()])``.
    """
    return str(Path(__file__).parent.parent)


def load_extension(name: str, isa: str) -> Any:
    """Import a module of `dpmm._core.vectorized`, such as "moves.gibbs", as built for `isa`.

    An unpickled result may name an instruction set that this machine lacks. It then gets the default one.
    """
    return import_module(f"{PACKAGE}.{isa if isa in instruction_sets() else instruction_set()}.{name}")


@cache
def _is_built(isa: str) -> bool:
    return bool(find_spec(f"{PACKAGE}.{isa}") and find_spec(f"{PACKAGE}.{isa}.chain"))
