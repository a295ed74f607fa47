"""The parts of a header that posteriors and checkpoints share."""

import hashlib
import json
from typing import Any

import numpy as np

from .._validation import check_integer
from ..inference.schedule import Schedule


def encode_schedule(schedule: Schedule) -> dict[str, int]:
    return {"warmup": schedule.warmup, "draws": schedule.draws, "thin": schedule.thin}


def decode_schedule(stored: dict[str, Any]) -> Schedule:
    return Schedule(
        warmup=check_integer("warmup", stored["warmup"], 0),
        draws=check_integer("draws", stored["draws"]),
        thin=check_integer("thin", stored["thin"]),
    )


def compute_digest(*values: Any) -> str:
    """Return the SHA-256 of some arrays and JSON values. Stored files depend on this exact encoding."""
    digest = hashlib.sha256()
    for value in values:
        digest.update(value.tobytes() if isinstance(value, np.ndarray) else json.dumps(value).encode())
    return digest.hexdigest()
