"""Plans as linear operators: batches, transposes and norms."""

from __future__ import annotations

import itertools
import math
import sys
import threading
import weakref
from collections.abc import Callable
from functools import cached_property

import numpy as np

from ._arrays import Array, Home, as_array, dtype_name
from ._devices import Device, DeviceLike, resolve
from ._errors import ArgumentError
from ._geometry import Geometry
from ._naming import public

Shape = tuple[int, ...]

_MOST_LANCZOS_STEPS = 100
_NORM_TOLERANCE = 1e-6
_KEPT_BATCH_SIZES = 4

_PLANS: weakref.WeakValueDictionary[str, PairedPlan] = weakref.WeakValueDictionary()
"""The living plans, by the keys under which compiled PyTorch code knows them."""
_plan_numbers = itertools.count()


class Plan:
    """Something that is made once for a geometry and a device."""

    def __init__(self, geometry: Geometry, device: DeviceLike) -> None:
        if not isinstance(geometry, Geometry):
            raise ArgumentError(
                f"a geometry is one such as kalpha.ParallelBeam, and not a {type(geometry).__name__}"
            )
        self._geometry = geometry
        self._device = resolve(device)

    @property
    def geometry(self) -> Geometry:
        """The geometry that the plan was made for."""
        return self._geometry

    @property
    def device(self) -> Device:
        """The device on which the plan runs. Arrays may be there or on the host."""
        return self._device

    def __repr__(self) -> str:
        return f"<kalpha.{type(self).__name__} on {self.device.id}, for {self.geometry!r}>"


class PairedPlan(Plan):
    """A plan that maps volumes to projections, and projections to volumes. One direction is the transpose of the other."""

    _makes_volume: bool
    """The direction of a call."""
    _pairs_slices: bool
    """Whether two neighbouring slices share one complex transform, and so share their rounding errors and any NaN."""

    def __init__(self, geometry: Geometry, device: DeviceLike) -> None:
        super().__init__(geometry, device)
        self._stacked_plans: dict[int, PairedPlan] = {}
        self._lock = threading.Lock()
        # PyTorch caches compiled code between processes, so a key must settle the shapes.
        self._key = f"{next(_plan_numbers)}: {geometry.volume_shape}, {geometry.projections_shape}"
        _PLANS[self._key] = self

    def _map(self, values: Array, makes_volume: bool) -> Array:
        """Maps one array of three axes."""
        raise NotImplementedError

    def _for_geometry(self, geometry: Geometry) -> PairedPlan:
        """The same plan for another geometry."""
        raise NotImplementedError

    def _check_linear(self) -> None:
        """Refuses a plan that is no linear operator."""

    def __call__(self, values: Array) -> Array:
        """Applies the plan. Axes before those of the geometry are a batch, and a tensor keeps its gradient."""
        return apply(self, values, self._makes_volume)

    def __matmul__(self, values: Array) -> Array:
        return self(values)

    @property
    def T(self) -> Transpose:
        """The exact transpose."""
        self._check_linear()
        return Transpose(self)

    def norm(self) -> float:
        """The largest singular value. The first call finds it by Lanczos's method, and later calls remember it."""
        self._check_linear()
        return _norm_of(self._key)

    @cached_property
    def _norm(self) -> float:
        plan = self._for_geometry(self.geometry._with_rows(1)) if self.geometry._has_separate_slices else self
        start = np.random.default_rng(0).random(plan.geometry.volume_shape, np.float32)
        return math.sqrt(_largest_eigenvalue(lambda volume: plan._map(plan._map(volume, False), True), start))

    def _stacked(self, rows: int) -> PairedPlan:
        """The same plan for this many separate slices."""
        with self._lock:
            plan = self._stacked_plans.pop(rows, None) or self._for_geometry(self.geometry._with_rows(rows))
            self._stacked_plans[rows] = plan
            if len(self._stacked_plans) > _KEPT_BATCH_SIZES:
                del self._stacked_plans[next(iter(self._stacked_plans))]
            return plan


def plan_of(key: str) -> PairedPlan:
    """The plan that has this key."""
    if key not in _PLANS:
        raise ArgumentError(
            "the plan of a compiled function has been freed. Keep it for as long as the function is used"
        )
    return _PLANS[key]


def _norm_of(key: str) -> float:
    return plan_of(key)._norm


# This is what torch.compiler.assume_constant_result does, and it needs no PyTorch.
_norm_of._dynamo_marked_constant = True  # type: ignore[attr-defined]


@public
class Transpose:
    """The transpose of a plan, from its attribute ``T``."""

    def __init__(self, plan: PairedPlan) -> None:
        self._plan = plan

    def __call__(self, values: Array) -> Array:
        """Applies the transpose. Axes before those of the geometry are a batch, and a tensor keeps its gradient."""
        return apply(self._plan, values, not self._plan._makes_volume)

    def __matmul__(self, values: Array) -> Array:
        return self(values)

    @property
    def T(self) -> PairedPlan:
        """The plan itself."""
        return self._plan

    def norm(self) -> float:
        """The largest singular value, which is the plan's."""
        return self._plan.norm()

    def __repr__(self) -> str:
        return f"<the transpose of {self._plan!r}>"


def _largest_eigenvalue(symmetric: Callable[[np.ndarray], np.ndarray], start: np.ndarray) -> float:
    def dot(one: np.ndarray, other: np.ndarray) -> float:
        return float(np.sum(one * other, dtype=np.float64))

    vector = start / math.sqrt(dot(start, start))
    previous = np.zeros_like(vector)
    diagonal: list[float] = []
    beside = [0.0]
    estimate = 0.0
    for _ in range(_MOST_LANCZOS_STEPS):
        product = symmetric(vector)
        diagonal.append(dot(product, vector))
        product -= diagonal[-1] * vector + beside[-1] * previous
        earlier = estimate
        estimate = float(np.linalg.eigvalsh(np.diag(diagonal) + np.diag(beside[1:], -1))[-1])
        beside.append(math.sqrt(dot(product, product)))
        if min(estimate - earlier, beside[-1]) <= _NORM_TOLERANCE * estimate:
            break
        previous, vector = vector, product / beside[-1]
    return max(estimate, 0.0)


def shapes(geometry: Geometry, given: Shape, makes_volume: bool, is_2d: bool) -> tuple[Shape, Shape]:
    """For an array of the shape `given`, its shape with the geometry's three axes last, and the shape of its result.

    The axis of a single row or slice may be left out. With `is_2d` it must be.
    """
    views, rows, columns = geometry.projections_shape
    slices, height, width = geometry.volume_shape
    source, target = (views, rows, columns), (slices, height, width)
    flat_source, flat_target = (views, columns), (height, width)
    if not makes_volume:
        source, target = target, source
        flat_source, flat_target = flat_target, flat_source
    if is_2d and (rows, slices) != (1, 1):
        raise ArgumentError("is_2d needs a geometry of one row and one slice")
    if not is_2d and given[-3:] == source:
        return given, (*given[:-3], *target)
    if given[-2:] == flat_source and (rows if makes_volume else slices) == 1:
        is_flat = (slices if makes_volume else rows) == 1
        return (*given[:-2], *source), (*given[:-2], *(flat_target if is_flat else target))
    name = (
        "the projections must end in [view, row, column]"
        if makes_volume
        else "the volume must end in [z, y, x]"
    )
    raise ArgumentError(f"{name} of the shape {flat_source if is_2d else source}, and not be {given}")


def map_batch(plan: PairedPlan, values: Array, makes_volume: bool) -> Array:
    """Maps an array whose last three axes are the geometry's. Slices that are separate go through one plan together."""
    geometry = plan.geometry
    batch = tuple(values.shape[:-3])
    target = geometry.volume_shape if makes_volume else geometry.projections_shape
    count = math.prod(batch)
    if not batch:
        return plan._map(values, makes_volume)
    if dtype_name(values).startswith("complex"):
        raise ArgumentError("a batch must be real. Pass its real part or its magnitude")
    items = values.reshape(count, *values.shape[-3:])
    result = Home.of(values).empty((*batch, *target))
    results = result.reshape(count, *target)
    if count < 2 or not geometry._has_separate_slices:
        for number in range(count):
            results[number] = plan._map(items[number], makes_volume)
        return result
    views, rows, columns = geometry.projections_shape
    image = geometry.volume_shape[1:]
    # A spare row of zeros keeps two items from sharing a transform.
    pitch = rows + rows % 2 if plan._pairs_slices else rows
    stacked_plan = plan._stacked(count * pitch)
    if makes_volume:
        stacked = Home.of(values).empty((views, count, pitch, columns))
        stacked[:, :, :rows] = items.swapaxes(0, 1)
        stacked[:, :, rows:] = 0
        results[...] = stacked_plan._map(stacked.reshape(views, -1, columns), True).reshape(
            count, pitch, *image
        )[:, :rows]
    else:
        stacked = Home.of(values).empty((count, pitch, *image))
        stacked[:, :rows] = items
        stacked[:, rows:] = 0
        projected = stacked_plan._map(stacked.reshape(-1, *image), False)
        results[...] = projected.reshape(views, count, pitch, columns)[:, :, :rows].swapaxes(0, 1)
    return result


def apply(plan: PairedPlan, values: Array, makes_volume: bool) -> Array:
    """Maps an array of any library in either direction."""
    plan._check_linear()
    if "torch" in sys.modules and isinstance(values, sys.modules["torch"].Tensor):
        from ._autograd import differentiable

        return differentiable(plan, values, makes_volume, False)
    array = as_array(values, "the projections" if makes_volume else "the volume")
    whole, result = shapes(plan.geometry, tuple(array.shape), makes_volume, False)
    return map_batch(plan, array.reshape(whole), makes_volume).reshape(result)
