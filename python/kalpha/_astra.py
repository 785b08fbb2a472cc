"""Geometries from ASTRA's dictionaries. ASTRA itself is not needed."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ._errors import ArgumentError
from ._geometry import FanBeam, Geometry, ParallelBeam

_COUNTS = {"X": "GridColCount", "Y": "GridRowCount", "Z": "GridSliceCount"}


def _axis(volume: Mapping[str, Any], name: str) -> tuple[int, float, float]:
    """The voxels along it, their side, and their middle."""
    count, window = volume[_COUNTS[name]], volume.get("option", {})
    low, high = window.get(f"WindowMin{name}", -count / 2), window.get(f"WindowMax{name}", count / 2)
    return count, (high - low) / count, (low + high) / 2


def _convert(views: Mapping[str, Any], volume: Mapping[str, Any]) -> Geometry:
    (width, side_x, x), (height, side_y, y), kind = _axis(volume, "X"), _axis(volume, "Y"), views["type"]
    slices: dict[str, Any] = {"size": (height, width), "voxel_size": (side_x, side_y), "offset": (x, y)}
    if kind in ("parallel_vec", "fanflat_vec"):
        return (FanBeam if kind == "fanflat_vec" else ParallelBeam)(
            views["Vectors"], views["DetectorCount"], **slices
        )
    if kind not in ("parallel", "fanflat", "parallel3d"):
        raise ArgumentError(f"ASTRA's {kind!r} is not supported")
    angles = np.asarray(views["ProjectionAngles"])
    slices["angle_unit"] = "rad"
    if kind == "parallel":
        return ParallelBeam(angles, views["DetectorCount"], pixel_size=views["DetectorWidth"], **slices)
    if kind == "fanflat":
        source = views["DistanceOriginSource"]
        slices |= {"source_axis": source, "source_detector": source + views["DistanceOriginDetector"]}
        return FanBeam(angles, views["DetectorCount"], pixel_size=views["DetectorWidth"], **slices)
    rows = views["DetectorRowCount"]
    if not np.allclose(_axis(volume, "Z"), (rows, views["DetectorSpacingY"], 0)):
        raise ArgumentError("in parallel3d, each slice of the volume must lie at one row of the detector")
    # In three dimensions ASTRA's y grows with the index, which mirrors the turn.
    slices["offset"] = (x, -y)
    return ParallelBeam(
        -angles, views["DetectorColCount"], rows, pixel_size=views["DetectorSpacingX"], **slices
    )


def from_astra(proj_geom: Mapping[str, Any], vol_geom: Mapping[str, Any]) -> Geometry:
    """Converts what ASTRA's ``create_proj_geom`` and ``create_vol_geom`` give.

    Volumes are laid out as ASTRA's, but their values are ASTRA's times the width of a voxel. Projections are
    ``[view, row, column]``, where ASTRA's are ``[row, view, column]``.
    """
    try:
        return _convert(proj_geom, vol_geom)
    except (KeyError, TypeError, ZeroDivisionError) as cause:
        raise ArgumentError(
            f"give ASTRA's projection geometry, and then its volume geometry: {cause!r}"
        ) from None
