"""Builds the compiled core: the scalar modules once, and the vectorized ones once per instruction set.

DPMM_BUILD_ISA restricts the build to a comma-separated list of instruction sets. `native` is the fastest that this
processor supports, and `none` builds nothing.
DPMM_BOUNDS_CHECKS turns on Cython's bounds checks.
"""

import os
import platform
from pathlib import Path

import numpy as np
from Cython.Build import cythonize
from setuptools import Extension, setup

CORE, VECTORIZED = Path("dpmm/_core"), Path("dpmm/_core/vectorized")
COMPILED = CORE / "compiled"
AVX2 = ["-mavx2", "-mfma", "-mbmi", "-mbmi2"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512vl", "-mavx512bw", "-mprefer-vector-width=512"]
IS_X86 = platform.machine().lower() in {"x86_64", "amd64"}
ISA_FLAGS: dict[str, list[str]] = {"baseline": []} | ({"avx2": AVX2, "avx512": AVX512} if IS_X86 else {})

# Not -ffast-math: it makes isnan false, and turns on flush-to-zero for the whole process.
FLAGS = ["-O3", "-g0", "-fno-math-errno", "-fno-wrapv", "-ffp-contract=fast", "-D_REENTRANT"]
# Cython treats `vec` as a double, so only the C compiler can detect a missing cast between their pointers.
FLAGS += ["-Werror=incompatible-pointer-types"]
MACROS = [
    ("NPY_NO_DEPRECATED_API", "NPY_2_0_API_VERSION"),
    ("CYTHON_INLINE", "inline __attribute__((always_inline))"),  # the hot loops are written as many small functions
]
HAS_BOUNDS_CHECKS = bool(os.environ.get("DPMM_BOUNDS_CHECKS"))
BUILD_BASE = "build/checked" if HAS_BOUNDS_CHECKS else "build"
BUILD = Path(BUILD_BASE, "cython")
DIRECTIVES = {
    "boundscheck": HAS_BOUNDS_CHECKS,
    "initializedcheck": HAS_BOUNDS_CHECKS,
    "wraparound": False,
    "cdivision": True,
    "cpow": True,
    "auto_pickle": False,
    "binding": False,
    "language_level": 3,
}
SHARED_MODULE = "dpmm._core._cython_runtime"  # Cython's memoryview code, which would otherwise be in every module


def create_extension(name: str, source: Path, flags: list[str]) -> Extension:
    return Extension(
        name,
        [str(source)],
        include_dirs=[str(VECTORIZED), np.get_include()],
        library_dirs=[str(Path(np.__file__).parent / "random" / "lib")],
        libraries=["npyrandom", "m"],
        define_macros=[*MACROS],
        extra_compile_args=FLAGS + flags,
        depends=[str(VECTORIZED / "simd.h")],
    )


def list_vectorized_extensions(isa: str) -> list[Extension]:
    """Present the vectorized sources as the package `compiled.ISA`, so that relative cimports stay within one build."""
    package = BUILD / "sources" / COMPILED / isa
    package.parent.mkdir(parents=True, exist_ok=True)
    if not package.is_symlink():
        package.symlink_to(os.path.relpath(VECTORIZED, package.parent))
    extensions = []
    for source in sorted(VECTORIZED.rglob("*.pyx")):
        module = COMPILED / isa / source.relative_to(VECTORIZED).with_suffix("")
        module.parent.mkdir(parents=True, exist_ok=True)  # for an in-place build
        name = ".".join(module.parts)
        extensions.append(create_extension(name, package / source.relative_to(VECTORIZED), ISA_FLAGS[isa]))
    return extensions


def detect_native_isa() -> str:
    simd = np.show_config(mode="dicts")["SIMD Extensions"]
    levels = simd["baseline"] + simd.get("found", [])
    return "avx512" if "X86_V4" in levels else "avx2" if "X86_V3" in levels else "baseline"


def list_extensions() -> list[Extension]:
    selection = os.environ.get("DPMM_BUILD_ISA") or ",".join(ISA_FLAGS)
    selection = selection.replace("native", detect_native_isa())
    if selection == "none":
        return []
    if unknown := set(selection.split(",")) - set(ISA_FLAGS):
        raise SystemExit(f"DPMM_BUILD_ISA must list some of {', '.join(ISA_FLAGS)}, not {', '.join(unknown)}")
    extensions = [create_extension(SHARED_MODULE, BUILD / "_cython_runtime.c", [])]
    extensions += [create_extension(f"dpmm._core.{path.stem}", path, []) for path in sorted(CORE.glob("*.pyx"))]
    extensions += [extension for isa in selection.split(",") for extension in list_vectorized_extensions(isa)]
    return cythonize(
        extensions,
        build_dir=str(BUILD),
        include_path=[".", str(BUILD / "sources")],
        compiler_directives=DIRECTIVES,
        shared_utility_qualified_name=SHARED_MODULE,
    )


if __name__ == "__main__":  # the tests load this file for its compiler settings
    setup(
        ext_modules=list_extensions(),
        options={"build": {"build_base": BUILD_BASE}, "build_ext": {"parallel": os.process_cpu_count()}},
    )
