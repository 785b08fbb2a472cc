"""Kernels of the user's own."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _kalpha
from ._arrays import Array, Described, Home, as_array, describe, dtype_name
from ._devices import Device, DeviceLike, resolve
from ._errors import ArgumentError
from ._naming import public
from ._types import Path

_NUMPY_TYPES = {
    "uchar": "uint8",
    "char": "int8",
    "ushort": "uint16",
    "short": "int16",
    "uint": "uint32",
    "int": "int32",
    "ulong": "uint64",
    "long": "int64",
    "float": "float32",
    "double": "float64",
}
_PARTS_OF_COMPLEX = {"complex64": "float32", "complex128": "float64"}


def _counts(given: int | Sequence[int], name: str) -> list[int]:
    counts = list(given) if isinstance(given, Sequence) else [given]
    if not 1 <= len(counts) <= 3 or not all(
        isinstance(count, numbers.Integral) and 0 < int(count) < 1 << 32 for count in counts
    ):
        raise ArgumentError(
            f"{name} must be a whole number from 1 on, or up to three of them, and not {given!r}"
        )
    return [*map(int, counts), 1, 1][:3]


def _address(array: Array) -> int:
    if hasattr(array, "data_ptr"):
        return int(array.data_ptr())
    return int(array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr)


def _array(given: Array, name: str, is_const: bool) -> Described:
    """An array for a pointer, with any complex numbers as pairs. A kernel that writes must get the user's very memory."""
    array = as_array(given, name)
    if np.ndim(given) == 0 or 0 in array.shape:
        raise ArgumentError(f"{name} must be an array that is not empty")
    dtype = dtype_name(array)
    usable, shape, _, card = describe(array, dtype)
    if not is_const:
        is_own = Home.of(given).library != "numpy" or isinstance(given, np.ndarray) and given.flags.writeable
        if not is_own or _address(usable) != _address(given):
            raise ArgumentError(
                f"the kernel may write {name}. Pass a contiguous array that can be written, or make it `const`"
            )
    if dtype in _PARTS_OF_COMPLEX:
        return usable, (*shape, 2), _PARTS_OF_COMPLEX[dtype], card
    return usable, shape, dtype, card


@public
class Kernel:
    """One entry point of a `Program`, from `Program.kernel`."""

    def __init__(self, name: str, native: _kalpha.Kernel) -> None:
        self._name = name
        self._native = native
        self._parameters = native.parameters()

    def launch(self, groups: int | Sequence[int], threads: int | Sequence[int], *arguments: Any) -> None:
        """Runs `groups` work-groups of `threads` threads each, along one to three axes, and waits for them.

        A number is converted to its parameter's type. An array must have that type already, and is changed in place. An array on the
        host is copied to the device, and back unless its parameter is ``const``. Nothing keeps a kernel within its arrays.
        """
        if len(arguments) != len(self._parameters):
            raise ArgumentError(
                f"kernel `{self._name}` takes {len(self._parameters)} arguments, not {len(arguments)}"
            )
        described: list[Described | tuple[Any, str]] = []
        for given, (name, kind, is_pointer, is_const) in zip(arguments, self._parameters, strict=True):
            if is_pointer:
                described.append(_array(given, f"parameter `{name}`", is_const))
            elif kind in _NUMPY_TYPES:
                described.append((given, _NUMPY_TYPES[kind]))
            else:
                raise ArgumentError(
                    f"parameter `{name}` is a {kind}, which cannot be passed. Use one of {', '.join(_NUMPY_TYPES)}"
                )
        self._native.launch(_counts(groups, "groups"), _counts(threads, "threads"), described)

    def __repr__(self) -> str:
        parameters = (f"{kind}{'*' * is_pointer} {name}" for name, kind, is_pointer, _ in self._parameters)
        return f"<kalpha.Kernel {self._name}({', '.join(parameters)})>"


@public
class Program:
    """Kernels in OpenCL C, compiled for one CUDA or OpenCL device. A failed build raises the compiler's log."""

    def __init__(self, source: str, *, device: DeviceLike = None) -> None:
        if not isinstance(source, str):
            raise ArgumentError("a program's source is text. For a file, call Program.from_file")
        self._device = resolve(device)
        self._native = _kalpha.Program(self._device._native, source)

    @classmethod
    def _of(cls, device: Device, native: _kalpha.Program) -> Program:
        program = cls.__new__(cls)
        program._device = device
        program._native = native
        return program

    @classmethod
    def from_file(cls, path: Path, *, device: DeviceLike = None) -> Program:
        """Compiles the source in a file."""
        opened = resolve(device)
        return cls._of(opened, _kalpha.Program.from_file(opened._native, path))

    @classmethod
    def load(cls, path: Path, *, device: DeviceLike = None) -> Program:
        """Loads what `save` wrote. On another device, driver or compiler, its source is compiled again."""
        opened = resolve(device)
        return cls._of(opened, _kalpha.Program.load(opened._native, path))

    @property
    def device(self) -> Device:
        """Where the kernels run."""
        return self._device

    def save(self, path: Path) -> None:
        """Saves the compiled binary together with its source, in the format that the Rust library reads too."""
        self._native.save(path)

    def kernel(self, name: str) -> Kernel:
        """Finds a kernel by its name. Its parameters must be written out in the source, and not be made by a macro."""
        return Kernel(name, self._native.kernel(name))

    def __repr__(self) -> str:
        return f"<kalpha.Program on {self.device.id}>"
