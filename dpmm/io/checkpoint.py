"""The checkpoint file format."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .._errors import InputError
from .._extensions import instruction_sets
from .._types import Integers, NamedArrays
from .._validation import check_integer
from ..families.schema import join_fields, split_fields
from ..inference.chain_handle import ChainHandle, Snapshot
from ..inference.draw_buffer import DrawBuffer
from ..inference.model_spec import ModelSpec
from ..inference.planning import Stage
from ..inference.request import Request
from ..inference.resolution import resolve_sampler
from ..inference.runner import Runner
from ..model.serialization import from_dict
from .archive import Header, add_prefix, open_archive, require, require_shape, select_prefix, write_archive
from .encoding import compute_digest, decode_schedule, encode_schedule
from .format_2_model import rebuild_model
from .migrations import UNKNOWN_INSTRUCTION_SET, migrate_checkpoint_arrays, migrate_checkpoint_header
from .model import decode_model, encode_declarations, encode_model


def describe_inputs(request: Request, initial_labels: list[Integers | None]) -> dict[str, Any]:
    """Return what a call must share with a checkpoint in order to resume it, besides the process and the sampler."""
    recording = request.recording
    types = [request.column_types, request.dtypes.types, request.dtypes.labels]
    return {
        "data": compute_digest(request.X.shape, request.X),
        "column_types": compute_digest(*types) if any(types) else None,
        "sample_weight": compute_digest(request.weights),
        "resolution": compute_digest(recording.resolution),
        "bounds": compute_digest(recording.bounds),
        "point_masses": compute_digest(recording.point_masses),
        "prior": compute_digest(request.prior and request.prior.to_dict()),
        "chains": len(initial_labels),
        "init": compute_digest(*initial_labels),
    }


def write_checkpoint(path: Path, runner: Runner, inputs: dict[str, Any]) -> None:
    """Write each chain's latest restore point. Before the chains have been built, do nothing."""
    if not runner.workers:
        return
    header, arrays = encode_model(runner.model)
    arrays["row_order"] = runner.workers[0].handle.row_order
    for index, worker in enumerate(runner.workers):
        if worker.restore_point:
            snapshot, buffer = worker.restore_point
            arrays |= add_prefix(f"chains/{index}/", _encode_snapshot(snapshot) | _encode_buffer(buffer, worker.handle))
    header |= {
        "inputs": inputs,
        "schedule": encode_schedule(runner.stage.schedule),
        "seed": runner.seed,
        "is_pilot": runner.stage.is_pilot,
        "instruction_sets": runner.instruction_sets,
    }
    write_archive(path, "checkpoint", header, arrays)


def read_checkpoint(
    path: Path, request: Request, inputs: dict[str, Any], lengths: dict[str, int], seed: int | None
) -> Runner:
    """Restore the chains. The stored seed and lengths apply where `seed` and `lengths` give none."""
    with open_archive(path, "checkpoint") as (stored_header, arrays):
        header, model, matches = _match_inputs(stored_header, arrays, request, inputs)
        stored_schedule, stored_seed = (
            decode_schedule(header["schedule"]),
            check_integer("seed", header["seed"], 0, np.inf),
        )
        schedule = replace(stored_schedule, **lengths)
        matches |= {
            "warmup": schedule.warmup == stored_schedule.warmup,
            "thin": schedule.thin == stored_schedule.thin,
            "seed": seed in (None, stored_seed),
            "draws": schedule.draws >= stored_schedule.draws,
        }
        if not (differences := [key for key, is_match in matches.items() if not is_match]) and model:
            arrays = migrate_checkpoint_arrays(stored_header, arrays, model)
            row_order, history = arrays["row_order"], tuple(map(str, header["instruction_sets"]))
            require(
                np.array_equal(np.sort(row_order), np.arange(model.n)), "row_order is not a permutation of the rows"
            )
            if is_available := history[-1] in instruction_sets():
                model = replace(model, instruction_set=history[-1])
            stage = Stage(schedule, is_pilot=bool(header.get("is_pilot")) and not lengths)
            runner = Runner([model], stage, stored_seed, inputs["chains"])
            runner.instruction_sets = history if is_available else (*history, model.instruction_set)
            chains = [select_prefix(f"chains/{index}/", arrays) for index in range(inputs["chains"])]
            snapshots = [_decode_snapshot(chain, model, stored_schedule.sweep_count) for chain in chains]
            runner.restore_chains(
                row_order, snapshots, lambda index, handle: _decode_buffer(chains[index], handle, runner)
            )
    if differences:
        cause = "data" if "data" in differences else ", ".join(differences)
        raise InputError(
            f"the checkpoint {path} is from a run with different {cause}; choose another path or delete it"
        )
    if not is_available and history[-1] != UNKNOWN_INSTRUCTION_SET:
        warnings.warn(
            f"The checkpoint {path} was written with the instruction set {history[-1]}, which is not available here. "
            f"It resumes with {runner.model.instruction_set}, so its further draws are valid, but differ from those of "
            "an uninterrupted run.",
            stacklevel=4,
        )
    return runner


def _match_inputs(
    header: Header, arrays: NamedArrays, request: Request, inputs: dict[str, Any]
) -> tuple[Header, ModelSpec | None, dict[str, bool]]:
    """Return the migrated header, the checkpoint's model unless its inputs differ, and which inputs match."""
    if header["version"] < 3:
        model = rebuild_model(request)
        header, recording = migrate_checkpoint_header(header, model), request.recording
        expected = {key: inputs[key] for key in ("data", "chains", "init")}
        expected["resolution"] = compute_digest(model.preprocessing.steps)
        matches = {key: header["inputs"][key] == value for key, value in expected.items()}
        matches |= {
            "column_types": set(request.column_types.values()) <= {"continuous"},
            "sample_weight": request.weights is None,
            "bounds": not recording.bounds,
            "point_masses": not recording.point_masses,
        }
    else:
        defaults = {"column_types": None if request.column_types else inputs["column_types"]}  # an optional key
        matches = {key: (defaults | header["inputs"])[key] == value for key, value in inputs.items()}
        if not all(matches.values()):
            return header, None, matches
        model = decode_model(header, arrays, request.X, request.max_threads)
        model = replace(model, names=request.names, partition_prior=request.partition_prior)
    try:  # an omitted sampler is the stored one, since the default depends on the release
        model = replace(model, sampler=resolve_sampler(request.sampler or from_dict(header["model"]["sampler"]), model))
    except InputError:
        return header, None, {"sampler": False}
    for key, declaration in encode_declarations(model).items():
        matches[key] = from_dict(header["model"][key]) == from_dict(declaration)
    return header, model, matches


def _encode_snapshot(snapshot: Snapshot) -> NamedArrays:
    arrays = {
        "sweep_count": snapshot.sweep_count,
        "labels": snapshot.labels,
        "alpha": snapshot.alpha,
        **add_prefix("hyperparameters/", snapshot.hyperparameters),
        **add_prefix("parameters/", snapshot.parameters),
    }
    for name, state in snapshot.move_states.items():
        arrays |= add_prefix(f"moves/{name}/", state)
    return arrays if snapshot.imputed_rows is None else arrays | {"imputed_rows": snapshot.imputed_rows}


def _decode_snapshot(arrays: NamedArrays, model: ModelSpec, max_sweeps: int) -> Snapshot:
    labels, imputed_rows = arrays["labels"], arrays["imputed_rows"] if model.has_latent_cells else None
    require_shape("labels", labels, (model.n,))
    require(0 <= labels.min() <= labels.max() < model.n, f"labels are not from 0 to {model.n - 1}")
    if imputed_rows is not None:
        require_shape("imputed_rows", imputed_rows, (model.n, model.cell_count))
    for key, values in arrays.items():
        require(key.startswith("draws/") or np.isfinite(values).all(), f"{key} is not finite")
    move_names = {key.partition("/")[0] for key in select_prefix("moves/", arrays)}
    return Snapshot(
        sweep_count=check_integer("sweep_count", int(arrays["sweep_count"]), 0, max_sweeps),
        labels=labels,
        alpha=float(arrays["alpha"]),
        hyperparameters=select_prefix("hyperparameters/", arrays),
        parameters=select_prefix("parameters/", arrays),
        imputed_rows=imputed_rows,
        move_states={name: select_prefix(f"moves/{name}/", arrays) for name in move_names},
    )


def _encode_buffer(buffer: DrawBuffer, handle: ChainHandle) -> NamedArrays:
    if not buffer.draw_count:
        return {}
    return {
        "draws/label_stride": buffer.label_stride,
        "draws/mixture_stride": buffer.mixture_stride,
        "draws/labels": np.concatenate(buffer.labels),
        **add_prefix("draws/trace/", split_fields(np.concatenate(buffer.traces), handle.trace_schema)),
        **add_prefix("draws/components/", split_fields(np.concatenate(buffer.records), handle.model.record_schema)),
    }


def _decode_buffer(arrays: NamedArrays, handle: ChainHandle, runner: Runner) -> DrawBuffer:
    buffer, model = runner.create_buffer(), handle.model
    if draw_count := max(handle.chain.sweep_count - runner.schedule.warmup, 0) // runner.schedule.thin:
        buffer.label_stride = check_integer("label_stride", int(arrays["draws/label_stride"]))
        buffer.mixture_stride = check_integer("mixture_stride", int(arrays["draws/mixture_stride"]))
        trace = join_fields(arrays, handle.trace_schema, (draw_count,), "draws/trace/")
        require_shape("draws/labels", arrays["draws/labels"], (len(trace[:: buffer.label_stride]), model.n))
        record_count = int(np.sum(trace[:: buffer.mixture_stride, 0] + 1))
        records = join_fields(arrays, model.record_schema, (record_count,), "draws/components/")
        buffer.append(trace, arrays["draws/labels"], records)
    return buffer
