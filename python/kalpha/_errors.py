"""Exceptions and warnings."""

import sys
import warnings
from collections.abc import Iterable

from ._naming import public


@public
class KalphaError(Exception):
    """Any failure of kalpha. Its text has the cause and the remedy."""


@public
class ArgumentError(KalphaError, ValueError):
    """An argument is missing or makes no sense."""


@public
class InputError(KalphaError):
    """A file or an array is missing, damaged or not understood."""


@public
class OutputError(KalphaError, OSError):
    """An output cannot be written."""


@public
class DeviceError(KalphaError, RuntimeError):
    """A device is absent, has failed, or was opened before a fork."""


@public
class OutOfMemoryError(KalphaError, MemoryError):
    """The work does not fit the host, the device or a budget."""


@public
class KalphaWarning(UserWarning):
    """The result may be other than was meant."""


# Python shows a warning once for each line of code, which would hide it from the second scan of a loop.
warnings.filterwarnings("always", category=KalphaWarning, append=True)

_KINDS: dict[str, type[KalphaError]] = {
    "Argument": ArgumentError,
    "Input": InputError,
    "Output": OutputError,
    "Device": DeviceError,
    "Memory": OutOfMemoryError,
}


def exception(kind: str, message: str) -> KalphaError:
    """What the native half raises."""
    return _KINDS.get(kind, KalphaError)(message)


def warn(messages: Iterable[str]) -> None:
    """Warns at the line that called into the package."""
    for message in messages:
        frame = sys._getframe()
        level = 1
        while frame.f_back and frame.f_globals.get("__package__") == __package__:
            frame = frame.f_back
            level += 1
        warnings.warn(message, KalphaWarning, stacklevel=level)
