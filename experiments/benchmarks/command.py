"""The command `dpmm-benchmark`."""

import argparse
import math
import platform
import sys
from importlib import import_module
from pathlib import Path

import dpmm

from ..errors import handle_cli_errors
from ..estimates import format_cell
from ..output_directory import open_output_directory
from ..overrides import expand_user
from ..replacement import check_replacement, remove_results
from ..tables import TABLE_FILES, write_table

BENCHMARKS = {
    "samplers": "each sampler against BNPmix and bayesm, on one thread under one prior",
    "defaults": "end-to-end time of default fits against scikit-learn's",
    "accuracy": "ARI and held-out density against scikit-learn's, on real labeled data",
    "suite": "ARI on the clustering benchmark suite, whose directory --data gives",
    "calibration": "held-out fit of the defaults on real columns and tables that a rule selects",
    "families": "the sweep of each discrete family against the diagonal Gaussian's",
    "mixed": "ARI and time against StepMix's, on the labeled tables with categorical columns that --data gives",
    "scaling": "time and memory against rows and threads",
    "interfaces": "every other feature, on small and large data",
}


def main() -> None:
    parser = argparse.ArgumentParser(description="Benchmark dpmm against the baseline packages that are installed.")
    parser.add_argument(
        "name", choices=BENCHMARKS, help="; ".join(f"{name}: {description}" for name, description in BENCHMARKS.items())
    )
    parser.add_argument("--out", type=Path, default=Path("outputs/benchmarks"), help="tables are written to OUT/NAME")
    parser.add_argument(
        "--data",
        nargs="+",
        default=[],
        help="workload names, files with an optional `label` column, or the suite's directory",
    )
    parser.add_argument("--seconds", type=float, default=4, help="approximate run time per sampler")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--quick", action="store_true", help="use small inputs, as a smoke test")
    parser.add_argument("--overwrite", action="store_true", help="replace earlier tables in OUT/NAME")
    options = parser.parse_args()
    if not 0 <= options.seed < 2**31:  # R's set.seed takes a 32-bit integer
        parser.error(f"--seed must be between 0 and {2**31 - 1}, not {options.seed}")
    if not 0 < options.seconds < math.inf:
        parser.error(f"--seconds must be positive and finite, not {options.seconds}")
    path = Path(expand_user(str(options.out)), options.name)
    with handle_cli_errors(), open_output_directory(path, map(Path, options.data)) as directory:
        if check_replacement(directory, None, options.overwrite, "--overwrite"):
            raise FileExistsError(f"{path} holds a sweep; choose another --out")
        directory.check_writable(TABLE_FILES)
        benchmark, rows = import_module(f".{options.name}", __package__), []
        for row in benchmark.run_benchmark(options):
            print(*map(format_cell, row), sep="  ", file=sys.stderr, flush=True)
            rows.append(row)
        remove_results(directory)
        write_table(directory, benchmark.HEADER, rows)
        print(f"{platform.machine()}, {dpmm.instruction_set()}. Tables in {path.resolve()}")
