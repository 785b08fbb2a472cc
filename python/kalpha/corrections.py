"""Each correction alone, on an array of ``[view, row, column]`` or one sinogram, ``[view, column]``.

The first gives attenuation, and the others take and give it, as float32. The views must be in the order of their
angles. `kalpha.correct` does any of them in one pass, and on files.
"""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._arrays import Array, as_array
from ._center import search_center
from ._devices import DeviceLike
from ._errors import ArgumentError, InputError
from ._keywords import is_path
from ._recon import correct
from ._types import Quantity

__all__ = [
    "bin_pixels",
    "correct_hardening",
    "flat_field",
    "remove_rings",
    "remove_zingers",
    "retrieve_phase",
    "straighten",
]


def _angles(views: Array, turn: float) -> np.ndarray:
    """An angle for each view, in even steps over a `turn` in radians."""
    shape = tuple(as_array(views, "the views").shape)
    if len(shape) not in (2, 3):
        raise ArgumentError(
            f"the views must be [view, row, column] or [view, column], and have the shape {shape}"
        )
    return np.linspace(0, turn, shape[0], endpoint=False)


def _apply(views: Array, device: DeviceLike, data: str = "attenuation", **keywords: Any) -> Array:
    # Only the order of the angles matters.
    return correct(views, angles=_angles(views, np.pi), data=data, device=device, **keywords)


def _likeliest_center(attenuation: Array, device: DeviceLike) -> float | None:
    """The centre of views whose angles are unknown. It is that of a half turn or a full one, whichever is more certain."""
    found = []
    for turn in (np.pi, 2 * np.pi):
        scan = {"angles": _angles(attenuation, turn), "data": "attenuation"}
        with contextlib.suppress(InputError):
            found.append(search_center(attenuation, device, scan))
    return min(found, key=lambda one: one.uncertainty).center if found else None


def _frames(views: Array) -> Array:
    if len(as_array(views, "the views").shape) == 2:
        raise ArgumentError(
            "this works across rows, so it needs [view, row, column]. Pass one frame as frame[None]"
        )
    return views


def flat_field(
    counts: Array,
    flats: Array,
    darks: Array = None,
    *,
    monitor: Array = None,
    dead_pixels: Array = None,
    device: DeviceLike = None,
) -> Array:
    """Gives -ln((counts - dark) / (flat - dark)), and repairs what has no logarithm.

    `flats` and `darks` are one frame or several. `monitor` is the beam's intensity at each view, and `dead_pixels` an
    image that is not 0 where pixels are to be interpolated.
    """
    shape, is_array = as_array(counts, "the views").shape, flats is not None and not is_path(flats)
    if len(shape) == 2 and is_array and as_array(flats, "flats").shape == shape:
        raise ArgumentError(
            "two axes are one sinogram, but these counts have the shape of the flats. "
            "Pass one frame as counts[None], or a sinogram's flats as flats[:, None]"
        )
    return _apply(
        counts, device, "counts", flats=flats, darks=darks, monitor=monitor, dead_pixels=dead_pixels
    )


def remove_zingers(attenuation: Array, threshold: float | None = None, *, device: DeviceLike = None) -> Array:
    """Replaces pixels whose transmission stands out, beyond the noise, by `threshold` (0.02)."""
    return _apply(attenuation, device, zingers=True, zinger_threshold=threshold)


def remove_rings(
    attenuation: Array,
    method: str = "vo",
    *,
    width: int | None = None,
    center: float | None = None,
    device: DeviceLike = None,
) -> Array:
    """Removes stripes of up to `width` (30) pixels, by ``"vo"``, ``"wavelet"`` or ``"mean"``.

    `center` is the column of the rotation axis, which the filter needs to spare a tube or a wire about it. The default
    is to find it, for views in even steps over a half turn or a full one.
    """
    if center is None and str(method).lower() != "none":
        center = _likeliest_center(attenuation, device)
    return _apply(attenuation, device, rings=method, ring_width=width, center=center)


def retrieve_phase(
    attenuation: Array,
    delta_beta: float,
    *,
    energy: Quantity,
    distance: Quantity,
    pixel_size: Quantity,
    unsharp: tuple[float, float] | None = None,
    device: DeviceLike = None,
) -> Array:
    """Paganin's method, with the `energy` in keV, and the `distance` to the detector and `pixel_size` in metres.

    `unsharp` is the strength of an unsharp mask that follows it, and the deviation of its Gaussian in pixels.
    """
    return _apply(
        _frames(attenuation),
        device,
        delta_beta=delta_beta,
        energy=energy,
        distance=distance,
        pixel_size=pixel_size,
        unsharp=unsharp,
    )


def straighten(attenuation: Array, tilt: Quantity, center: float, *, device: DeviceLike = None) -> Array:
    """Turns the views about the column `center` of the middle row, so that an axis with `tilt` radians is upright."""
    return _apply(_frames(attenuation), device, tilt=tilt, center=center)


def bin_pixels(attenuation: Array, side: int, *, device: DeviceLike = None) -> Array:
    """Averages the attenuation over `side` x `side` pixels."""
    return _apply(attenuation, device, bin=side)


def correct_hardening(
    attenuation: Array, coefficients: Sequence[float], *, device: DeviceLike = None
) -> Array:
    """Turns each line integral p into a1 p + a2 p² + ..., for the `coefficients` a1, a2 and on."""
    return _apply(attenuation, device, hardening=coefficients)
