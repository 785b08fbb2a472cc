"""From a scan to slices."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, Literal, overload

from ._align import Alignment, alignment_of
from ._arrays import Array, Described, describe
from ._center import Center, center_of
from ._devices import Device, DeviceLike, holder
from ._errors import ArgumentError, Finding, findings_of, warn
from ._keywords import CorrectionKeywords, ReconKeywords, check, encode, is_path, with_plain_method
from ._naming import public
from ._parameters import BeamGroup
from ._progress import Watcher, relay
from ._scans import Scan, prepare
from ._types import Path

if TYPE_CHECKING:
    from typing_extensions import Unpack

Devices = DeviceLike | Sequence[Device | str]

# The shape of the beam is always taken, and its lengths and angles only by the corrections that use them.
_OF_THE_BEAM = [name for name in BeamGroup.__annotations__ if name != "beam"]


@public
@dataclass(frozen=True, kw_only=True)
class Report:
    """What a reconstruction chose, found and took."""

    shape: tuple[int, ...]
    """The shape of the volume, ``(z, y, x)``, or of a time series, ``(t, z, y, x)``."""
    center: float | None
    """The column of the axis that was used, given or found. A path of vectors has none."""
    method: str
    """The method, by the name that `reconstruct` takes."""
    devices: list[str]
    """The id of each device that was used."""
    seconds: float
    """The time from planning to the end."""
    warnings: list[str]
    """All that makes the slices less than right."""
    findings: list[Finding] = field(repr=False)
    """What the checks of the scan against itself have found. Their messages are among the warnings."""
    rows: range = field(repr=False)
    """The detector rows."""
    windows: list[range] = field(repr=False)
    """The views of each volume of a time series. It is empty for a single volume."""
    found_center: Center | None = field(repr=False)
    """The evidence for the centre, unless that was given."""
    tilt: float = field(repr=False)
    """The tilt of the axis, in radians."""
    alignment: Alignment | None = field(repr=False)
    """How the views have moved, with ``shifts="auto"``."""
    hardening: dict[str, Any] | None = field(repr=False)
    """With ``hardening="auto"``: its ``coefficients``, ``unevenness_before``, ``unevenness_after`` and ``other_materials``."""
    steps: list[str] = field(repr=False)
    """What was done to the views, in order."""
    residuals: list[float] = field(repr=False)
    """A solver's ``|Ax - p| / |p|`` after each iteration."""
    tv_weight: float | None = field(repr=False)
    """The weight that TV used."""
    photon_weights: bool = field(repr=False)
    """Whether TV weighed the rays by their photons."""
    unconverged: bool = field(repr=False)
    """Whether TV was to stop when it had converged, and ran out of iterations before that."""
    voxel_size: tuple[float, float, float] | None = field(repr=False)
    """The sides of a voxel along z, y and x, in metres."""
    range: tuple[float, float] | None = field(repr=False)
    """The values of the least and the greatest integer of a file."""
    repaired_pixels: int = field(repr=False)
    """The pixels that had no logarithm, and were repaired."""
    zingers: int = field(repr=False)
    """Pixels that were replaced as zingers or as stuck."""
    kept_slices: int = field(repr=False)
    """The slices that an earlier run had stored."""
    finished: bool = field(repr=False)
    """Whether the output is whole. A shard leaves it unfinished."""
    stage_seconds: dict[str, float] = field(repr=False)
    """How long each stage was busy. Their names may change."""


def _found_center(told: dict[str, Any]) -> Center | None:
    if told["center_uncertainty"] is None:
        return None
    evidence = {name: told[f"center_{name}"] for name in ("uncertainty", "rows", "estimates", "warnings")}
    return center_of(
        evidence | {name: told[name] for name in ("center", "tilt", "tilt_uncertainty", "findings")}
    )


def _report(text: str, devices: Sequence[Device]) -> Report:
    """Makes a `Report` from the JSON of the native half, and raises its warnings."""
    told = {"residuals": [], "tv_weight": None, "photon_weights": False, "unconverged": False} | json.loads(
        text
    )
    told |= {name: tuple(told[name]) for name in ("shape", "range", "voxel_size") if told[name]}
    told["rows"] = range(*told["rows"])
    told["windows"] = [range(*window) for window in told.get("windows", [])]
    told["found_center"] = _found_center(told)
    told["alignment"] = told["alignment"] and alignment_of(told["alignment"])
    told["findings"] = findings_of(told["findings"])
    told["devices"] = [device.id for device in devices]
    warn(told["warnings"])
    return Report(**{one.name: told[one.name] for one in fields(Report)})


def _start(scan: Any, device: Devices, keywords: Any) -> tuple[Scan, list[Device], str]:
    given = with_plain_method(keywords)
    opened, devices = prepare(scan, device, given)
    return opened, devices, encode(given)


def _to_array(
    scan: Any, device: Devices, keywords: Any, progress: Watcher, only_corrects: bool
) -> tuple[Array, Report]:
    opened, devices, options = _start(scan, device, keywords)
    home = opened._home
    made = []
    if only_corrects and home.card is not None and devices[0].id != f"cuda:{home.card}":
        raise ArgumentError(f"the array is on cuda:{home.card}, but the work on {devices[0].id}. Move either")

    def allocate(shape: list[int]) -> Described:
        made.append(home.empty(tuple(shape)))
        return describe(made[0], "float32")

    natives = [one._native for one in devices]
    result_device = holder(home.card, devices)._native
    told = opened._native.to_array(natives, options, allocate, result_device, only_corrects, relay(progress))
    report = _report(told, devices)
    result = made.pop()
    if report.windows:
        result = result.reshape(report.shape)
        result = result[:, 0] if opened._is_one_sinogram else result
    elif opened._is_one_sinogram and result.shape[only_corrects] == 1:
        result = result[:, 0] if only_corrects else result[0]
    return result, report


def _to_files(
    scan: Any, device: Devices, keywords: Any, progress: Watcher, output: Path, *, only_corrects: bool
) -> Report:
    opened, devices, options = _start(scan, device, keywords)
    natives = [one._native for one in devices]
    return _report(opened._native.to_files(natives, options, output, only_corrects, relay(progress)), devices)


@overload
def reconstruct(
    scan: Scan | Path | Array,
    *,
    output: Path,
    device: Devices = None,
    progress: Watcher = None,
    **keywords: Unpack[ReconKeywords],
) -> Report: ...
@overload
def reconstruct(
    scan: Scan | Path | Array,
    *,
    full_output: Literal[True],
    device: Devices = None,
    progress: Watcher = None,
    **keywords: Unpack[ReconKeywords],
) -> tuple[Array, Report]: ...
@overload
def reconstruct(
    scan: Scan | Path | Array,
    *,
    full_output: Literal[False] = False,
    device: Devices = None,
    progress: Watcher = None,
    **keywords: Unpack[ReconKeywords],
) -> Array: ...
def reconstruct(
    scan: Scan | Path | Array,
    *,
    output: Path | None = None,
    full_output: bool = False,
    device: Devices = None,
    progress: Watcher = None,
    **keywords: Unpack[ReconKeywords],
) -> Any:
    """Reconstructs a scan. The keywords are the flags of ``kalpha recon``, with the same defaults.

    Parameters
    ----------
    scan
        A `Scan`, or what `open_scan` takes, whose keywords (`angles`, `flats`, `views` ...) are taken here too.
    output
        Write to this file or folder in place of an array, within the memory budget. A stopped run on a scan in
        files resumes. `force`, `bits`, `range`, ``shard=(i, n)`` and `finish` go with it.
    full_output
        Give a `Report` beside the array.
    device
        A name, a `Device`, a list of them, or ``"all"``. The default is the GPU that holds the array, or else
        ``KALPHA_DEVICE`` or ``"auto"``. `threads`, `memory` and `device_memory` are as for `Device`.
    progress
        Is called with a `Progress`.
    center
        The detector column of the axis, counted from 0 in raw pixels. The default is to find it.
    tilt
        The tilt of the axis in radians, or ``"auto"``.
    rows, size, bin
        A slice of the detector's rows, the side of a slice in voxels, and the side of a bin in pixels.
    box
        The part of each slice to make, as two slices of its rows and columns, such as ``np.s_[100:300, 512:513]``.
    beam, source_axis, source_detector, axis_offset, pixel_size, voxel_size
        ``"parallel"``, ``"fan"`` or ``"cone"``, and lengths in metres.
    vectors_unit
        The unit of `vectors`, such as ``"mm"``, if they are not in voxels.
    lamino, feed, center_row, detector_pitch, detector_yaw, slices
        See `ConeBeam`. In a cone, a helix, laminography and with `vectors`, `rows` counts these slices.
    ignore, strict
        The scan is checked against itself, and some findings raise `InputError`. `ignore` names the checks to go on in
        spite of, or is ``"all"``. With `strict`, every other finding raises.
    zingers, zinger_threshold, pre, rings, ring_width, delta_beta, unsharp, energy, distance, hardening, scratch
        The corrections: see `correct`.
    method, filter, pad, projector, iterations, tolerance, start, bounds, mask, ray_mask, ray_weights, subsets, tv_weight
        The method: see `ReconPlan`.
    window, stride
        Cut a continuous rotation into a time series: the radians of each volume's views, and those from one's start to the next's.
        ``{time}`` in `output` gives each volume a file of its own.
    post, define, border
        A line to run on each slice: see `calc`.
    units
        ``"per-voxel"``, ``"per-mm"`` or ``"per-cm"``.
    report
        The name of a web page to write.

    Returns
    -------
    Attenuation as float32, ``[z, y, x]``, or ``[y, x]`` for one sinogram. A time series has ``t`` before those.
    With `output`, only the `Report`.
    """
    check("reconstruct", keywords, ReconKeywords)
    if output is None:
        for_files = ["shard", "finish", "range", *([] if keywords.get("report") else ["force"])]
        if wrong := [name for name in for_files if keywords.get(name)]:
            raise ArgumentError(f"`{wrong[0]}` is for files. Give `output`")
        volume, report = _to_array(scan, device, keywords, progress, only_corrects=False)
        return (volume, report) if full_output else volume
    if full_output or not is_path(output):
        raise ArgumentError(
            "output is the name of a file or folder, and gives the report with no full_output"
        )
    return _to_files(scan, device, keywords, progress, output, only_corrects=False)


@overload
def correct(
    scan: Scan | Path | Array,
    *,
    output: Path,
    force: bool = False,
    device: DeviceLike = None,
    progress: Watcher = None,
    **keywords: Unpack[CorrectionKeywords],
) -> Report: ...
@overload
def correct(
    scan: Scan | Path | Array,
    *,
    device: DeviceLike = None,
    progress: Watcher = None,
    **keywords: Unpack[CorrectionKeywords],
) -> Array: ...
def correct(
    scan: Scan | Path | Array,
    *,
    output: Path | None = None,
    force: bool = False,
    device: DeviceLike = None,
    progress: Watcher = None,
    **keywords: Unpack[CorrectionKeywords],
) -> Any:
    """Gives the line integrals that `reconstruct` would start from, as float32, ``[view, row, column]``.

    With `output`, it writes them to that file or folder within the memory budget, and gives a `Report`. `force` goes with that.

    With no keywords that is the flat field and the logarithm. Those of `open_scan`, `rows` and the budgets are taken,
    and these, which apply in this order:

    Parameters
    ----------
    zingers, zinger_threshold
        Replace pixels whose transmission stands out by 0.02, or by the threshold, beyond the noise.
    pre, define, border
        A line to run on the transmission: see `calc`.
    bin
        Average this many pixels each way.
    rings, ring_width
        ``"vo"``, ``"wavelet"`` or ``"mean"``, for stripes of up to 30 raw pixels, or that width. The filter needs the
        centre to spare a tube or a wire about the axis. It finds that unless `center` gives it, and warns if it cannot.
    delta_beta, energy, distance, pixel_size
        Paganin's phase retrieval, with keV and metres. The last three default to what the scan states.
    unsharp
        ``(strength, sigma)``: an unsharp mask after the phase retrieval, with the Gaussian's deviation in raw pixels.
    tilt
        Turn the views so that an axis with this tilt, in radians, is upright. The `shifts` of `open_scan` are undone here too.
    center
        The axis's column, for `rings`, `tilt`, and `delta_beta` in a wide scan. It is found if it is needed and not given.
    hardening
        ``(a1, a2, ...)``: a line integral p becomes a1 p + a2 p² + ... `reconstruct` also takes ``"auto"``,
        which finds the coefficients that make the main material even.
    scratch
        A folder for frames that are needed whole and do not fit in memory.
    """
    check("correct", keywords, CorrectionKeywords)
    removes_rings = str(keywords.get("rings")).lower() != "none"
    users = ("tilt", "delta_beta", "shifts")
    uses_axis = removes_rings or isinstance(scan, Scan) and scan._keywords.get("shifts") is not None
    uses_axis = uses_axis or any(keywords.get(name) is not None for name in users)
    # Files store the beam with the views.
    of_the_axis = ("center", *_OF_THE_BEAM) if output is None else ("center",)
    idle = [name for name in of_the_axis if keywords.get(name) is not None]
    if idle and not uses_axis:
        raise ArgumentError(
            f"of the corrections, only `rings`, `tilt`, `shifts` and `delta_beta` use `{idle[0]}`. Leave it out"
        )
    if output is not None:
        return _to_files(scan, device, {**keywords, "force": force}, progress, output, only_corrects=True)
    if force:
        raise ArgumentError("`force` is for files. Give `output`")
    return _to_array(scan, device, keywords, progress, only_corrects=True)[0]
