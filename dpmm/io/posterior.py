"""The posterior file format."""

from os import PathLike

import numpy as np

from .._extensions import instruction_set
from .._types import NamedArrays
from .._validation import check_integer
from ..families.schema import join_fields, split_fields
from ..inference.draws import BASIC_TRACES, Draws
from ..inference.fit import Fit
from ..inference.model_spec import ModelSpec
from .archive import Destination, Header, add_prefix, open_archive, require, require_shape, write_archive
from .encoding import decode_schedule, encode_schedule
from .migrations import migrate_posterior
from .model import decode_model, encode_model


def write_posterior(destination: Destination, fit: Fit) -> None:
    model, draws = fit.model, fit.draws
    header, arrays = encode_model(model)
    header |= {
        "schedule": encode_schedule(fit.schedule),
        "label_stride": draws.label_stride,
        "mixture_stride": draws.mixture_stride,
        "seed": fit.seed,
        "instruction_sets": fit.instruction_sets,
        "move_statistics": {
            name: {"proposals": proposals, "acceptances": acceptances}
            for name, (proposals, acceptances) in draws.move_statistics.items()
        },
    }
    arrays |= {
        "data": (model.row_map or model).X,
        "labels": draws.labels,
        **add_prefix("trace/", draws.trace),
        **add_prefix("components/", split_fields(draws.records, model.record_schema)),
    }
    write_archive(destination, "posterior", header, arrays)


def read_posterior(path: str | PathLike[str], max_threads: int | None) -> Fit:
    """Read a file of any version. It is checked for consistency, because the compiled code trusts its inputs."""
    instruction_set()  # so that an invalid DPMM_ISA is not reported as damage
    with open_archive(path, "posterior") as stored:
        header, arrays = migrate_posterior(*stored)
        model = decode_model(header, arrays, arrays["data"], max_threads)
        instruction_sets = tuple(map(str, header["instruction_sets"]))
        require(instruction_sets, "it names no instruction set")
        seed = check_integer("seed", header["seed"], 0, np.inf)
        return Fit(
            model, _decode_draws(header, arrays, model), decode_schedule(header["schedule"]), seed, instruction_sets
        )


def _decode_draws(header: Header, arrays: NamedArrays, model: ModelSpec) -> Draws:
    label_stride, mixture_stride = (check_integer(key, header[key]) for key in ("label_stride", "mixture_stride"))
    schema = dict.fromkeys(BASIC_TRACES, ()) | model.family.get_trace_schema(model.d)
    trace, labels = {name: arrays[f"trace/{name}"] for name in schema}, arrays["labels"]
    counts = trace["n_clusters"]
    require(counts.dtype.kind == labels.dtype.kind == "i", "its labels are not integers")
    require(counts.size and 1 <= counts.min() <= counts.max() <= model.n, f"n_clusters is not from 1 to {model.n}")
    for name, values in trace.items():
        require_shape(f"trace {name!r}", values, (*counts.shape, *schema[name]))
        require(not np.isnan(values).any(), f"trace {name!r} has NaN")
    labeled_counts = counts[:, ::label_stride]
    require_shape("labels", labels, (*labeled_counts.shape, model.n))
    require(labels.min() == 0 and np.all(labels.max(axis=2) == labeled_counts - 1), "labels do not match n_clusters")
    record_count = int(np.sum(counts[:, ::mixture_stride] + 1))
    records = join_fields(arrays, model.record_schema, (record_count,), "components/")
    require(not np.isnan(records).any(), "its components have NaN")
    statistics = {
        name: (int(each["proposals"]), int(each["acceptances"])) for name, each in header["move_statistics"].items()
    }
    return Draws(trace, labels, label_stride, records, mixture_stride, statistics)
