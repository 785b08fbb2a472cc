"""The transforms of `scipy.fft`, with its signatures, and a backend: ``with scipy.fft.set_backend(kalpha.fft):``.

Arrays of CuPy and PyTorch are transformed on their GPU, and others on the CPU unless a `device` is named. Half and
single precision give single, and all else double. The input is never overwritten. The last eight plans are kept.
"""

import operator
import sys
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from numpy.fft import fftfreq, rfftfreq

from . import _kalpha
from ._arrays import Array, Home, as_array
from ._devices import DeviceLike
from ._errors import ArgumentError
from ._transform import Integers, Kind, UnsupportedError, transform

__all__ = [
    "fft",
    "fft2",
    "fftfreq",
    "fftn",
    "fftshift",
    "hfft",
    "hfft2",
    "hfftn",
    "ifft",
    "ifft2",
    "ifftn",
    "ifftshift",
    "ihfft",
    "ihfft2",
    "ihfftn",
    "irfft",
    "irfft2",
    "irfftn",
    "next_fast_len",
    "rfft",
    "rfft2",
    "rfftfreq",
    "rfftn",
]


class _OneAxis(Protocol):
    def __call__(
        self,
        x: Array,
        n: int | None = None,
        axis: int = -1,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        *,
        plan: None = None,
        device: DeviceLike = None,
    ) -> Array: ...


class _Axes(Protocol):
    def __call__(
        self,
        x: Array,
        s: Integers = None,
        axes: Integers = ...,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        *,
        plan: None = None,
        device: DeviceLike = None,
    ) -> Array: ...


_TRANSFORMS: dict[str, Any] = {}


def _family(name: str, kind: Kind, is_inverse: bool, summary: str) -> tuple[_OneAxis, _Axes, _Axes]:
    def one(
        x: Array,
        n: int | None = None,
        axis: int = -1,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        *,
        plan: None = None,
        device: DeviceLike = None,
    ) -> Array:
        if n is not None and operator.index(n) < 1:
            raise ArgumentError(f"invalid number of data points ({n}) specified")
        return transform(kind, is_inverse, x, n, operator.index(axis), norm, workers, plan, device)

    def two(
        x: Array,
        s: Integers = None,
        axes: Integers = (-2, -1),
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        *,
        plan: None = None,
        device: DeviceLike = None,
    ) -> Array:
        return transform(kind, is_inverse, x, s, axes, norm, workers, plan, device)

    def many(
        x: Array,
        s: Integers = None,
        axes: Integers = None,
        norm: str | None = None,
        overwrite_x: bool = False,
        workers: int | None = None,
        *,
        plan: None = None,
        device: DeviceLike = None,
    ) -> Array:
        return transform(kind, is_inverse, x, s, axes, norm, workers, plan, device)

    for function, suffix, axes in [(one, "", "one axis"), (two, "2", "two axes"), (many, "n", "any axes")]:
        function.__name__ = function.__qualname__ = name + suffix
        function.__doc__ = (
            f"{summary}, along {axes}. The arguments are those of `scipy.fft.{name}{suffix}`, and `device`."
        )
        _TRANSFORMS[name + suffix] = function
    return one, two, many


fft, fft2, fftn = _family("fft", "complex", False, "The discrete Fourier transform")
ifft, ifft2, ifftn = _family("ifft", "complex", True, "The inverse transform")
rfft, rfft2, rfftn = _family("rfft", "from real", False, "From real values to half of their spectrum")
irfft, irfft2, irfftn = _family("irfft", "to real", True, "From half of a spectrum to real values")
hfft, hfft2, hfftn = _family("hfft", "to real", False, "From half of a Hermitian signal to its real spectrum")
ihfft, ihfft2, ihfftn = _family(
    "ihfft", "from real", True, "From a real spectrum to half of its Hermitian signal"
)


def _rolled(x: Array, axes: Integers, sign: int) -> Array:
    array = as_array(x, "x")
    chosen = tuple(range(array.ndim)) if axes is None else tuple(np.atleast_1d(axes).tolist())
    return sys.modules[Home.of(x).library].roll(
        array, [sign * (array.shape[axis] // 2) for axis in chosen], chosen
    )


def fftshift(x: Array, axes: Integers = None) -> Array:
    """Moves frequency zero to the middle of `axes`, which are all by default."""
    return _rolled(x, axes, 1)


def ifftshift(x: Array, axes: Integers = None) -> Array:
    """Undoes `fftshift`."""
    return _rolled(x, axes, -1)


def next_fast_len(target: int, real: bool = False) -> int:
    """The least length from `target` on that kalpha transforms fast. Real transforms are fast at the same lengths."""
    length = _kalpha.next_fast_length(target) if 0 <= operator.index(target) < 1 << 62 else None
    if length is None:
        raise ArgumentError(f"a length must be from 0 to 2^28, and not {target}")
    return length if target else 0


__ua_domain__ = "numpy.scipy.fft"


def __ua_function__(method: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Leaves to SciPy what kalpha lacks: cosine, sine and Hankel transforms, long doubles, objects and masks."""
    values = args[0] if args else kwargs.get("x")
    if np.ma.is_masked(values) or isinstance(values, np.ndarray) and values.dtype == object:
        return NotImplemented
    try:
        return (
            _TRANSFORMS[method.__name__](*args, **kwargs)
            if method.__name__ in _TRANSFORMS
            else NotImplemented
        )
    except UnsupportedError:
        return NotImplemented
