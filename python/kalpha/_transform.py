"""The one transform that all of `kalpha.fft` comes down to."""

import operator
import os
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from . import _kalpha
from ._arrays import Array, Home, as_array, describe, dtype_name
from ._devices import Device, DeviceLike, resolve
from ._errors import ArgumentError

Integers = int | Sequence[int] | None
Kind = Literal["complex", "from real", "to real"]

_SINGLE = ("float16", "bfloat16", "float32", "complex32", "complex64")
_OPPOSITE = {"backward": "forward", "ortho": "ortho", "forward": "backward"}


class UnsupportedError(ArgumentError, NotImplementedError):
    """What SciPy can do and kalpha cannot, so that a backend passes it on."""


def _integers(values: Any, name: str) -> list[int]:
    try:
        return [operator.index(value) for value in (values if np.ndim(values) else [values])]
    except (TypeError, ValueError):
        raise ArgumentError(f"{name} must be a scalar or iterable of integers") from None


def _lengths_and_axes(
    shape: tuple[int, ...], lengths: Integers, axes: Integers
) -> tuple[list[int], list[int]]:
    rank = len(shape)
    wanted = None if lengths is None else _integers(lengths, "shape")
    if axes is None and wanted is not None and len(wanted) > rank:
        raise ArgumentError("shape requires more axes than are present")
    chosen = (
        list(range(0 if wanted is None else rank - len(wanted), rank))
        if axes is None
        else _integers(axes, "axes")
    )
    if not all(-rank <= axis < rank for axis in chosen):
        raise ArgumentError(f"axes exceeds dimensionality of input, which has {rank}")
    chosen = [axis % rank for axis in chosen]
    if len(set(chosen)) < len(chosen):
        raise ArgumentError("all axes must be unique")
    if wanted is not None and len(wanted) != len(chosen):
        raise ArgumentError("when given, axes and shape arguments have to be of the same length")
    return [
        shape[axis] if n == -1 else n for axis, n in zip(chosen, wanted or [-1] * len(chosen), strict=True)
    ], chosen


def _fitted(array: Array, lengths: list[int], axes: list[int], dtype: str) -> Array:
    """Cropped, or padded with zeros."""
    shape = list(array.shape)
    for axis, length in zip(axes, lengths, strict=True):
        shape[axis] = length
    common = tuple(slice(min(new, old)) for new, old in zip(shape, array.shape, strict=True))
    if tuple(array[common].shape) == tuple(shape):
        return array[common]
    padded = Home.of(array).empty(tuple(shape), dtype)
    padded[...] = 0
    padded[common] = array[common]
    return padded


def _device(device: DeviceLike, card: int | None, workers: int | None) -> Device:
    if workers is not None:
        most = os.cpu_count() or 1
        if workers == 0 or workers < -most:
            raise ArgumentError(f"workers must not be zero, nor below -{most}")
        workers = min(workers, most) if workers > 0 else most + 1 + workers
    # Two copies over the bus take longer than the transform of a host array.
    if device is None and card is None:
        device = "cpu"
    return resolve(device, card, threads=workers)


@lru_cache(maxsize=8)
def _planned(device: Device, *plan: Any) -> _kalpha.Fft:
    return _kalpha.Fft(device._native, *plan)


def transform(
    kind: Kind,
    is_inverse: bool,
    values: Array,
    lengths: Integers,
    axes: Integers,
    norm: str | None,
    workers: int | None,
    plan: object,
    device: DeviceLike,
) -> Array:
    """A real transform the other way than usual is Hermitian: the usual one, of or to the conjugate."""
    if plan is not None:
        raise UnsupportedError("kalpha keeps its own plans. Leave out `plan`")
    if (norm := "backward" if norm is None else norm) not in _OPPOSITE:
        raise ArgumentError(f'Invalid norm value {norm!r}, should be "backward", "ortho" or "forward"')
    array, home = as_array(values, "x"), Home.of(values)
    own = dtype_name(array)
    if own in ("float96", "float128", "complex192", "complex256"):
        raise UnsupportedError(f"{own} is beyond double precision. Convert it first")
    if kind == "from real" and own.startswith("complex"):
        raise TypeError("x must be a real sequence")
    is_given, (lengths, axes) = lengths is not None, _lengths_and_axes(tuple(array.shape), lengths, axes)
    if not axes:
        if kind == "complex":
            return array
        raise ArgumentError("at least 1 axis must be transformed")
    if kind == "to real" and not is_given:
        lengths[-1] = 2 * (lengths[-1] - 1)
    if min(lengths) < 1:
        raise ArgumentError(f"invalid number of data points ({lengths}) specified")
    real, complex_ = ("float32", "complex64") if own in _SINGLE else ("float64", "complex128")
    halved = [*lengths[:-1], lengths[-1] // 2 + 1]
    source_type, target_type = (
        real if kind == "from real" else complex_,
        real if kind == "to real" else complex_,
    )
    array = _fitted(array, halved if kind == "to real" else lengths, axes, source_type)
    whole, shape = list(array.shape), list(array.shape)
    whole[axes[-1]], shape[axes[-1]] = lengths[-1], (halved if kind == "from real" else lengths)[-1]
    result, place = home.empty(tuple(shape), target_type), _device(device, home.card, workers)
    if 0 in shape:
        return result
    is_hermitian = kind != "complex" and is_inverse == (kind == "from real")
    if is_hermitian and kind == "to real":
        array = as_array(array.conj(), "x")
    planned = _planned(
        place,
        tuple(whole),
        tuple(axes),
        _OPPOSITE[norm] if is_hermitian else norm,
        kind != "complex",
        real == "float64",
    )
    planned.run(is_inverse != is_hermitian, describe(array, source_type), describe(result, target_type))
    return as_array(result.conj(), "x") if is_hermitian and kind == "from real" else result
