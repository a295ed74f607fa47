"""Formatting a table as LaTeX, with special characters escaped."""

import re
from collections.abc import Sequence
from typing import Any

from .estimates import format_cell

LATEX_ESCAPES = {
    **{symbol: "\\" + symbol for symbol in "&%$#_{}"},
    **{symbol: "{" + symbol + "}" for symbol in "[]*"},  # unbraced, these are parsed as arguments of `\\`
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "\n": " ",
    **{symbol: f"$\\{name}$" for symbol, name in {"α": "alpha", "β": "beta", "θ": "theta", "∞": "infty"}.items()},
    "₁": "$_1$",
}


def format_latex(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> str:
    """Return a booktabs tabular, to be \\input."""
    alignment = "".join(
        "l" if any(isinstance(cell, str) for cell in column) else "r" for column in zip(*rows, strict=True)
    )
    lines = [" & ".join(map(_format_latex_cell, row)) + r" \\" for row in [header, *rows]]
    body = [f"\\begin{{tabular}}{{{alignment}}}", r"\toprule", lines[0], r"\midrule", *lines[1:], r"\bottomrule"]
    return "\n".join(["% Needs \\usepackage{booktabs}.", *body, r"\end{tabular}", ""])


def _format_latex_cell(cell: Any) -> str:
    if isinstance(cell, str):
        return re.sub("-(?=-)", "-{}", cell.translate(str.maketrans(LATEX_ESCAPES)))
    text = re.sub(r"e([-+]\d+)", lambda match: rf" \times 10^{{{int(match[1])}}}", format_cell(cell))
    return "--" if text == "–" else "$" + text.replace("±", r"\pm") + "$"
