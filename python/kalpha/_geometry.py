"""Where the rays of a scan go."""

from __future__ import annotations

import json
from functools import cached_property
from typing import Any

import numpy as np

from . import _kalpha
from ._arrays import Array, on_host
from ._errors import ArgumentError
from ._keywords import encode, in_radians
from ._naming import public
from ._types import AngleUnit, Quantity


@public
class Geometry:
    """The views, the detector and the volume. Make a `ParallelBeam`, `FanBeam` or `ConeBeam`, or use `from_astra`; its own
    constructor is private.

    Voxel ``[i, j]`` of a slice of H x W is at x = j - (W - 1) / 2, y = (H - 1) / 2 - i. At the angle θ the columns run
    along (cos θ, sin θ). Values are attenuation per width of a voxel.
    """

    def __init__(self, keywords: dict[str, Any]) -> None:
        self.__setstate__(keywords)

    def __getstate__(self) -> dict[str, Any]:
        return self._keywords

    def __setstate__(self, keywords: dict[str, Any]) -> None:
        self._keywords = keywords
        self._native = _kalpha.Geometry(encode(keywords))
        self._shapes = [tuple(shape) for shape in self._native.shapes()]

    @property
    def volume_shape(self) -> tuple[int, ...]:
        """``(z, y, x)``."""
        return self._shapes[0]

    @property
    def projections_shape(self) -> tuple[int, ...]:
        """``(views, rows, columns)``."""
        return self._shapes[1]

    @property
    def parameters(self) -> dict[str, Any]:
        """The keywords that make this geometry again, with every default filled in. Lengths are numbers, and angles are in radians.

        To change one, call ``type(geometry)(**geometry.parameters | {"center": 45.5})``.
        """
        stated = json.loads(self._native.parameters())
        parameters = {
            name: tuple(value) if isinstance(value, list) else value
            for name, value in stated.items()
            if value is not None
        }
        return parameters | {"angles": np.array(stated["angles"])}

    @property
    def vectors(self) -> np.ndarray:
        """The views as the vectors that the constructor takes in place of angles: ``[view, 12]`` where rays cross slices, else ``[view, 6]``."""
        return np.array(self._native.vectors())

    def subset(self, views: slice | Array) -> Geometry:
        """The geometry of some views, with the same detector and volume. `views` is a slice, a list of numbers or a mask."""
        parameters = self.parameters
        angles = parameters["angles"]
        try:
            chosen = angles[
                np.arange(len(angles))[views.tolist() if hasattr(views, "tolist") else views].ravel()
            ]
        except (IndexError, TypeError, ValueError) as cause:
            raise ArgumentError(f"views must choose among the {len(angles)} views, but: {cause}") from None
        if len(chosen) == 0:
            raise ArgumentError("a subset needs at least one view")
        if "feed" in parameters:
            steps = np.diff(chosen)
            if (steps > 0).any() and (steps < 0).any():
                raise ArgumentError("the views of a helix must stay in their order. Sort their numbers")
            # The source of a helix is at z = 0 midway between its first and its last view.
            turns = (chosen[0] + chosen[-1] - angles[0] - angles[-1]) / (4 * np.pi)
            z, y, x = parameters["offset"]
            parameters["offset"] = (z - turns * parameters["feed"], y, x)
        kind = {"cone": ConeBeam, "fan": FanBeam, None: ParallelBeam}[self._keywords.get("beam")]
        subset: Geometry = kind(**parameters | {"angles": chosen})
        return subset

    @cached_property
    def _has_separate_slices(self) -> bool:
        """Whether each slice is seen in the detector row of its own number alone."""
        return "slices" not in self.parameters

    def _with_rows(self, rows: int) -> Geometry:
        """The same geometry of separate slices, with another number of them."""
        return Geometry(self._keywords | {"rows": rows})

    def __repr__(self) -> str:
        views, rows, columns = self.projections_shape
        volume = " x ".join(map(str, self.volume_shape))
        return (
            f"<kalpha.{type(self).__name__}: {views} views of {rows} x {columns}, and a volume of {volume}>"
        )


def _views(angles: Array, unit: str | None, widths: tuple[int, ...]) -> dict[str, Any]:
    values = on_host(angles, "angles")
    if values.ndim != 2:
        return {"angles": in_radians(values, unit)}
    if values.shape[1] not in widths or unit:
        counts = " or ".join(map(str, widths))
        raise ArgumentError(
            f"vectors have {counts} numbers a view, and no angle_unit. These have the shape {values.shape}"
        )
    return {"vectors" if values.shape[1] == 6 else "vectors_3d": values.copy()}


def _source(
    views: dict[str, Any], beam: str, source_axis: Any, source_detector: Any, axis_offset: Any
) -> dict[str, Any]:
    if "angles" not in views and (source_axis, source_detector) != (None, None):
        raise ArgumentError("vectors place the source themselves. Leave out source_axis and source_detector")
    return views | {
        "beam": beam,
        "source_axis": source_axis,
        "source_detector": source_detector,
        "axis_offset": axis_offset,
    }


def _slices(size: Any, voxel_size: Any, offset: Any) -> dict[str, Any]:
    sides = list(voxel_size)[::-1] if np.ndim(voxel_size) else [voxel_size] * 2
    middle = [0, 0] if offset is None else list(np.ravel(offset))[::-1]
    if not {len(sides), len(middle)} <= {2, 3}:
        raise ArgumentError("voxel_size is one length, or like offset (y, x) or (z, y, x)")
    return {
        "size": size if size is None or np.ndim(size) else [size] * 2,
        **dict(zip(("voxel_width", "voxel_height", "voxel_depth"), sides, strict=False)),
        "offset": middle[:2],
        "offset_z": middle[2] if middle[2:] else None,
    }


@public
class ParallelBeam(Geometry):
    """Parallel rays. Slice z is detector row z, and a voxel is seen at column ``center + x cos θ + y sin θ``.

    Parameters
    ----------
    angles
        Radians, in any order and at any spacing. Or ``[view, 6]``, the vectors of ASTRA's ``parallel_vec``, or
        ``[view, 12]``, those of its ``parallel3d_vec``.
    columns, rows
        The detector's pixels.
    center
        The detector column of the axis. The default is the middle, (columns - 1) / 2.
    size
        The side of a slice in voxels, or ``(y, x)``. The default covers the detector.
    pixel_size, voxel_size
        In metres, or in any one unit. A voxel's may be ``(y, x)``, and is by default a pixel's, which is 1.
    offset
        The ``(y, x)`` of the middle of a slice, in that unit. The default is the axis.
    lamino, feed, center_row, tilt, slices
        As for `ConeBeam`. With any of them rays may cross slices, and `voxel_size` and `offset` may have a z.
    angle_unit
        ``"deg"`` or ``"rad"``. It is needed for a span of over two turns.
    """

    def __init__(
        self,
        angles: Array,
        columns: int,
        rows: int = 1,
        *,
        center: float | None = None,
        size: int | tuple[int, int] | None = None,
        pixel_size: Quantity | None = None,
        voxel_size: Quantity | tuple[Quantity, ...] | None = None,
        offset: tuple[float, ...] | None = None,
        lamino: Quantity | None = None,
        feed: Quantity | None = None,
        center_row: float | None = None,
        tilt: Quantity | None = None,
        slices: int | None = None,
        angle_unit: AngleUnit | None = None,
    ) -> None:
        detector = {"columns": columns, "rows": rows, "center": center, "pixel_size": pixel_size}
        heights = {"lamino": lamino, "feed": feed, "center_row": center_row, "tilt": tilt, "slices": slices}
        super().__init__(
            _views(angles, angle_unit, (6, 12)) | heights | detector | _slices(size, voxel_size, offset)
        )


@public
class FanBeam(Geometry):
    """A fan in the plane of each row, from a source at (R sin θ, -R cos θ) onto a flat detector.

    `source_axis` is R, and `source_detector` is from the source too. With vectors, which are those of ASTRA's
    ``fanflat_vec``, leave both out. A voxel is by default a pixel over the magnification. `axis_offset` is the distance
    from the central ray to the axis, towards later columns. The rest is as for `ParallelBeam`.
    """

    def __init__(
        self,
        angles: Array,
        columns: int,
        rows: int = 1,
        *,
        source_axis: Quantity | None = None,
        source_detector: Quantity | None = None,
        axis_offset: Quantity | None = None,
        center: float | None = None,
        size: int | tuple[int, int] | None = None,
        pixel_size: Quantity | None = None,
        voxel_size: Quantity | tuple[Quantity, Quantity] | None = None,
        offset: tuple[float, float] | None = None,
        angle_unit: AngleUnit | None = None,
    ) -> None:
        views = _source(_views(angles, angle_unit, (6,)), "fan", source_axis, source_detector, axis_offset)
        detector = {"columns": columns, "rows": rows, "center": center, "pixel_size": pixel_size}
        super().__init__(views | detector | _slices(size, voxel_size, offset))


@public
class ConeBeam(Geometry):
    """A cone from a source at (R sin θ, -R cos θ, 0) onto a flat detector, whose rows grow with z.

    Slice k of D is at z = k - (D - 1) / 2 from the volume's middle. What is not named here is as for `FanBeam`.

    Parameters
    ----------
    angles
        Radians. Or ``[view, 12]``, the vectors of ASTRA's ``cone_vec``, for any path.
    center_row
        The detector row of the central ray. The default is the middle.
    lamino
        The angle by which that ray climbs towards +z, in radians.
    feed
        For a helix, how far the source and the detector climb along +z in each turn. They are at z = 0 midway.
    tilt, detector_pitch, detector_yaw
        The detector's turns, in radians. With positive ones, the axis's column grows with the row, later rows are
        farther from the source, and later columns are.
    slices
        The default covers the detector's rows at the axis, and the travel of a `feed`. For vectors it is the number of rows.
    voxel_size, offset
        These may be ``(z, y, x)``. Unasked, the volume's middle is level with the detector's, and for vectors at 0.
    """

    def __init__(
        self,
        angles: Array,
        columns: int,
        rows: int,
        *,
        source_axis: Quantity | None = None,
        source_detector: Quantity | None = None,
        axis_offset: Quantity | None = None,
        center: float | None = None,
        center_row: float | None = None,
        lamino: Quantity | None = None,
        feed: Quantity | None = None,
        tilt: Quantity | None = None,
        detector_pitch: Quantity | None = None,
        detector_yaw: Quantity | None = None,
        size: int | tuple[int, int] | None = None,
        slices: int | None = None,
        pixel_size: Quantity | None = None,
        voxel_size: Quantity | tuple[Quantity, ...] | None = None,
        offset: tuple[float, ...] | None = None,
        angle_unit: AngleUnit | None = None,
    ) -> None:
        views = _source(_views(angles, angle_unit, (12,)), "cone", source_axis, source_detector, axis_offset)
        detector = {"columns": columns, "rows": rows, "center": center, "pixel_size": pixel_size}
        turns = {
            "lamino": lamino,
            "tilt": tilt,
            "detector_pitch": detector_pitch,
            "detector_yaw": detector_yaw,
        }
        heights = {"feed": feed, "center_row": center_row, "slices": slices}
        super().__init__(views | detector | turns | heights | _slices(size, voxel_size, offset))
