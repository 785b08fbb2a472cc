"""Geometries from ASTRA's dictionaries. ASTRA itself is not needed."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ._errors import ArgumentError
from ._geometry import ConeBeam, FanBeam, Geometry, ParallelBeam

_COUNTS = {"X": "GridColCount", "Y": "GridRowCount", "Z": "GridSliceCount"}


def _axis(volume: Mapping[str, Any], name: str) -> tuple[int, float, float]:
    """The voxels along it, their side, and their middle."""
    count, window = volume[_COUNTS[name]], volume.get("option", {})
    low, high = window.get(f"WindowMin{name}", -count / 2), window.get(f"WindowMax{name}", count / 2)
    return count, (high - low) / count, (low + high) / 2


def _convert(views: Mapping[str, Any], volume: Mapping[str, Any]) -> Geometry:
    (width, side_x, x), (height, side_y, y), kind = _axis(volume, "X"), _axis(volume, "Y"), views["type"]
    slices: dict[str, Any] = {"size": (height, width), "voxel_size": (side_y, side_x), "offset": (y, x)}
    if kind in ("parallel", "fanflat", "parallel_vec", "fanflat_vec") and _COUNTS["Z"] in volume:
        raise ArgumentError(f"ASTRA's {kind!r} is of one slice, but the volume geometry has three axes")
    if kind in ("parallel_vec", "fanflat_vec"):
        return _of_vectors(
            np.asarray(views["Vectors"]), views["DetectorCount"], kind == "fanflat_vec", slices
        )
    if kind in ("cone", "cone_vec", "parallel3d", "parallel3d_vec"):
        return _in_3d(views, _axis(volume, "Z"), slices)
    if kind not in ("parallel", "fanflat"):
        raise ArgumentError(f"ASTRA's {kind!r} is not supported")
    angles = np.asarray(views["ProjectionAngles"])
    slices["angle_unit"] = "rad"
    if kind == "parallel":
        return ParallelBeam(angles, views["DetectorCount"], pixel_size=views["DetectorWidth"], **slices)
    source = views["DistanceOriginSource"]
    slices |= {"source_axis": source, "source_detector": source + views["DistanceOriginDetector"]}
    return FanBeam(angles, views["DetectorCount"], pixel_size=views["DetectorWidth"], **slices)


def _of_vectors(vectors: np.ndarray, columns: int, is_fan: bool, slices: dict[str, Any]) -> Geometry:
    """Those of an orbit whose detector is only shifted become angles, which the direct methods take."""
    source, middle, step = (vectors[:, first] + 1j * vectors[:, first + 1] for first in (0, 2, 4))
    with np.errstate(all="ignore"):
        # In pixels, with the columns along the real axis.
        source, middle, pixel = source / step, middle / step, np.abs(step)
        center = (columns - 1) / 2 - middle.real
    steady = [pixel, center, *([source.imag, middle.imag] if is_fan else [])]
    is_orbit = all(np.ptp(values) <= 1e-6 * np.abs(values).max() for values in steady)
    is_orbit &= np.allclose(source.real / np.abs(source), 0, atol=1e-6) and 0 <= center[0] <= columns - 1
    if not is_orbit or is_fan and not source[0].imag < 0 <= middle[0].imag:
        return (FanBeam if is_fan else ParallelBeam)(vectors, columns, **slices)
    slices |= {"center": center[0], "pixel_size": pixel[0], "angle_unit": "rad"}
    if is_fan:
        slices |= {
            "source_axis": -source[0].imag * pixel[0],
            "source_detector": (middle - source)[0].imag * pixel[0],
        }
    return (FanBeam if is_fan else ParallelBeam)(np.angle(step), columns, **slices)


def _orbit(views: Mapping[str, Any]) -> np.ndarray:
    angles = np.asarray(views["ProjectionAngles"], float)[:, None]
    across = np.hstack([np.cos(angles), np.sin(angles), 0 * angles])
    back, up = np.cross(across, [0, 0, 1]), 0 * across + [0, 0, 1]
    ends = [views.get("DistanceOriginSource", 1) * back, -views.get("DistanceOriginDetector", 0) * back]
    return np.hstack([*ends, views["DetectorSpacingX"] * across, views["DetectorSpacingY"] * up])


def _in_3d(views: Mapping[str, Any], heights: tuple[int, float, float], slices: dict[str, Any]) -> Geometry:
    """Here ASTRA's y grows with the index, so all is mirrored."""
    kind, columns, rows = views["type"], views["DetectorColCount"], views["DetectorRowCount"]
    (y, x), (depth, side, z) = slices["offset"], heights
    if kind == "parallel3d" and np.allclose(heights, (rows, views["DetectorSpacingY"], 0)):
        slices |= {"offset": (-y, x), "angle_unit": "rad", "pixel_size": views["DetectorSpacingX"]}
        return ParallelBeam(-np.asarray(views["ProjectionAngles"]), columns, rows, **slices)
    vectors = np.asarray(views["Vectors"]) if kind.endswith("_vec") else _orbit(views)
    slices |= {"offset": (z, -y, x), "voxel_size": (side, *slices["voxel_size"]), "slices": depth}
    return (ConeBeam if "cone" in kind else ParallelBeam)(vectors * ([1, -1, 1] * 4), columns, rows, **slices)


def from_astra(proj_geom: Mapping[str, Any], vol_geom: Mapping[str, Any]) -> Geometry:
    """Converts what ASTRA's ``create_proj_geom`` and ``create_vol_geom`` give.

    Volumes are laid out as ASTRA's, but their values are ASTRA's times the width of a voxel. Projections are
    ``[view, row, column]``, where ASTRA's are ``[row, view, column]``.
    """
    try:
        return _convert(proj_geom, vol_geom)
    except (KeyError, IndexError, TypeError, ZeroDivisionError) as cause:
        raise ArgumentError(
            f"give ASTRA's projection geometry, and then its volume geometry: {cause!r}"
        ) from None
