"""One-liners."""

from collections.abc import Mapping
from functools import lru_cache

from . import _kalpha
from ._arrays import Array, Home, describe, describe_real
from ._devices import Device, DeviceLike, resolve
from ._errors import ArgumentError, warn
from ._keywords import encode, is_path
from ._progress import Watcher, relay
from ._types import Path


@lru_cache(maxsize=64)
def _planned(device: Device, line: str, options: str) -> _kalpha.Line:
    return _kalpha.Line(device._native, line, options)


def calc(
    line: str,
    *inputs: Array | Path,
    define: Mapping[str, float] | None = None,
    border: str | None = None,
    output: Path | None = None,
    force: bool = False,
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
        Real arrays whose last two axes are a frame. A single frame serves all frames. Or, with `output`, files.
    define
        Numbers that the line names. Another value needs no compiling.
    border
        What is read beyond an edge: ``"flat"``, ``"error"``, ``"zero"``, ``"clamp"`` or ``"wrap"``.
    output, force, progress
        For files of any size, which are streamed.

    Returns
    -------
    float32, in the shape of the largest input, and on the GPU if one is. With `output`, nothing.
    """
    if not isinstance(line, str) or not inputs:
        raise ArgumentError("calc takes a line of text, and then at least one input")
    options, are_files = encode({"define": define, "border": border}), [is_path(one) for one in inputs]
    if all(are_files) and output is not None and is_path(output):
        warn(
            _planned(resolve(device), line, options).run_on_files(
                inputs, output, bool(force), relay(progress)
            )
        )
        return None
    if any(are_files) or output is not None or force or progress:
        raise ArgumentError(
            "files go to a file, and arrays to an array. Give names and an output, or only arrays"
        )
    homes = [Home.of(one) for one in inputs]
    home = next((home for home in homes if home.card is not None), homes[0])
    arrays = [describe_real(one, f"input {place}") for place, one in enumerate(inputs)]
    result = home.empty(max((shape for _, shape, _, _ in arrays), key=lambda shape: (len(shape), shape)))
    warn(_planned(resolve(device, home.card), line, options).run(arrays, describe(result, "float32")))
    return result
