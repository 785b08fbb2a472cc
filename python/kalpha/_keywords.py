"""The keywords that several functions share, and how they reach the native half."""

import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict

import numpy as np

from ._arrays import Array, on_host
from ._errors import ArgumentError

Path = str | os.PathLike[str]
Quantity = float | str
"""Metres, radians or keV, or text with a unit."""
Size = int | str
AngleUnit = Literal["deg", "rad"]

_TWO_TURNS = 4 * np.pi + 0.1


class ScanKeywords(TypedDict, total=False):
    angles: Array
    angle_unit: AngleUnit | None
    vectors: Array
    flats: Array
    darks: Array
    data: str | None
    entry: str | None
    keys: Path | None
    sinograms: bool
    allow_gaps: bool
    views: slice | None
    air: int | slice | None
    monitor: Array
    dead_pixels: Array


class MethodKeywords(TypedDict, total=False):
    method: str | None
    filter: str | None
    pad: str | None
    projector: str | None
    iterations: int | None
    tolerance: float | None
    start: str | None
    bounds: tuple[float | None, float | None] | None
    mask: Array
    ray_mask: Array
    subsets: int | None
    tv_weight: float | None


class Budgets(TypedDict, total=False):
    threads: int | None
    memory: Size | None
    device_memory: Size | None


class BeamKeywords(ScanKeywords, Budgets, total=False):
    beam: str | None
    source_axis: Quantity | None
    source_detector: Quantity | None
    pixel_size: Quantity | None
    voxel_size: Quantity | None
    center_row: float | None
    lamino: Quantity | None
    detector_pitch: Quantity | None
    detector_yaw: Quantity | None


class AxisKeywords(BeamKeywords, total=False):
    tilt: Quantity | None


class CorrectionKeywords(AxisKeywords, total=False):
    rows: slice | None
    center: float | Literal["auto"] | None
    zingers: bool
    zinger_threshold: float | None
    pre: str | None
    define: Mapping[str, float] | None
    border: str | None
    bin: int | None
    rings: str | None
    ring_width: int | None
    delta_beta: float | None
    energy: Quantity | None
    distance: Quantity | None
    hardening: Sequence[float] | None
    scratch: Path | None


class SweepKeywords(AxisKeywords, MethodKeywords, total=False):
    size: int | None
    force: bool


class ReconKeywords(CorrectionKeywords, SweepKeywords, total=False):
    slices: int | None
    post: str | None
    units: str | None
    bits: int | None
    range: tuple[float, float] | None
    report: Path | None
    shard: tuple[int, int] | None
    finish: bool


def check(function: str, given: Mapping[str, object], allowed: Any) -> None:
    """Raises what Python would for a keyword that is not in the TypedDict."""
    import difflib

    for name in given.keys() - allowed.__annotations__.keys():
        hint = "".join(
            f". Is it {near!r}?" for near in difflib.get_close_matches(name, allowed.__annotations__, 1)
        )
        raise TypeError(f"{function}() got an unexpected keyword argument {name!r}{hint}")


def take(given: dict[str, Any], kind: Any) -> dict[str, Any]:
    """Moves out those of a TypedDict that have a value."""
    taken = {name: given.pop(name, None) for name in kind.__annotations__}
    return {name: value for name, value in taken.items() if value is not None}


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def with_copies(given: Mapping[str, Any], names: Sequence[str]) -> dict[str, Any]:
    """So that the caller may go on to change these arrays."""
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
    """As JSON."""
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


def in_radians(angles: Array, unit: str | None) -> np.ndarray:
    values = on_host(angles, "angles")
    if values.ndim != 1:
        raise ArgumentError(f"angles must have one number for each view, and have the shape {values.shape}")
    if unit not in (None, "deg", "rad"):
        raise ArgumentError(f"angle_unit is 'deg' or 'rad', and not {unit!r}")
    if unit is None and values.size and np.ptp(values) > _TWO_TURNS:
        raise ArgumentError(
            f"the angles span {np.ptp(values):.1f}, so they may be degrees rather than radians. "
            "Say which with angle_unit='deg' or angle_unit='rad'"
        )
    return np.radians(values) if unit == "deg" else values


def with_plain_method(given: Mapping[str, Any]) -> dict[str, Any]:
    """Turns masks into digits, and infinite bounds into none."""
    from ._scans import read

    plain = dict(given)
    for name in ("mask", "ray_mask"):
        mask = plain.get(name)
        if mask is None or isinstance(mask, str) and mask == "disc":
            continue
        image = on_host(read(mask) if is_path(mask) else mask, name)
        if image.ndim < 2 or image.size != np.prod(image.shape[-2:]) or np.isnan(image).any():
            raise ArgumentError(f"{name} must be one image, with no NaN, and has the shape {image.shape}")
        plain[name] = [image.shape[-2:], np.where(image != 0, b"1", b"0").tobytes().decode()]
    if isinstance(plain.get("bounds"), np.ndarray):
        plain["bounds"] = plain["bounds"].tolist()
    if isinstance(bounds := plain.get("bounds"), Sequence) and len(bounds) == 2:
        plain["bounds"] = [
            None if bound == none else bound for bound, none in zip(bounds, (-np.inf, np.inf), strict=True)
        ]
    return plain
