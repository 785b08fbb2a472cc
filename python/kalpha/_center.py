"""The rotation axis."""

from __future__ import annotations

import json
import pathlib
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ._arrays import Array, on_host
from ._devices import DeviceLike
from ._errors import ArgumentError, Finding, findings_of, warn
from ._keywords import FindKeywords, SweepKeywords, check, encode, with_plain_method
from ._naming import public
from ._progress import Watcher, relay
from ._scans import Scan, prepare
from ._types import Path

if TYPE_CHECKING:
    from typing_extensions import Unpack


@public
@dataclass(frozen=True, kw_only=True)
class Center:
    """Where the axis was found. ``float()`` of it is the column."""

    center: float
    """The detector column, counted from 0."""
    uncertainty: float
    """In pixels."""
    tilt: float
    """In radians, positive if the column grows with the row. It is measured only with ``tilt="auto"``."""
    tilt_uncertainty: float | None
    """None unless the tilt was measured."""
    rows: list[int] = field(repr=False)
    """The detector rows that were used."""
    estimates: dict[str, list[float]] = field(repr=False)
    """Each method's centre and uncertainty."""
    warnings: list[str] = field(repr=False)
    """Reasons for doubt."""
    findings: list[Finding] = field(repr=False, default_factory=list)
    """What the checks of the scan against itself have found."""

    def __float__(self) -> float:
        return self.center


def center_of(found: dict[str, Any]) -> Center:
    """Makes a `Center` from the JSON of the native half."""
    estimates = {one["method"]: [one["center"], one["uncertainty"]] for one in found["estimates"]}
    fields: dict[str, Any] = {**found, "estimates": estimates, "findings": findings_of(found["findings"])}
    return Center(**fields)


def find_center(
    scan: Scan | Path | Array, *, device: DeviceLike = None, **keywords: Unpack[FindKeywords]
) -> Center:
    """Finds the detector column of the rotation axis, and warns where the evidence is weak.

    The keywords are those of `open_scan`, and the beam, `tilt`, `ignore`, `strict` and budgets of `reconstruct`.
    """
    check("find_center", keywords, FindKeywords)
    found = search_center(scan, device, dict(keywords))
    warn(found.warnings)
    return found


def search_center(scan: Any, device: DeviceLike, given: dict[str, Any]) -> Center:
    """Does the work of `find_center`, and raises none of its warnings."""
    opened, devices = prepare(scan, device, given)
    return center_of(json.loads(opened._native.find_center(devices[0]._native, encode(given))))


def sweep_center(
    scan: Scan | Path | Array,
    centers: Array,
    output: Path,
    *,
    row: int | None = None,
    device: DeviceLike = None,
    progress: Watcher = None,
    **keywords: Unpack[SweepKeywords],
) -> pathlib.Path:
    """Reconstructs one `row` at each of `centers` into `output`, and gives the name of a picture of them all.

    The default row is one that holds the sample. The keywords are those of `find_center`, the method of `reconstruct`,
    `size` and `force`.
    """
    check("sweep_center", keywords, SweepKeywords)
    return _sweep(scan, on_host(centers, "centers"), output, row, device, progress, dict(keywords))


def sweep_lamino(
    scan: Scan | Path | Array,
    laminos: Array,
    output: Path,
    *,
    center: float | None = None,
    row: int | None = None,
    device: DeviceLike = None,
    progress: Watcher = None,
    **keywords: Unpack[SweepKeywords],
) -> pathlib.Path:
    """As `sweep_center`, at each of some angles of laminography, in radians. The default slice is the middle one."""
    check("sweep_lamino", keywords, SweepKeywords)
    if keywords.get("lamino") is not None:
        raise ArgumentError("the sweep sets `lamino` itself. Leave it out")
    given = {**keywords, "center": center and float(center)}
    return _sweep(scan, on_host(laminos, "laminos"), output, row, device, progress, given, is_lamino=True)


def _sweep(
    scan: Any,
    trials: np.ndarray,
    output: Path,
    row: int | None,
    device: DeviceLike,
    progress: Watcher,
    given: dict[str, Any],
    is_lamino: bool = False,
) -> pathlib.Path:
    if trials.ndim != 1:
        raise ArgumentError("a sweep takes a list of numbers")
    given = with_plain_method(given)
    opened, devices = prepare(scan, device, given)
    given["rows"] = None if row is None else slice(row, row + 1 or None)
    sheet, warnings = opened._native.sweep(
        devices[0]._native, encode(given), trials.tolist(), is_lamino, output, relay(progress)
    )
    warn(warnings)
    return pathlib.Path(sheet)
