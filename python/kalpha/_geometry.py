"""Where the rays of a scan go."""

from typing import Any

import numpy as np

from . import _kalpha
from ._arrays import Array, on_host
from ._errors import ArgumentError
from ._keywords import AngleUnit, Quantity, encode, in_radians


class Geometry:
    """The views, the detector and the volume. Make a `ParallelBeam` or a `FanBeam`, or use `from_astra`.

    Voxel ``[i, j]`` of a slice of H x W is at x = j - (W - 1) / 2, y = (H - 1) / 2 - i. At the angle θ the columns run
    along (cos θ, sin θ). Values are attenuation per width of a voxel.
    """

    def __init__(self, keywords: dict[str, Any]) -> None:
        self.__setstate__(keywords)

    def __getstate__(self) -> dict[str, Any]:
        return self._keywords

    def __setstate__(self, keywords: dict[str, Any]) -> None:
        self._keywords, self._native = keywords, _kalpha.Geometry(encode(keywords))
        self._shapes = [tuple(shape) for shape in self._native.shapes()]

    @property
    def volume_shape(self) -> tuple[int, ...]:
        """``(z, y, x)``."""
        return self._shapes[0]

    @property
    def projections_shape(self) -> tuple[int, ...]:
        """``(views, rows, columns)``."""
        return self._shapes[1]

    def __repr__(self) -> str:
        views, rows, columns = self.projections_shape
        volume = " x ".join(map(str, self.volume_shape))
        return (
            f"<kalpha.{type(self).__name__}: {views} views of {rows} x {columns}, and a volume of {volume}>"
        )


def _views(angles: Array, unit: str | None, width: int) -> dict[str, Any]:
    values = on_host(angles, "angles")
    if values.ndim != 2:
        return {"angles": in_radians(values, unit).copy()}
    if values.shape[1] != width or unit:
        raise ArgumentError(
            f"vectors have {width} numbers a view, and no angle_unit. These have the shape {values.shape}"
        )
    return {"vectors": values.copy()}


def _slices(size: Any, voxel_size: Any, offset: Any) -> dict[str, Any]:
    sides = list(voxel_size) if np.ndim(voxel_size) else [voxel_size] * 2
    if len(sides) != 2:
        raise ArgumentError("voxel_size is one length, or those along x and y")
    size = size if size is None or np.ndim(size) else [size] * 2
    return {"size": size, "voxel_width": sides[0], "voxel_height": sides[1], "offset": offset}


class ParallelBeam(Geometry):
    """Parallel rays. Slice z is detector row z, and a voxel is seen at column ``center + x cos θ + y sin θ``.

    Parameters
    ----------
    angles
        Radians, in any order and at any spacing. Or ``[view, 6]``, the vectors of ASTRA's ``parallel_vec``.
    columns, rows
        The detector's pixels.
    center
        The detector column of the axis. The default is the middle, (columns - 1) / 2.
    size
        The side of a slice in voxels, or ``(y, x)``. The default covers the detector.
    pixel_size, voxel_size
        In metres, or in any one unit. A voxel's may be ``(x, y)``, and is by default a pixel's, which is 1.
    offset
        The ``(x, y)`` of the middle of a slice, in that unit. The default is the axis.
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
        voxel_size: Quantity | tuple[Quantity, Quantity] | None = None,
        offset: tuple[float, float] | None = None,
        angle_unit: AngleUnit | None = None,
    ) -> None:
        detector = {"columns": columns, "rows": rows, "center": center, "pixel_size": pixel_size}
        super().__init__(_views(angles, angle_unit, 6) | detector | _slices(size, voxel_size, offset))


class FanBeam(Geometry):
    """A fan in the plane of each row, from a source at (R sin θ, -R cos θ) onto a flat detector.

    `source_axis` is R, and `source_detector` is from the source too. With vectors, which are those of ASTRA's
    ``fanflat_vec``, leave both out. A voxel is by default a pixel over the magnification. The rest is as for
    `ParallelBeam`.
    """

    def __init__(
        self,
        angles: Array,
        columns: int,
        rows: int = 1,
        *,
        source_axis: Quantity | None = None,
        source_detector: Quantity | None = None,
        center: float | None = None,
        size: int | tuple[int, int] | None = None,
        pixel_size: Quantity | None = None,
        voxel_size: Quantity | tuple[Quantity, Quantity] | None = None,
        offset: tuple[float, float] | None = None,
        angle_unit: AngleUnit | None = None,
    ) -> None:
        views = _views(angles, angle_unit, 6)
        if "vectors" in views and (source_axis, source_detector) != (None, None):
            raise ArgumentError(
                "vectors place the source themselves. Leave out source_axis and source_detector"
            )
        source = {"fan": True, "source_axis": source_axis, "source_detector": source_detector}
        detector = {"columns": columns, "rows": rows, "center": center, "pixel_size": pixel_size}
        super().__init__(views | source | detector | _slices(size, voxel_size, offset))
