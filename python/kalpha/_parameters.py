"""The keywords of each group of options.

This file is made from the library's table of options. To renew it, run
`KALPHA_WRITE_KEYWORDS=1 cargo test -p kalpha --lib parameters`.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, TypedDict

from ._arrays import Array
from ._types import AngleUnit, Path, Quantity


class CenterGroup(TypedDict, total=False):
    center: float | Literal["auto"] | None


class TiltGroup(TypedDict, total=False):
    tilt: Quantity | None


class RowsGroup(TypedDict, total=False):
    rows: slice | None


class SizeGroup(TypedDict, total=False):
    size: int | None
    box: tuple[slice, slice] | str | None


class SourcesGroup(TypedDict, total=False):
    entry: str | None
    flats: Array
    darks: Array
    keys: Path | None
    data: str | None
    sinograms: bool
    orient: str | Sequence[str] | None
    without_remedy: str | Sequence[str] | None
    allow_gaps: bool
    views: slice | None
    columns: slice | None
    skip_views: Sequence[int] | None
    shifts: Array
    air: int | slice | None
    monitor: Array
    dead_pixels: Array


class AnglesGroup(TypedDict, total=False):
    angles: Array
    angle_unit: AngleUnit | None
    reverse: bool
    vectors: Array


class BeamGroup(TypedDict, total=False):
    beam: str | None
    source_axis: Quantity | None
    source_detector: Quantity | None
    axis_offset: Quantity | None
    vectors_unit: str | None
    pixel_size: Quantity | None
    voxel_size: Quantity | None
    center_row: float | None
    lamino: Quantity | None
    feed: Quantity | None
    detector_pitch: Quantity | None
    detector_yaw: Quantity | None


class ChecksGroup(TypedDict, total=False):
    ignore: str | Sequence[str] | None
    strict: bool


class CorrectionsGroup(TypedDict, total=False):
    zingers: bool
    zinger_threshold: float | None
    pre: str | None
    bin: int | None
    rings: str | None
    ring_width: int | None
    scratch: Path | None


class LateCorrectionsGroup(TypedDict, total=False):
    delta_beta: float | None
    energy: Quantity | None
    distance: Quantity | None
    unsharp: tuple[float, float] | None
    hardening: Sequence[float] | Literal["auto"] | None


class OneLinersGroup(TypedDict, total=False):
    define: Mapping[str, float] | None
    border: str | None


class MethodGroup(TypedDict, total=False):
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
    ray_weights: Array
    subsets: int | None
    tv_weight: float | None


class SeriesGroup(TypedDict, total=False):
    window: Quantity | None
    stride: Quantity | None


class OutputGroup(TypedDict, total=False):
    slices: int | None
    units: str | None
    post: str | None


class StorageGroup(TypedDict, total=False):
    bits: int | None
    range: tuple[float, float] | None
    compress: bool


class ReportGroup(TypedDict, total=False):
    report: Path | None


# The keywords whose value may be a file's name.
FILE_KEYWORDS = (
    "flats",
    "darks",
    "keys",
    "shifts",
    "monitor",
    "dead_pixels",
    "angles",
    "vectors",
    "scratch",
    "mask",
    "ray_mask",
    "ray_weights",
    "report",
)
