"""The keywords that several functions share, and how they reach the native half."""

import base64
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

import numpy as np

from . import _kalpha
from ._arrays import Array, on_host
from ._errors import ArgumentError
from ._parameters import (
    AnglesGroup,
    BeamGroup,
    CenterGroup,
    ChecksGroup,
    CorrectionsGroup,
    LateCorrectionsGroup,
    MethodGroup,
    OneLinersGroup,
    OutputGroup,
    ReportGroup,
    RowsGroup,
    SeriesGroup,
    SizeGroup,
    SourcesGroup,
    StorageGroup,
    TiltGroup,
)
from ._types import Size


class Budgets(TypedDict, total=False):
    threads: int | None
    memory: Size | None
    device_memory: Size | None


class ScanKeywords(SourcesGroup, AnglesGroup, total=False):
    """The keywords of `open_scan`."""


class MethodKeywords(MethodGroup, total=False):
    """The keywords of `ReconPlan`."""


class AxisKeywords(ScanKeywords, Budgets, BeamGroup, TiltGroup, total=False):
    """The keywords that place the rotation axis."""


class FindKeywords(AxisKeywords, ChecksGroup, total=False):
    """The keywords of `find_center`."""


class InfoKeywords(ScanKeywords, BeamGroup, CenterGroup, TiltGroup, ChecksGroup, total=False):
    """The keywords of `info`."""


class CorrectionKeywords(
    AxisKeywords, RowsGroup, CenterGroup, CorrectionsGroup, LateCorrectionsGroup, OneLinersGroup, total=False
):
    """The keywords of `correct`."""


class AlignKeywords(FindKeywords, CenterGroup, CorrectionsGroup, OneLinersGroup, total=False):
    """The keywords of `align`."""


class SweepKeywords(FindKeywords, MethodKeywords, SizeGroup, total=False):
    """The keywords of `sweep_center` and `sweep_lamino`."""

    force: bool


class ReconKeywords(
    CorrectionKeywords, SweepKeywords, SeriesGroup, OutputGroup, StorageGroup, ReportGroup, total=False
):
    """The keywords of `reconstruct`."""

    shard: tuple[int, int] | None
    finish: bool


class StitchKeywords(StorageGroup, total=False):
    """The keywords of `stitch`."""

    threads: int | None
    memory: Size | None


def check(function: str, given: Mapping[str, object], allowed: Any) -> None:
    """Raises what Python would for a keyword that is not in the TypedDict."""
    import difflib

    for name in given.keys() - allowed.__annotations__.keys():
        hint = "".join(
            f". Is it {near!r}?" for near in difflib.get_close_matches(name, allowed.__annotations__, 1)
        )
        raise TypeError(f"{function}() got an unexpected keyword argument {name!r}{hint}")


def take(given: dict[str, Any], kind: Any) -> dict[str, Any]:
    """Moves the keywords of a TypedDict out of `given`, and gives those that have a value."""
    taken = {name: given.pop(name, None) for name in kind.__annotations__}
    return {name: value for name, value in taken.items() if value is not None}


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def with_copies(given: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """Copies the arrays with these names, so that the caller may go on to change its own."""
    arrays = [name for name in names if given.get(name) is not None and not is_path(given[name])]
    return {**given, **{name: on_host(given[name], name).copy() for name in arrays}}


def _plain(value: Any) -> object:
    if isinstance(value, slice | range):
        return [value.start, value.stop, None if value.step == 1 else value.step]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return dict(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    if hasattr(value, "__float__"):
        return float(value)
    raise TypeError(f"a {type(value).__name__} cannot be used")


def _with_bytes(value: Any) -> object:
    """Gives the bytes of a file's name that is not Unicode, since JSON cannot hold it as text."""
    if is_path(value) and any("\udc80" <= letter <= "\udcff" for letter in os.fsdecode(value)):
        return {"bytes": list(os.fsencode(value))}
    return value


def encode(given: Mapping[str, object]) -> str:
    """Gives keywords as JSON, for the native half."""
    parts = []
    for name, value in given.items():
        if (
            name in ("rows", "views")
            and "columns" not in given
            and not isinstance(value, slice | range | None)
        ):
            raise ArgumentError(f"{name} must be a slice, such as slice(0, 8)")
        try:
            parts.append(f'"{name}":{json.dumps(_with_bytes(value), default=_plain, allow_nan=False)}')
        except TypeError as cause:
            raise ArgumentError(f"{name}: {cause}") from None
        except ValueError:
            raise ArgumentError(f"{name} must be finite, and has NaN or infinity") from None
    return "{" + ",".join(parts) + "}"


def list_of_angles(angles: Array) -> np.ndarray:
    values = on_host(angles, "angles")
    if values.ndim != 1:
        raise ArgumentError(f"angles must have one number for each view, and have the shape {values.shape}")
    return values


def in_radians(angles: Array, unit: str | None) -> np.ndarray:
    return np.array(_kalpha.in_radians(list_of_angles(angles).tolist(), None if unit is None else str(unit)))


ARRAYS_OF_METHODS = ("mask", "ray_mask", "ray_weights")
"""The keywords of a method that take arrays."""


def with_plain_method(given: Mapping[str, Any]) -> dict[str, Any]:
    """Turns arrays of masks and weights into text, and infinite bounds into none, so that JSON can hold them."""
    plain = dict(given)
    for name in ARRAYS_OF_METHODS:
        if plain.get(name) is None or is_path(plain[name]):
            continue
        values = on_host(plain[name], name)
        if values.ndim > 2 and values.size == np.prod(values.shape[-2:]):
            values = values.reshape(values.shape[-2:])
        if values.ndim not in (2, 3) or np.isnan(values).any():
            raise ArgumentError(
                f"{name} must have two or three axes and no NaN, and has the shape {values.shape}"
            )
        if name == "ray_weights":
            text = base64.b64encode(values.astype("<f4").tobytes())
        else:
            text = np.where(values != 0, b"1", b"0").tobytes()
        plain[name] = [values.shape, text.decode()]
    if isinstance(plain.get("bounds"), np.ndarray):
        plain["bounds"] = plain["bounds"].tolist()
    if isinstance(bounds := plain.get("bounds"), Sequence) and len(bounds) == 2:
        plain["bounds"] = [
            None if bound == none else bound for bound, none in zip(bounds, (-np.inf, np.inf), strict=True)
        ]
    return plain
