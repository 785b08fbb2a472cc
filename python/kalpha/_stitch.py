"""Joining volumes along z."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _kalpha
from ._arrays import Array
from ._devices import resolve
from ._errors import ArgumentError, warn
from ._keywords import Budgets, ReconKeywords, StitchKeywords, check, encode, is_path, take
from ._naming import public
from ._progress import Watcher, relay
from ._recon import Devices, Report, _report, _start
from ._scans import Scan, _paths
from ._types import Path

if TYPE_CHECKING:
    from typing_extensions import Unpack


@public
@dataclass(frozen=True, kw_only=True)
class Stitching:
    """How volumes were joined."""

    shape: tuple[int, ...]
    """The shape of the whole, ``(z, y, x)``."""
    offsets: np.ndarray
    """``[part, 3]``: how far each part lies from the first along z, y and x, in voxels."""
    turns: np.ndarray = field(repr=False)
    """How far each part is turned against the first, in radians from y towards x."""
    greys: np.ndarray = field(repr=False)
    """``[part, 2]``: the factor and the constant that have brought each part's values to those of the first."""
    overlaps: list[int]
    """The slices that each two neighbours share."""
    correlations: list[float]
    """How well their detail agrees there, from 0 to 1."""
    range: tuple[float, float] | None = field(repr=False)
    """The values of the least and the greatest integer of the file."""
    warnings: list[str]
    """All reasons for doubt about the joins."""
    parts: list[Report] = field(repr=False)
    """The report of each part's reconstruction, from `reconstruct_stack`."""


def _stitching(text: str, parts: list[Report]) -> Stitching:
    told = json.loads(text)
    told |= {name: np.array(told[name]) for name in ("offsets", "turns", "greys")}
    told |= {name: tuple(told[name]) for name in ("shape", "range") if told[name]}
    warn(told["warnings"])
    return Stitching(**told, parts=parts)


def stitch(
    parts: Sequence[Path],
    output: Path,
    *,
    overlap: int | None = None,
    force: bool = False,
    progress: Watcher = None,
    **keywords: Unpack[StitchKeywords],
) -> Stitching:
    """Joins volumes in files along z. It finds each overlap and sideways shift, matches the grey levels, and blends.

    Parameters
    ----------
    parts
        The names of the volumes in their order along z, from either end. Parts that do not overlap raise `InputError`.
    output, force, progress, threads, memory, bits, range, compress
        As for `reconstruct`. The default `bits` are those of the parts.
    overlap
        About how many of its last slices each part shares with the next. The default is to find that from the volumes alone.
    """
    check("stitch", keywords, StitchKeywords)
    if not _paths(parts) or not is_path(output):
        raise ArgumentError(
            "stitch takes the names of the volumes, and that of the whole. Save arrays with numpy.save"
        )
    given: dict[str, Any] = {**keywords, "overlap": overlap, "force": force}
    host = resolve("cpu", **take(given, Budgets))
    return _stitching(_kalpha.stitch(_paths(parts), host._native, encode(given), output, relay(progress)), [])


def reconstruct_stack(
    parts: Path | Sequence[Scan | Path | Array],
    output: Path,
    *,
    device: Devices = None,
    progress: Watcher = None,
    **keywords: Unpack[ReconKeywords],
) -> Stitching:
    """Reconstructs the parts of a tall sample, each with its own centre, and joins their volumes as `stitch` does.

    `parts` is the folder of a scanner's stacked scan, or the scans in their order along z. All else is as for `reconstruct`.
    """
    check("reconstruct_stack", keywords, ReconKeywords)
    scans = _kalpha.parts_of_stack(_paths(parts)[0]) if is_path(parts) else parts
    if not isinstance(scans, list | tuple) or len(scans) < 2:
        raise ArgumentError("give the folder of a scanner's stacked scan, or a list of two or more scans")
    started = [_start(scan, device, keywords) for scan in scans]
    _, devices, options = started[0]
    natives = [opened._native for opened, _, _ in started]
    of_parts, whole = _kalpha.reconstruct_stack(
        natives, [one._native for one in devices], options, output, relay(progress)
    )
    return _stitching(whole, [_report(told, devices) for told in of_parts])
