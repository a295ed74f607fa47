"""The base of everything that users declare: immutable, comparable, and convertible to plain data."""

import inspect
from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np
lazy from scipy import stats

from .._errors import InputError

MAX_SHOWN_ITEMS = 16


@dataclass(frozen=True, eq=False, repr=False)
class Declaration:
    """A frozen dataclass that files and configs identify by its `kind`.

    A subclass states it as a class keyword, ``class Gamma(Hyperprior, kind="Gamma")``, so that renaming the class does
    not change any file. It defaults to the class's name. The other stored keys are the constructor's parameters.
    """

    kind: ClassVar[str]
    _registry: ClassVar[dict[str, type[Declaration]]] = {}

    def __init_subclass__(cls, kind: str | None = None) -> None:
        cls.kind = kind or cls.__name__
        if kind is None and cls.__module__.startswith("dpmm."):
            return  # an abstract base class, which no file or config may name
        registered = cls._registry.get(cls.kind)
        if registered and registered.__module__.startswith("dpmm.") and registered.__module__ != cls.__module__:
            raise TypeError(
                f"kind {cls.kind!r} belongs to {registered.__module__}; pass kind=... in the class statement"
            )
        cls._registry[cls.kind] = cls

    def _set_fields(self, **values: Any) -> None:
        for name, value in values.items():
            object.__setattr__(self, name, value)

    def get_arguments(self) -> dict[str, Any]:
        """Return the constructor's arguments, by name."""
        return {field.name: getattr(self, field.name) for field in fields(self) if field.init}

    def to_dict(self) -> dict[str, Any]:
        """Return plain data for JSON or YAML, which `dpmm.from_dict` converts back."""
        return {"kind": self.kind} | {name: _encode_value(value) for name, value in self.get_arguments().items()}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Declaration) and self.to_dict() == other.to_dict()

    def __hash__(self) -> int:
        return hash(str(self.to_dict()))

    def __repr__(self) -> str:
        options: dict[str, Any] = {field.name: field.default for field in fields(self) if field.kw_only}
        arguments = [
            f"{name}={_format_value(value)}"
            for name, value in self.get_arguments().items()
            if value is not None and not (name in options and np.array_equal(value, options[name]))
        ]
        return f"{type(self).__name__}({', '.join(arguments)})"


def from_dict(description: Any) -> Any:
    """Build a family, partition prior, sampler or hyperprior from plain data.

    Parameters
    ----------
    description : dict
        A `kind`, and the constructor's arguments, which may be such dicts themselves. The kind "scipy" takes the `name`
        and `args` of a discrete distribution in `scipy.stats`. Anything but a dict is returned unchanged.

    Returns
    -------
    object
        The inverse of its own ``to_dict()``.

    Examples
    --------
    >>> dpmm.from_dict({"kind": "DirichletProcess", "alpha": {"kind": "Gamma", "shape": 2, "rate": 4}})
    DirichletProcess(alpha=Gamma(shape=2, rate=4))
    """
    if not isinstance(description, dict):
        return description
    arguments = dict(description)
    kind = arguments.pop("kind", None)
    if kind == "scipy":
        return _decode_distribution(**arguments)
    if not isinstance(kind, str) or kind not in Declaration._registry:
        raise InputError(
            f"kind must name a prior, process, sampler or hyperprior, not {kind!r}; import a user-defined family first"
        )
    declaration_type = Declaration._registry[kind]
    try:
        inspect.signature(declaration_type).bind(**arguments)
    except TypeError as error:
        raise InputError(f"{kind}: {error}") from None
    return declaration_type(**{name: from_dict(value) for name, value in arguments.items()})


def _encode_value(value: Any) -> Any:
    if isinstance(value, Declaration):
        return value.to_dict()
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [*map(_encode_value, value)]
    if hasattr(value, "pmf"):
        return _encode_distribution(value)
    return value


def _encode_distribution(frozen: Any) -> dict[str, Any]:
    distribution = frozen.dist
    if type(getattr(stats, distribution.name, None)) is type(distribution):
        keywords = {name: _encode_value(value) for name, value in frozen.kwds.items()}
        return {"kind": "scipy", "name": frozen.dist.name, "args": list(map(_encode_value, frozen.args)), **keywords}
    counts = np.arange(1, frozen.ppf(1 - 1e-15) + 1, dtype=int)
    return {"kind": "scipy", "values": [counts.tolist(), frozen.pmf(counts).tolist()]}


def _decode_distribution(name: str = "", args: Any = (), values: Any = None, **keywords: Any) -> Any:
    if values is None and not isinstance(getattr(stats, str(name), None), stats.rv_discrete):
        raise InputError(f"{name!r} is not a discrete distribution in scipy.stats")
    try:
        frozen = (getattr(stats, name) if values is None else stats.rv_discrete(values=values))(*args, **keywords)
        frozen.support()  # SciPy checks the arguments' types only on first use
    except (TypeError, ValueError) as error:
        raise InputError(f"the SciPy distribution {name or 'of values'} has invalid arguments: {error}") from None
    return frozen


def _format_value(value: Any) -> str:
    if isinstance(value, tuple):
        items = [*map(_format_value, value)]
        return f"[{', '.join(items if len(items) <= MAX_SHOWN_ITEMS else [*items[:2], '...', *items[-2:]])}]"
    if isinstance(value, np.ndarray):
        text = np.array2string(
            value, separator=", ", threshold=MAX_SHOWN_ITEMS, edgeitems=2, formatter={"all": "{:.4g}".format}
        )
        return " ".join(text.split())
    if hasattr(value, "pmf"):
        arguments = [*map(str, value.args), *(f"{name}={each}" for name, each in value.kwds.items())]
        return f"{value.dist.name}({', '.join(arguments)})"
    return f"{value:.6g}" if isinstance(value, float) else repr(value)
