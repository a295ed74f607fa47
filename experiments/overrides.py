"""Hydra's override grammar: quoting paths and names so that they are parsed literally, and expanding sweeps."""

import os.path
import re
from collections.abc import Mapping, Sequence
from typing import Any

from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra.core.config_loader import ConfigLoader
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override, Quote, QuotedString
from hydra.errors import HydraException

DIRECTORY_KEYS = {"hydra.run.dir", "hydra.sweep.dir", "hydra.sweep.subdir"}
PATH_KEYS = {"dataset.path", *DIRECTORY_KEYS}
LIST_KEYS = {"dataset.columns", "dataset.exclude", "dataset.missing"}
TEXT_KEYS = {"dataset.label", "dataset.id", "dataset.sheet", "dataset.delimiter", *PATH_KEYS, *LIST_KEYS}
QUOTED_VALUE = re.compile(r"""\s*('([^'\\]|\\.)*'|"([^"\\]|\\.)*")\s*(?=[,\]]|$)""", re.DOTALL)


def quote_override(override: str, *, is_sweep: bool) -> str:
    """Quote the paths and names in an override wherever Hydra would reject or alter them.

    Hydra's own quotes, escapes, lists and interpolations keep their meaning. Commas separate values only in a sweep.
    """
    prefixed_key, separator, value = override.partition("=")
    if not separator or (key := prefixed_key.lstrip("+")) not in TEXT_KEYS:
        return override
    is_file = key == "dataset.path" and os.path.isfile(expand_user(value))  # noqa: PTH113
    if is_file and ("${" in value or "\\" in value):
        return f"{prefixed_key}={quote_text(value)}"
    if is_file or key in DIRECTORY_KEYS or not (is_sweep or key == "dataset.path"):
        return f"{prefixed_key}={_quote_value(key, value)}"
    if re.match(r"\w+\(", value) and (parsed := _parse(f"key={value}")) and parsed.is_sweep_override():
        return override  # such as range(1,4)
    return f"{prefixed_key}={','.join(_quote_value(key, each) for each in _split_values(value))}"


def quote_text(text: str) -> str:
    """Return the Hydra value that means exactly `text`."""
    return QuotedString(escape_interpolations(text), Quote.single).with_quotes()


def escape_interpolations(text: str) -> str:
    """Escape `${`, and the backslashes before it, so that OmegaConf reads `text` literally."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


def expand_user(path: str) -> str:
    """Expand `~`. Unlike pathlib, leave a name such as `~old.csv` unchanged."""
    return os.path.expanduser(path)  # noqa: PTH111


def expand_sweep(
    parameters: Mapping[str, Any] | None, overrides: Sequence[str], config_loader: ConfigLoader | None = None
) -> list[list[str]]:
    """Return each job's overrides, given `hydra.sweeper.params` and the command's overrides."""
    lines = [*(f"{key}={value}" for key, value in (parameters or {}).items()), *overrides]
    return BasicSweeper.split_arguments(OverridesParser.create(config_loader).parse_overrides(lines), None)[0]


def format_overrides(overrides: Sequence[str]) -> dict[str, str]:
    """Map each key to its value for display, without Hydra's quotes and escapes."""

    def format_value(value: Any) -> str:
        if isinstance(value, list):
            return f"[{','.join(map(format_value, value))}]"
        return "null" if value is None else str(value).replace("\\${", "${")

    formatted = {}
    for override in overrides:
        key, _, text = override.lstrip("+~").partition("=")
        value = parsed.value() if (parsed := _parse(override)) else None
        formatted[key] = format_value(value) if isinstance(value, str | list) else text
    return formatted


def _quote_value(key: str, text: str) -> str:
    if key in LIST_KEYS and text.startswith("[") and _find_closing_bracket(text) == len(text) - 1:
        elements = _split_values(text[1:-1]) if text[1:-1].strip() else []
        return f"[{','.join(_quote_value('', element) for element in elements)}]"
    has_unclosed_interpolation = re.search(r"(?<!\\)\$\{[^}]*$", text)
    if not has_unclosed_interpolation and (parsed := _parse(f"key={text}")) and not parsed.is_sweep_override():
        value = parsed.value()
        if isinstance(value, str) and (value == text or "\\" in text or QUOTED_VALUE.fullmatch(text)):
            return text
        # An integer may be a column's position.
        if (value is None and key not in PATH_KEYS) or (isinstance(value, int | float) and str(value) == text):
            return text
    return quote_text(text) if has_unclosed_interpolation else QuotedString(text, Quote.single).with_quotes()


def _parse(override: str) -> Override | None:
    try:
        return OverridesParser.create().parse_override(override)
    except HydraException:
        return None


def _scan_structure(text: str) -> list[tuple[int, int]]:
    """Return the index of each character outside quotes and escapes, with the bracket depth after it."""
    positions, index, depth, is_value_start = [], 0, 0, True
    while index < len(text):
        if is_value_start and (quoted := QUOTED_VALUE.match(text, index)):
            index, is_value_start = quoted.end(), False
        elif text[index] == "\\":
            index, is_value_start = index + 2, False
        else:
            depth = max(depth + (text[index] in "([{") - (text[index] in ")]}"), 0)
            positions.append((index, depth))
            index, is_value_start = index + 1, text[index] in ",["
    return positions


def _find_closing_bracket(text: str) -> int:
    """Return the index at which the bracket that starts `text` closes, or the last `]` if brackets are unbalanced."""
    closing_indices = [index for index, depth in _scan_structure(text) if depth == 0 and text[index] == "]"]
    return closing_indices[0] if closing_indices else text.rfind("]")


def _split_values(text: str) -> list[str]:
    """Split at the commas outside brackets and quotes."""
    comma_indices = [index for index, depth in _scan_structure(text) if depth == 0 and text[index] == ","]
    return [
        text[start + 1 : stop].strip()
        for start, stop in zip([-1, *comma_indices], [*comma_indices, len(text)], strict=True)
    ]
