"""One-liners."""

import sys
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import numpy as np

from . import _kalpha
from ._arrays import Array, Home, as_array, describe, describe_real, dtype_name
from ._devices import Device, DeviceLike, resolve
from ._errors import ArgumentError, warn
from ._keywords import encode, is_path
from ._progress import Watcher, relay
from ._types import Path


@lru_cache(maxsize=64)
def _planned(device: Device, line: str, options: str) -> _kalpha.Line:
    return _kalpha.Line(device._native, line, options)


@lru_cache(maxsize=64)
def _parts(device: Device, line: str, options: str, are_complex: tuple[bool, ...]) -> list[_kalpha.Line]:
    return _planned(device, line, options).parts_for(list(are_complex))


def _repeated(array: Array, frame: tuple[int, int]) -> Array:
    """Repeats the one row or the one column of an array's frames to the size of the largest `frame`."""
    own = (1, 1, *array.shape)[-2:]
    wanted = tuple(whole if length == 1 else length for length, whole in zip(own, frame, strict=True))
    return (
        array
        if wanted == own
        else sys.modules[Home.of(array).library].broadcast_to(array, (*array.shape[:-2], *wanted))
    )


def _on_arrays(line: str, inputs: tuple[Array, ...], options: str, device: DeviceLike) -> Array:
    arrays = [as_array(one, f"input {place}") for place, one in enumerate(inputs)]
    homes = [Home.of(one) for one in arrays]
    home = next((home for home in homes if home.card is not None), homes[0])
    height, width = (max((1, 1, *one.shape)[axis] for one in arrays) for axis in (-2, -1))
    arrays = [_repeated(one, (height, width)) for one in arrays]
    are_complex = tuple(dtype_name(one).startswith("complex") for one in arrays)
    planes = [one.real if is_complex else one for one, is_complex in zip(arrays, are_complex, strict=True)]
    planes += [one.imag for one, is_complex in zip(arrays, are_complex, strict=True) if is_complex]
    described = [describe_real(one, "an input") for one in planes]
    shape = max((shape for _, shape, _, _ in described), key=lambda shape: (len(shape), shape))
    results = []
    for part in _parts(resolve(device, home.card), line, options, are_complex):
        results.append(home.empty(shape))
        warnings = part.run(described, describe(results[-1], "float32"))
    warn(warnings)
    if len(results) == 1:
        return results[0]
    whole = home.empty(shape, "complex64")
    whole.real[...], whole.imag[...] = results
    return whole


def calc(
    line: str,
    *inputs: Array | Path,
    define: Mapping[str, float] | None = None,
    border: str | None = None,
    output: Path | None = None,
    force: bool = False,
    frames: slice | None = None,
    rows: slice | None = None,
    columns: slice | None = None,
    reduce: str | None = None,
    dtype: Any = None,
    range: tuple[float, float] | None = None,
    percentiles: tuple[float, float] | None = None,
    device: DeviceLike = None,
    progress: Watcher = None,
) -> Array:
    """Runs a line of OpenCL C on each pixel, as ``kalpha calc`` does. It is compiled once.

    Parameters
    ----------
    line
        It assigns to ``out_px``, or ends with the result. ``v`` or ``in_0_px``, ``in_1_px`` and on are this pixel of
        each input, as a float, and ``IMG_VAL(column, row, in_0)`` is any other.
    inputs
        Real or complex arrays whose last two axes are a frame. Or, with `output`, files. A single frame serves all frames,
        and a single row or column serves all rows or columns.
    define
        Numbers that the line names. Another value needs no compiling.
    border
        What is read beyond an edge: ``"flat"``, ``"error"``, ``"zero"``, ``"clamp"`` or ``"wrap"``.
    output, force, progress
        For files of any size, which are streamed.
    frames, rows, columns
        For files: the part of the result to keep.
    reduce
        For files: ``"mean"``, ``"median"``, ``"min"``, ``"max"``, ``"sum"`` or ``"std"`` of the frames.
    dtype, range, percentiles
        For files: the type to store, and the results or their percentiles that 0 and the greatest uint8 or uint16 stand for.

    Returns
    -------
    float32 or complex64, in the shape of the largest input, and on the GPU if one is. With `output`, nothing.
    """
    if not isinstance(line, str) or not inputs:
        raise ArgumentError("calc takes a line of text, and then at least one input")
    options, are_files = encode({"define": define, "border": border}), [is_path(one) for one in inputs]
    for_files = {
        "frames": frames,
        "rows": rows,
        "columns": columns,
        "reduce": reduce,
        "range": range,
        "percentiles": percentiles,
    }
    for_files |= {"dtype": dtype if dtype is None or isinstance(dtype, str) else np.dtype(dtype).name}
    if all(are_files) and output is not None and is_path(output):
        keywords = encode({**for_files, "force": bool(force)})
        warn(_planned(resolve(device), line, options).run_on_files(inputs, output, keywords, relay(progress)))
        return None
    if any(are_files) or output is not None or force or progress:
        raise ArgumentError(
            "files go to a file, and arrays to an array. Give names and an output, or only arrays"
        )
    if given := [name for name, value in for_files.items() if value is not None]:
        raise ArgumentError(f"`{given[0]}` is for files. An array has methods of its own for that")
    return _on_arrays(line, inputs, options, device)
