"""Exceptions and warnings."""

import json
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ._naming import public


@public
@dataclass(frozen=True, kw_only=True)
class Finding:
    """Something in a scan that contradicts its description, or that makes its volume less than right."""

    check: str
    """The name of the check that found it, as `ignore` takes it."""
    message: str
    """What was measured, what that does to the volume, and what mends it."""

    def __getitem__(self, name: str) -> str:
        """Lets a finding be read as the command's JSON is, as in ``finding["check"]``."""
        return {"check": self.check, "message": self.message}[name]


def findings_of(listed: Iterable[Mapping[str, str]]) -> list[Finding]:
    """Makes findings from the JSON of the native half."""
    return [Finding(**finding) for finding in listed]


@public
class KalphaError(Exception):
    """Any failure of kalpha. Its text has the cause and the remedy."""

    findings: Sequence[Finding] = ()
    """What the checks of a scan had found before the failure. One of them may be its cause."""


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


def exception(kind: str, message: str, findings: str) -> KalphaError:
    """What the native half raises."""
    error = _KINDS.get(kind, KalphaError)(message)
    error.findings = findings_of(json.loads(findings))
    return error


def warn(messages: Iterable[str]) -> None:
    """Warns at the line that called into the package."""
    for message in messages:
        frame = sys._getframe()
        level = 1
        while frame.f_back and frame.f_globals.get("__package__") == __package__:
            frame = frame.f_back
            level += 1
        warnings.warn(message, KalphaWarning, stacklevel=level)
