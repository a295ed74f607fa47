"""Compiles a probe into the working directory, with the settings of setup.py.

Usage: `python build.py NAME ISA INCLUDE_DIRECTORY`, where the last is the result of `dpmm.get_include()`.
"""

import runpy
import shutil
import sys
from pathlib import Path

from Cython.Build import cythonize
from setuptools import setup

PROBE_DIRECTORY = Path(__file__).parent


def build_probe(name, isa, include_directory):
    settings = runpy.run_path(str(PROBE_DIRECTORY.parents[2] / "setup.py"))
    source = shutil.copy(PROBE_DIRECTORY / f"{name}.pyx", f"{name}_{isa}.pyx")
    extension = settings["create_extension"](f"{name}_{isa}", source, settings["ISA_FLAGS"][isa])
    # The headers must be those of the package under test, which need not be the checkout.
    extension.include_dirs.insert(0, str(include_directory / settings["VECTORIZED"]))
    extension.depends = []
    setup(
        script_args=["--quiet", "build_ext", "--inplace"],
        ext_modules=cythonize(extension, include_path=[include_directory], compiler_directives=settings["DIRECTIVES"]),
    )


if __name__ == "__main__":
    build_probe(*sys.argv[1:])
