"""Builds the example against an installed dpmm: `python setup.py build_ext --inplace`."""

from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup

import dpmm

kernel = Extension(
    "poisson_kernel",
    ["poisson_kernel.pyx"],
    include_dirs=[np.get_include()],
    library_dirs=[str(Path(np.__file__).parent / "random" / "lib")],
    libraries=["npyrandom", "m"],
)
setup(
    name="poisson-family",
    py_modules=["poisson_family"],
    ext_modules=cythonize(kernel, build_dir="build", include_path=[dpmm.get_include()]),
)
