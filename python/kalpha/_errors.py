"""Exceptions and warnings."""

import re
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
_SWITCHES = ("force", "sinograms", "zingers", "allow_gaps", "finish")
_CHOICES = (
    "counts|transmission|attenuation|deg|rad|auto|cpu|fourier|fbp|sirt|sart|cgls|mlem|tv|direct|parallel|fan|cone"
    "|edge|zero|disc|vo|wavelet|mean|per-voxel|per-mm|per-cm|clamp|wrap|mosaic|interpolate|phased|fromfile"
)
_FLAG = re.compile(rf"(?<![\w/.'\"`-])--([a-z][a-z-]*[a-z])(?: ({_CHOICES})\b)?")
_RENAMED = {
    "sample_spectrum": "wavelengths",
    "nphotons": "photons",
    "sase_spike_width": "spike_width",
    "twocol_separation": "colour_separation",
}


def _as_keyword(flag: re.Match[str]) -> str:
    name, value = flag[1].replace("-", "_"), flag[2]
    name = _RENAMED.get(name, name)
    return f"{name}={value!r}" if value else f"{name}=True" if name in _SWITCHES else f"`{name}`"


def reworded(message: str) -> str:
    """The library names the command's flags, which are keywords here."""
    message = message.replace("`kalpha center --sweep`", "`sweep_center`").replace(" DEGREES", "")
    return _FLAG.sub(_as_keyword, message)


def exception(kind: str, message: str) -> KalphaError:
    """What the native half raises."""
    return _KINDS.get(kind, KalphaError)(reworded(message))


def warn(messages: Iterable[str]) -> None:
    """Warns at the line that called into the package."""
    for message in messages:
        frame, level = sys._getframe(), 1
        while frame.f_back and frame.f_globals.get("__package__") == __package__:
            frame, level = frame.f_back, level + 1
        warnings.warn(reworded(message), KalphaWarning, stacklevel=level)
