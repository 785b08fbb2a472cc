"""Where work runs."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

from . import _kalpha
from ._errors import ArgumentError, warn
from ._keywords import encode
from ._naming import public
from ._types import Size


@public
@dataclass(frozen=True, kw_only=True)
class DeviceInfo:
    """A device that was found."""

    id: str
    """What ``device=`` takes."""
    name: str
    """Its model."""
    is_gpu: bool
    """False for the CPU, also through OpenCL."""
    memory: int
    """In bytes."""
    is_default: bool
    """Whether ``"auto"`` tries it first."""
    problem: str | None
    """Why it cannot be used, if it cannot."""
    limits: dict[str, Any] = field(repr=False, compare=False)
    """As `Device.limits`."""


def devices() -> list[DeviceInfo]:
    """Lists the CPU and each CUDA and OpenCL device."""
    return [DeviceInfo(**found) for found in json.loads(_kalpha.devices())]


@public
class Device:
    """An open device, with budgets. Wherever one is taken, its name will do too.

    Parameters
    ----------
    name
        ``auto``, ``cpu``, ``cuda[:N]`` or ``opencl[:PLATFORM.DEVICE]``. The default is ``KALPHA_DEVICE``, or else
        ``auto``: CUDA, else an OpenCL GPU, else the CPU.
    threads
        Host threads. The default is the processors that this process may use.
    memory, device_memory
        Bytes, or text such as ``"8GiB"``. The default is most of what is free. Your own arrays do not count.
    """

    def __init__(
        self,
        name: str | None = None,
        /,
        *,
        threads: int | None = None,
        memory: Size | None = None,
        device_memory: Size | None = None,
    ) -> None:
        budgets = {"threads": threads, "memory": memory, "device_memory": device_memory}
        self._budgets: dict[str, Any] = {key: value for key, value in budgets.items() if value is not None}
        self._native = _kalpha.Device(_checked(name) or _usual_name(), encode(budgets))
        self._id, self._name, warnings = self._native.describe()
        warn(warnings)

    @property
    def id(self) -> str:
        """The one that was opened, such as ``cuda:0``."""
        return self._id

    @property
    def name(self) -> str:
        """Its model."""
        return self._name

    @property
    def limits(self) -> dict[str, Any]:
        """All properties and limits, by the keys of ``kalpha devices --json``, such as ``max_work_group_size``.

        Sizes are in bytes, and None means that the device has no such thing.
        """
        return dict(json.loads(self._native.limits()))

    def __repr__(self) -> str:
        return f"<kalpha.Device {self.id}: {self.name}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Device, self.id, **self._budgets), ()


DeviceLike = Device | DeviceInfo | str | None


def _checked(name: object) -> str | None:
    if isinstance(name, DeviceInfo):
        return name.id
    if name is None or isinstance(name, str):
        return name
    raise ArgumentError(f"a device is a name such as 'cuda:0', or a kalpha.Device, and not {name!r}")


def _usual_name() -> str:
    return os.environ.get("KALPHA_DEVICE") or "auto"


@lru_cache(maxsize=32)
def _opened(process: int, name: str, **budgets: Any) -> Device:
    """A fork opens its own."""
    device = Device(name, **budgets)
    # All names of one device share its kernels and its stream.
    return device if device.id == name else _opened(process, device.id, **budgets)


def resolve(device: DeviceLike, card: int | None = None, **budgets: Any) -> Device:
    """Unless one is named, the work is done on the `card` that holds its arrays."""
    budgets = {key: value for key, value in budgets.items() if value is not None}
    if isinstance(device, Device):
        if budgets:
            raise ArgumentError(f"a kalpha.Device has its own budgets. Give `{next(iter(budgets))}` to that")
        return device
    name = _checked(device)
    if card is not None and name in (None, "auto", "cuda"):
        name = f"cuda:{card}"
    return _opened(os.getpid(), name or _usual_name(), **budgets)


def resolve_all(
    chosen: DeviceLike | Sequence[Device | str], card: int | None, **budgets: Any
) -> list[Device]:
    """Takes a list, names with commas, or `all` too."""
    if chosen is None and card is None:
        chosen = _usual_name()
    if chosen == "all":
        chosen = _kalpha.all_devices()
    elif isinstance(chosen, str):
        chosen = chosen.split(",")
    if not isinstance(chosen, Sequence):
        return [resolve(chosen, card, **budgets)]
    if len(chosen) == 1:
        return [resolve(chosen[0], card, **budgets)]
    # Each needs a stream of its own, even if it is named twice.
    return [resolve(one, **budgets) if isinstance(one, Device) else Device(one, **budgets) for one in chosen]


def holder(card: int | None, among: Sequence[Device] = ()) -> Device:
    """A device in whose memory an array on `card` is."""
    name = "cpu" if card is None else f"cuda:{card}"
    return next((device for device in among if device.id == name), None) or resolve(name)
