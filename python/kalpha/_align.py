"""The shifts of views that have moved."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from ._arrays import Array
from ._devices import DeviceLike
from ._errors import Finding, findings_of, warn
from ._keywords import AlignKeywords, check, encode
from ._naming import public
from ._progress import Watcher, relay
from ._scans import Scan, prepare
from ._types import Path

if TYPE_CHECKING:
    from typing_extensions import Unpack


@public
@dataclass(frozen=True, kw_only=True, eq=False)
class Alignment:
    """How the views of a scan have moved. Each pair is of rows and columns, in raw pixels."""

    shifts: np.ndarray = field(repr=False)
    """``[view, 2]``, as the keyword `shifts` takes it. A view that is left out has zeros."""
    moved: bool
    """Whether the search has found any shifts. A sound scan has none."""
    rms: tuple[float, float]
    """The root mean square of the shifts."""
    uncertainty: tuple[float | None, float | None]
    """The standard deviation that noise gives one view's shift. It is None where the views cannot show a shift."""
    misfit_before: float
    """The share of the binned views that no volume explains, without the shifts that were found."""
    misfit_after: float
    """The same with them."""
    center: float
    """The detector column of the axis, once the views have been moved back."""
    tilt: float
    """In radians. It is measured only with ``tilt="auto"``."""
    tilt_uncertainty: float | None = field(repr=False)
    """None unless the tilt was measured."""
    warnings: list[str] = field(repr=False)
    """Reasons for doubt."""
    findings: list[Finding] = field(repr=False)
    """What the checks of the scan against itself have found."""


def alignment_of(found: dict[str, Any]) -> Alignment:
    """Makes an `Alignment` from the JSON of the native half."""
    pairs = {name: tuple(found[name]) for name in ("rms", "uncertainty")}
    fields: dict[str, Any] = {
        **found,
        **pairs,
        "shifts": np.array(found["shifts"], float),
        "findings": findings_of(found["findings"]),
    }
    return Alignment(**fields)


def align(
    scan: Scan | Path | Array,
    *,
    device: DeviceLike = None,
    progress: Watcher = None,
    **keywords: Unpack[AlignKeywords],
) -> Alignment:
    """Finds how the views have moved, by matching each with the projection of their reconstruction.

    The keywords are those of `find_center`, and the corrections of `correct` up to the rings. With `center`, the shifts
    bring the axis to that column. With `shifts`, the search starts from those. With `bin`, it is faster and less exact.
    """
    check("align", keywords, AlignKeywords)
    given: dict[str, Any] = dict(keywords)
    opened, devices = prepare(scan, device, given)
    found = alignment_of(json.loads(opened._native.align(devices[0]._native, encode(given), relay(progress))))
    warn(found.warnings)
    return found
