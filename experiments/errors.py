"""Classifying exceptions as user errors, and reporting those in one line."""

import os
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from hydra.errors import HydraException, MissingConfigException, OverrideParseException
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from yaml import YAMLError

from dpmm import InputError

# OmegaConf does not wrap the YAMLError of a config file with invalid syntax.
USER_ERRORS = (InputError, OSError, ImportError, HydraException, OmegaConfBaseException, YAMLError)


@contextmanager
def handle_cli_errors(resume_command: Sequence[str] = ()) -> Iterator[None]:
    """Exit with a one-line message and no traceback, unless DPMM_TRACEBACK is set. On Ctrl-C, print how to resume."""
    try:
        yield
    except USER_ERRORS as error:
        if os.environ.get("DPMM_TRACEBACK"):
            raise
        sys.exit(f"dpmm: {describe_error(error)}")
    except KeyboardInterrupt:
        hint = f" To resume, run:\n{shlex.join(resume_command)}" if resume_command else ""
        print(f"dpmm: interrupted.{hint}", file=sys.stderr)
        sys.exit(130)


def describe_error(error: BaseException) -> str:
    """Return a one-line message. It includes the exception's type unless the user's input is the cause."""
    if isinstance(error, MissingMandatoryValue):
        return f"{error.full_key} needs a value; add {error.full_key}=... to the command"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    lines = [line.strip() for line in str(error).splitlines() if line.strip()] or [type(error).__name__]
    if not isinstance(error, USER_ERRORS):
        return f"{type(error).__name__}: {' '.join(lines)}"
    if isinstance(error, MissingConfigException) and error.options:
        return f"{re.sub(r'^In .*?: ', '', lines[0])}; choose from {', '.join(error.options)}"
    if isinstance(error, HydraException) and lines[0].startswith("Could not override"):
        hint = "a file's settings need dataset=file" if "'dataset." in lines[0] else "dpmm --help lists them"
        return f"{lines[0].rstrip('.')}: there is no such setting here; {hint}"
    if lines[0].startswith("Ambiguous value"):
        return f"{lines[0]}: add -m to sweep over these values, or write a list as [a,b]"
    if isinstance(error, OverrideParseException):
        return f"cannot read {error.override!r}: write key=value, and quote special characters as 'key=\"a (b)\"'"
    return lines[0] if isinstance(error, HydraException | OmegaConfBaseException) else " ".join(lines)
