# Each target installs what it needs in a virtual environment. `make run ARGS="dataset=iris"` passes arguments on.
PYTHON ?= python3
VENV ?= .venv
# The instruction sets of `build` and `test-fast`: `native`, or some of baseline,avx2,avx512.
ISA ?= native
BIN := $(VENV)/bin
CYTHON = $(shell find dpmm examples tests -name '*.pyx' -o -name '*.pxd')
# One process per core, so a test gets more threads only if it asks for them.
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --dist worksteal
# Compiles only what has changed. Deleting the in-place modules first leaves no stale one of another instruction set.
BUILD_IN_PLACE = rm -rf dpmm/_core/compiled && DPMM_BUILD_ISA=$(1) $(BIN)/python setup.py --quiet build_ext --inplace

.PHONY: run build build-all test test-fast lint sanitize clean

run: build-all
	$(BIN)/dpmm $(ARGS)

build: $(VENV)/installed
	$(call BUILD_IN_PLACE,$(ISA))

build-all: $(VENV)/installed
	$(call BUILD_IN_PLACE,)

test: $(VENV)/installed-with-tools build-all
	$(PYTEST) $(ARGS)

test-fast: $(VENV)/installed-with-tools build
	$(PYTEST) -m "not slow" tests/unit tests/integration $(ARGS)

# cython-lint looks for pycodestyle on the path.
lint: $(VENV)/installed-with-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(abspath $(BIN)):$$PATH" $(BIN)/cython-lint $(CYTHON)
	$(BIN)/mypy

# The tests against a separate build with bounds checks and AddressSanitizer. Needs gcc.
# Without psutil, joblib calls pgrep, which hangs when the sanitizer is preloaded.
sanitize: $(VENV)/installed-with-tools
	rm -rf build/sanitized
	DPMM_BOUNDS_CHECKS=1 CC=gcc CFLAGS="-fsanitize=address" $(BIN)/pip install --no-deps --target build/sanitized .
	$(BIN)/pip install --no-deps --target build/sanitized psutil
	PYTHONPATH=$(CURDIR)/build/sanitized PYTHONSAFEPATH=1 \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:hard_rss_limit_mb=5000 \
	LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so.6)" \
	$(PYTEST) $(ARGS)

clean:
	rm -rf $(VENV) build dist *.egg-info dpmm/_core/*.so dpmm/_core/compiled

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml | $(BIN)/pip
	DPMM_BUILD_ISA=none $(BIN)/pip install --editable ".[build]"
	touch $@

$(VENV)/installed-with-tools: pyproject.toml | $(BIN)/pip
	DPMM_BUILD_ISA=none $(BIN)/pip install --editable ".[test,lint]"
	touch $@ $(VENV)/installed
