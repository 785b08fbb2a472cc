"""The names by which classes are known."""

from typing import TypeVar

_Class = TypeVar("_Class", bound=type)


def public(kind: _Class) -> _Class:
    """Pickles and tracebacks then name it as users do, and stay valid when it moves to another file."""
    kind.__module__ = "kalpha"
    return kind
