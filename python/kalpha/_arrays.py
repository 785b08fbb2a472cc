"""Arrays of NumPy, CuPy and PyTorch, in the form that the native half takes."""

import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._errors import ArgumentError

Array = Any
"""An array of NumPy, CuPy or PyTorch. As an argument, also all that `numpy.asarray` takes."""

Described = tuple[Any, tuple[int, ...], str, int | None]
"""A contiguous, aligned and native array, with its shape, its type, and the CUDA device that it is on."""

_DLPACK_HOST = (1, 3)
_GPU_ALIGNMENT = 16
_NATIVE = {f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64)} | {"float32", "float64"}


@dataclass(frozen=True)
class Home:
    """The library and the place of an array, which is where its result goes."""

    library: str = "numpy"
    card: int | None = None

    @staticmethod
    def of(array: Array) -> "Home":
        torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
        if torch and isinstance(array, torch.Tensor):
            if array.device.type not in ("cpu", "cuda") or torch.version.hip and array.is_cuda:
                raise ArgumentError(f"a tensor on {array.device} cannot be used. Pass its .cpu()")
            return Home("torch", array.device.index if array.is_cuda else None)
        if cupy and isinstance(array, cupy.ndarray):
            return Home("cupy", array.device.id)
        if hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] not in _DLPACK_HOST:
            raise ArgumentError("this GPU array is of neither CuPy nor PyTorch. Pass cupy.from_dlpack of it")
        return Home()

    def empty(self, shape: tuple[int, ...], dtype: str = "float32") -> Array:
        module = sys.modules[self.library]
        if self.library == "torch":
            place = "cpu" if self.card is None else f"cuda:{self.card}"
            return module.empty(shape, dtype=getattr(module, dtype), device=place)
        if self.library == "cupy":
            with module.cuda.Device(self.card):
                return module.empty(shape, dtype)
        return np.empty(shape, dtype)


def as_array(values: Array, name: str) -> Array:
    """Something with a shape and a type, whose values mean what they seem to."""
    home = Home.of(values)
    if home.library == "torch":
        torch = sys.modules["torch"]
        if values.requires_grad and torch.is_grad_enabled():
            raise ArgumentError(
                f"{name} needs a gradient, which only kalpha.torch gives. Else pass its .detach()"
            )
        if values.layout != torch.strided:
            raise ArgumentError(f"{name} is sparse. Pass its .to_dense()")
        return values.detach().resolve_conj().resolve_neg()
    if home.library == "cupy":
        return values
    if np.ma.is_masked(values):
        raise ArgumentError(
            f"{name} has masked values, which would count like any other. Pass its .filled(...)"
        )
    try:
        array = np.asarray(values)
    except ValueError as cause:
        raise ArgumentError(f"{name} is no array: {cause}") from None
    if array.dtype.kind not in "biufc":
        raise ArgumentError(
            f"{name} must be an array of numbers, and is {type(values).__name__} of {array.dtype}"
        )
    return array


def dtype_name(array: Array) -> str:
    return str(getattr(array.dtype, "name", array.dtype)).removeprefix("torch.")


def describe(array: Array, dtype: str) -> Described:
    """The very memory if that will do, or else a copy in the same place."""
    home = Home.of(array)
    if home.library == "torch":
        array = array.to(getattr(sys.modules["torch"], dtype)).contiguous()
        if home.card is None:
            array = array.numpy()
        elif array.data_ptr() % _GPU_ALIGNMENT:
            array = array.clone()
    elif home.library == "cupy":
        with array.device:
            array = array.astype(dtype, order="C", copy=array.data.ptr % _GPU_ALIGNMENT != 0)
    if home.card is None:
        array = np.require(array, dtype, ["C", "A"])
    return array, tuple(array.shape), dtype, home.card


def describe_real(values: Array, name: str, dtype: str | None = None) -> Described:
    """Without a `dtype`, it keeps its own if the library knows that."""
    array = as_array(values, name)
    own = dtype_name(array)
    if own.startswith("complex"):
        raise ArgumentError(f"{name} must be real, and is {own}. Pass its real part or its magnitude")
    nearest = "uint8" if own == "bool" else "float64" if own in ("float96", "float128") else "float32"
    return describe(array, dtype or (own if own in _NATIVE else nearest))


def on_host(values: Array, name: str, dtype: str = "float64") -> np.ndarray:
    """For small things, such as angles."""
    array, _, _, card = describe_real(values, name, dtype)
    return np.asarray(array if card is None else array.get() if hasattr(array, "get") else array.cpu())
