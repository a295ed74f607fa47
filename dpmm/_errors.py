"""The exception for invalid input, and its use at the boundary with third-party file parsers."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError, TypeError):
    """An argument, table, setting or file is invalid. The message names it and, where there is one, the remedy.

    It derives from both `ValueError` and `TypeError`, so a handler for either catches it. The commands report it in
    one line, and print a traceback for the exceptions that indicate a programming error.
    """


@contextmanager
def convert_parser_errors(template: str = "{}") -> Iterator[None]:
    """Re-raise any exception as an InputError, with its message formatted into `template`.

    On corrupt input, parsers raise undocumented types such as NotImplementedError and tokenize.TokenError, or
    MemoryError for a corrupt size field. Wrap only the parser's calls, so that programming errors are not hidden.
    """
    try:
        yield
    except Exception as error:
        raise InputError(template.format(str(error) or type(error).__name__)) from error
