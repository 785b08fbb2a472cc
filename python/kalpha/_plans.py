"""Projectors and methods that are planned once for a geometry, and run often."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

from . import _kalpha
from ._arrays import Array, Described, Home, describe, describe_real
from ._devices import DeviceLike, resolve
from ._errors import ArgumentError, warn
from ._geometry import Geometry
from ._keywords import (
    ARRAYS_OF_METHODS,
    MethodKeywords,
    check,
    encode,
    is_path,
    with_copies,
    with_plain_method,
)
from ._naming import public
from ._operators import PairedPlan, Plan
from ._progress import Watcher, relay
from ._types import Path

if TYPE_CHECKING:
    from typing_extensions import Unpack

_AXES = {"the volume": "[z, y, x]", "the projections": "[view, row, column]"}


def _shaped(values: Array, name: str, shape: tuple[int, ...]) -> tuple[Described, bool]:
    """Also gives whether the axis of a single row or slice was left out."""
    array, own, dtype, card = describe_real(values, name, "float32")
    row = int(name == "the projections")
    if own != shape and (shape[row] != 1 or own != shape[:row] + shape[row + 1 :]):
        raise ArgumentError(f"{name} must be {_AXES[name]} of the shape {shape}, and not {own}")
    return (array, shape, dtype, card), own != shape


@public
class Projector(PairedPlan):
    """The line integrals A, and their exact transpose.

    `projector` is ``"direct"``, which is Joseph's method, or the many times faster ``"fourier"``, for parallel beam.
    Results are float32. With a single row, its axis may be left out. ``A(x)`` and ``A.T(y)`` also take batches and carry gradients.
    """

    _makes_volume = False

    def __init__(self, geometry: Geometry, *, projector: str = "direct", device: DeviceLike = None) -> None:
        super().__init__(geometry, device)
        self._kind = projector
        self._pairs_slices = str(projector).lower() == "fourier"
        self._native = _kalpha.Projector(self.device._native, geometry._native, str(projector))

    def _map(self, values: Array, makes_volume: bool) -> Array:
        return self.adjoint(values) if makes_volume else self.forward(values)

    def _for_geometry(self, geometry: Geometry) -> Projector:
        return Projector(geometry, projector=self._kind, device=self.device)

    def forward(self, volume: Array) -> Array:
        """From attenuation per voxel, ``[z, y, x]``, to line integrals, ``[view, row, column]``."""
        source, is_flat = _shaped(volume, "the volume", self.geometry.volume_shape)
        result = Home.of(volume).empty(self.geometry.projections_shape)
        self._native.run(True, source, describe(result, "float32"))
        return result[:, 0] if is_flat and result.shape[1] == 1 else result

    def adjoint(self, projections: Array) -> Array:
        """Backprojects ``[view, row, column]`` to ``[z, y, x]``, with no filter."""
        source, is_flat = _shaped(projections, "the projections", self.geometry.projections_shape)
        result = Home.of(projections).empty(self.geometry.volume_shape)
        self._native.run(False, source, describe(result, "float32"))
        return result[0] if is_flat and len(result) == 1 else result

    def as_linear_operator(self) -> Any:
        """Gives a ``scipy.sparse.linalg.LinearOperator`` on flattened arrays."""
        from scipy.sparse.linalg import LinearOperator

        volume, projections = self.geometry.volume_shape, self.geometry.projections_shape
        return LinearOperator(
            (math.prod(projections), math.prod(volume)),
            matvec=lambda x: self.forward(np.asarray(x).reshape(volume)).ravel(),
            rmatvec=lambda y: self.adjoint(np.asarray(y).reshape(projections)).ravel(),
            dtype=np.float32,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Projector, self.geometry, projector=self._kind, device=self.device), ()


@public
@dataclass(frozen=True, kw_only=True)
class Solution:
    """How a `ReconPlan` has fared."""

    residuals: list[float]
    """A solver's ``|Ax - p| / |p|`` after each iteration."""
    warnings: list[str]
    """All that makes the volume less than right."""


@public
class ReconPlan(PairedPlan):
    """A method for line integrals that are corrected already, in any geometry. They must all fit the device.

    Parameters
    ----------
    method
        ``"fourier"`` (the default in parallel beam) or ``"fbp"``; or a solver: ``"sirt"``, ``"sart"``, ``"cgls"``,
        ``"mlem"`` or ``"tv"``.
    filter
        ``"ramp"``, ``"shepp-logan"``, ``"cosine"``, ``"hamming"``, ``"hann"`` or ``"parzen"``.
    pad
        What the filter finds beyond the ends of a row: ``"edge"`` or ``"zero"``.
    projector
        A solver's: ``"direct"`` or ``"fourier"``.
    iterations, tolerance
        The most iterations, and the residual ``|Ax - p| / |p|`` that is enough.
    start
        ``"zero"`` or ``"fbp"``.
    bounds
        ``(low, high)`` for the voxels, of which either may be None.
    mask, ray_mask
        Arrays or files, ``[z, y, x]`` and ``[view, row, column]``, that are 0 for what is left out. Without the axis
        ``z`` or ``row``, they hold for every slice. `mask` may be ``"disc"``. A direct method takes only a `mask` that
        holds for every slice.
    ray_weights
        How much each ray counts for a solver, with the axes of `ray_mask`. By default, ``"tv"`` weighs rays by
        their photons if their noise grows with the attenuation. ``"equal"`` turns that off.
    subsets, tv_weight
        For ``"sart"`` and for ``"tv"``.

    A plan of ``"fourier"`` or ``"fbp"`` is a linear operator: ``plan(views)`` and ``plan.T(volume)`` take batches and carry gradients.
    """

    _makes_volume = True
    _pairs_slices = True

    def __init__(
        self, geometry: Geometry, *, device: DeviceLike = None, **keywords: Unpack[MethodKeywords]
    ) -> None:
        check("ReconPlan", keywords, MethodKeywords)
        super().__init__(geometry, device)
        self._keywords = with_copies(keywords, ARRAYS_OF_METHODS)
        self._native = _kalpha.ReconPlan(
            self.device._native, geometry._native, encode(with_plain_method(self._keywords))
        )
        self._is_linear = self._native.is_linear()

    def _check_linear(self) -> None:
        if not self._is_linear:
            raise ArgumentError("a solver is no linear operator. Call its `run`, or use method='fbp'")

    def _map(self, values: Array, makes_volume: bool) -> Array:
        sides = [
            ("the projections", self.geometry.projections_shape),
            ("the volume", self.geometry.volume_shape),
        ]
        source, (_, shape) = sides if makes_volume else sides[::-1]
        result = Home.of(values).empty(shape)
        self._native.map(makes_volume, _shaped(values, *source)[0], describe(result, "float32"))
        return result

    def _for_geometry(self, geometry: Geometry) -> ReconPlan:
        return ReconPlan(geometry, device=self.device, **self._keywords)

    @overload
    def run(
        self,
        projections: Array,
        *,
        initial: Array = None,
        full_output: Literal[True],
        progress: Watcher = None,
    ) -> tuple[Array, Solution]: ...
    @overload
    def run(
        self,
        projections: Array,
        *,
        initial: Array = None,
        full_output: Literal[False] = False,
        progress: Watcher = None,
    ) -> Array: ...
    def run(
        self,
        projections: Array,
        *,
        initial: Array = None,
        full_output: bool = False,
        progress: Watcher = None,
    ) -> Any:
        """From ``[view, row, column]`` to attenuation per voxel as float32, ``[z, y, x]``.

        A solver goes on from the volume `initial`, which is left unchanged. `full_output` gives a `Solution` too.
        """
        source, is_flat = _shaped(projections, "the projections", self.geometry.projections_shape)
        home, shape = Home.of(projections), self.geometry.volume_shape
        volume = home.empty(shape)
        if initial is not None:
            if Home.of(initial) != home:
                raise ArgumentError(
                    "initial must be the same kind of array as the projections, and in the same place"
                )
            _shaped(initial, "the volume", shape)
            volume[...] = initial if home.library != "numpy" else np.asarray(initial)
        residuals, warnings = self._native.run(
            source, describe(volume, "float32"), initial is not None, relay(progress)
        )
        warn(warnings)
        volume = volume[0] if is_flat and len(volume) == 1 else volume
        return (volume, Solution(residuals=residuals, warnings=warnings)) if full_output else volume

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(ReconPlan, self.geometry, device=self.device, **self._keywords), ()


def project(
    volume: Path | Array,
    geometry: Geometry,
    *,
    output: Path | None = None,
    force: bool = False,
    sinograms: bool = False,
    projector: str = "direct",
    device: DeviceLike = None,
    progress: Watcher = None,
) -> Array:
    """`Projector.forward` in one call. The name of a file of any size may stand for the volume, with an `output`.

    `force`, `progress` and `sinograms`, which writes ``[row, view, column]``, are for files.
    """
    if not is_path(volume) and output is None:
        if force or sinograms or progress is not None:
            raise ArgumentError("`force`, `sinograms` and `progress` are for files. Leave them out")
        return Projector(geometry, projector=projector, device=resolve(device, Home.of(volume).card)).forward(
            volume
        )
    if output is None or not (is_path(volume) and is_path(output)):
        raise ArgumentError(
            "a file is projected to a file, and an array to an array. Give two names, or no output"
        )
    plan = Plan(geometry, device)
    options = encode({"projector": projector, "force": force, "sinograms": sinograms})
    warn(geometry._native.project_file(plan.device._native, (volume, output), options, relay(progress)))
    return None
