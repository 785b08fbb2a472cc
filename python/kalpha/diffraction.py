"""Simulated diffraction patterns of nanocrystals, as ``kalpha diffract`` makes them."""

from __future__ import annotations

import json
import pathlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, Literal, TypedDict

import numpy as np

from . import _kalpha
from ._arrays import Array, Home, as_array, describe, on_host
from ._devices import DeviceLike, holder, resolve
from ._errors import ArgumentError, warn
from ._keywords import check, encode, is_path
from ._progress import Watcher, relay
from ._types import Path, Quantity

if TYPE_CHECKING:
    from numpy.typing import DTypeLike
    from typing_extensions import Unpack

__all__ = ["Crystal", "Peak", "Simulator", "Truth"]

_SPECTRUM_OF = {"spike_width": "sase", "colour_separation": "twocolour"}
_POLARISATIONS = {"horizontal": 1.0, "vertical": 0.0, "unpolarised": 0.5}


class _Keywords(TypedDict, total=False):
    from_atoms: bool | None
    resolution: Quantity | None
    symmetry: str | None
    clen: Quantity | None
    photon_energy: Quantity | None
    cells: tuple[int, int, int] | None
    min_size: Quantity | None
    max_size: Quantity | None
    gradients: str | None
    profile: str | None
    mosaic_spread: Quantity | None
    mosaic_domains: int | None
    spectrum: str | None
    wavelengths: int | None
    spectrum_file: Path | None
    spike_width: float | None
    colour_separation: float | None
    photons: float | None
    beam_radius: Quantity | None
    polarisation: float | str | None
    divergence: Quantity | None
    divergence_samples: int | None
    background: float | None
    water: Quantity | None
    oversample: int | Literal["auto"] | None
    noise: bool | None
    hit_rate: float | None
    crystals: int | tuple[int, int] | None
    pulse_jitter: float | None
    wavelength_jitter: float | None
    distance_jitter: Quantity | None
    center_jitter: Quantity | None
    read_noise: float | None
    pedestal: float | None
    gain_spread: float | None
    gain_map: Path | None
    dead_pixels: float | None
    hot_pixels: float | None
    beam_stop: Quantity | None
    dtype: DTypeLike | None


@dataclass(frozen=True, kw_only=True)
class Peak:
    """A Bragg peak that falls on a panel."""

    indices: tuple[int, int, int]
    """h, k and l."""
    crystal: int
    """The crystal's number in its shot, from 0."""
    panel: int
    """The panel's number in the geometry, from 0."""
    position: tuple[float, float]
    """The peak's centroid in the data array, along fast and slow scan."""
    photons: float
    """The photons that are expected in the spot."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Crystal:
    """One crystal of a shot."""

    quaternion: np.ndarray
    """The orientation, ``(w, x, y, z)``."""
    reciprocal: np.ndarray = field(repr=False)
    """The rows a*, b* and c* in the laboratory, in 1/m."""
    cells: tuple[int, int, int]
    """The unit cells along a, b and c."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Truth(Crystal):
    """What one pattern was made from. Its orientation and cells are those of the first crystal, or NaN and 0 for a blank."""

    crystals: list[Crystal] = field(repr=False)
    """All crystals in the beam. A blank has none."""
    photons: float
    """The photons in the pulse."""
    wavelength: float
    """The geometry's wavelength with this pulse's jitter, in metres."""
    spectrum: np.ndarray = field(repr=False)
    """``[wavelength, 2]``: metres, and the share of the photons."""
    detector_shift: np.ndarray = field(repr=False)
    """What the jitter adds to the x, y and z of every panel, in metres."""
    peaks: list[Peak] = field(repr=False)
    """Each reflection with at least one expected photon, or that a ray cuts at 1% of its height or more."""


_NO_CRYSTAL = {"quaternion": [np.nan] * 4, "reciprocal": [[np.nan] * 3] * 3, "cells": [0] * 3}


def _fields_of_crystal(told: dict[str, Any]) -> dict[str, Any]:
    return {
        "quaternion": np.array(told["quaternion"]),
        "reciprocal": np.array(told["reciprocal"]),
        "cells": tuple(told["cells"]),
    }


def _miller_indices(indices: Array) -> np.ndarray:
    values = on_host(indices, "the Miller indices")
    if values.shape[-1:] != (3,) or not np.all((values == np.round(values)) & (np.abs(values) < 1 << 29)):
        raise ArgumentError(
            "Miller indices must be whole numbers, in an array whose last axis has h, k and l"
        )
    return values.astype(np.int32)


def _keywords_of_intensities(intensities: Any, symmetry: str | None) -> dict[str, Any]:
    """The native half's keywords for a reflection list, which is a file or a tuple of arrays."""
    if intensities is None or is_path(intensities):
        return {"intensities": intensities}
    if not isinstance(intensities, tuple | list) or len(intensities) not in (2, 3):
        raise ArgumentError(
            "intensities must be a file, (indices, intensities) or (indices, intensities, phases)"
        )
    if symmetry is None:
        raise ArgumentError(
            'arrays of intensities need their point group, such as symmetry="4/mmm" or symmetry="1"'
        )
    keywords: dict[str, Any] = {"miller_indices": _miller_indices(intensities[0]).reshape(-1, 3)}
    for name, given in zip(["intensities", "phases"], intensities[1:], strict=False):
        keywords[f"listed_{name}"] = values = on_host(given, name).ravel()
        if not np.isfinite(values).all():
            raise ArgumentError(f"some {name} are not finite. Leave those reflections out")
    return keywords


def _count(value: Any, name: str) -> int:
    if not isinstance(value, int | np.integer) or not 0 <= value < 1 << 64:
        raise ArgumentError(f"{name} must be a whole number from 0 on, and not {value!r}")
    return int(value)


def _quaternions(orientations: Array, count: int) -> list[list[float]] | None:
    if orientations is None:
        return None
    values = np.atleast_2d(on_host(orientations, "orientations"))
    if values.shape != (count, 4):
        raise ArgumentError(
            f"orientations must be {count} quaternion(s) of (w, x, y, z), and have the shape {values.shape}"
        )
    return list(values.tolist())


class Simulator:
    """Patterns of one kind of crystal on one detector. Pattern k depends only on k and the seed.

    Lengths are in metres, angles in radians and energies in keV, or text with a unit.

    Parameters
    ----------
    geometry
        A CrystFEL geometry file. `clen` and `photon_energy` fill in what it leaves to the images.
    cell
        A PDB, mmCIF, MTZ or CrystFEL cell file, or ``(a, b, c, alpha, beta, gamma)``.
    intensities
        A CrystFEL reflection list or an MTZ file, whose column ``"file.mtz::LABEL"`` chooses. Or the arrays
        ``(indices, intensities)``, with any phases as a third. `symmetry` is the point group. The default is 100 for
        each reflection.
    from_atoms, resolution
        Compute the intensities from the atoms in the file `cell`, up to the detector's corners or to `resolution`.
    cells, min_size, max_size
        Unit cells along a, b and c (8 of each), or the sizes between which each edge is drawn.
    gradients
        Between reflections: ``"mosaic"``, ``"interpolate"`` or ``"phased"``.
    profile
        That of a peak: ``"full"``, ``"no-fringes"`` or ``"flat"``.
    mosaic_spread, mosaic_domains
        The full width at half maximum of the domains' tilts, and how many (16) there are.
    spectrum, wavelengths, spectrum_file, spike_width, colour_separation
        ``"tophat"``, ``"gaussian"``, ``"sase"``, ``"twocolour"`` or ``"fromfile"``, sampled at 3 wavelengths or as many
        as are given. The widths are in 1/m.
    photons, beam_radius
        Those in a pulse (1e12), and the radius that they are spread over (1 µm).
    polarisation
        ``"horizontal"``, ``"vertical"``, ``"unpolarised"``, or the horizontal share. The default is no factor.
    divergence, divergence_samples
        The full angle of the beam's cone, and how many directions (8) stand for it.
    background, water
        Photons that are added to each pixel, and the thickness of water in the beam.
    oversample
        Points along each side of a pixel. The default is within 2% of the converged pattern.
    noise
        False gives the expected values.
    hit_rate, crystals
        The share of the shots that are no blanks, and the crystals in a hit: a number, or the least and the most.
    pulse_jitter, wavelength_jitter
        The standard deviations of a pulse's photons and of its wavelength, as shares.
    distance_jitter, center_jitter
        The standard deviations of the detector's distance and of the beam's centre on it.
    read_noise, pedestal
        The standard deviation of each pixel's Gaussian noise, and a constant that is added, in detector units.
    gain_spread, gain_map
        The standard deviation of the pixels' gains as a share, and an array file with a factor on each gain.
    dead_pixels, hot_pixels, beam_stop
        The shares of the pixels that read 0 and that are saturated, and the radius of the beam stop's shadow.
    dtype
        The patterns' number type in files: float32, uint16, int16, uint32 or int32. Integers are rounded and clipped.
    """

    def __init__(
        self,
        geometry: Path,
        cell: Path | Sequence[float],
        intensities: Path | tuple[Array, ...] | None = None,
        *,
        device: DeviceLike = None,
        **keywords: Unpack[_Keywords],
    ) -> None:
        check("Simulator", keywords, _Keywords)
        self._keywords: dict[str, Any] = {
            **keywords,
            **_keywords_of_intensities(intensities, keywords.get("symmetry")),
        }
        if keywords.get("from_atoms") and (intensities is not None or not is_path(cell)):
            raise ArgumentError("from_atoms needs a PDB or mmCIF file as the cell, and no intensities")
        if keywords.get("gain_map") is not None and not is_path(keywords["gain_map"]):
            raise ArgumentError("gain_map is the name of a file. Save the array with numpy.save")
        if isinstance(resolution := keywords.get("resolution"), int | float) and resolution > 1e-7:
            raise ArgumentError(f"a number is in metres. Give resolution={resolution}e-10")
        if isinstance(crystals := keywords.get("crystals"), int | np.integer):
            self._keywords["crystals"] = (crystals, crystals)
        if (dtype := keywords.get("dtype")) is not None and not isinstance(dtype, str):
            self._keywords["dtype"] = np.dtype(dtype).name
        if is_path(cell):
            self._keywords["cell_file"] = cell
        elif (numbers := on_host(cell, "cell")).shape == (6,):
            self._keywords["cell"] = numbers.reshape(2, 3)
        else:
            raise ArgumentError("a cell is a file, or three lengths in metres and three angles in radians")
        for name, spectrum in _SPECTRUM_OF.items():
            if keywords.get(name) is not None and keywords.get("spectrum") != spectrum:
                raise ArgumentError(f"{name} does nothing without spectrum={spectrum!r}")
        self._arguments = (geometry, cell if is_path(cell) else numbers.tolist(), intensities), keywords
        if isinstance(polarisation := keywords.get("polarisation"), str):
            if polarisation not in _POLARISATIONS:
                raise ArgumentError(
                    f"polarisation is a share from 0 to 1, or one of {', '.join(_POLARISATIONS)}"
                )
            self._keywords["polarisation"] = _POLARISATIONS[polarisation]
        self._geometry = geometry
        self._device = resolve(device)
        self._native = _kalpha.Simulator(self._device._native, geometry, encode(self._keywords))
        warn(self._native.warnings)

    @property
    def shape(self) -> tuple[int, ...]:
        """That of a pattern: the geometry's data array."""
        return tuple(self._native.shape)

    def patterns(
        self,
        count: int,
        *,
        seed: int = 0,
        first: int = 0,
        orientations: Array = None,
        like: Array = None,
        progress: Watcher = None,
    ) -> Array:
        """Gives the patterns from number `first` on, as float32 in detector units, ``[pattern, *shape]``.

        `orientations` are quaternions, ``[pattern, 4]``, and by default random. The result is NumPy's, or of the kind
        and in the place of the array `like`. With an integer `dtype`, the floats are whole numbers.
        """
        home = Home() if like is None else Home.of(as_array(like, "like"))
        given = _quaternions(orientations, _count(count, "count"))
        result = home.empty((int(count), *self.shape))
        target = (describe(result, "float32"), (holder(None) if home.card is None else self._device)._native)
        self._native.render(_count(seed, "seed"), _count(first, "first"), given, target, relay(progress))
        return result

    def truth(self, number: int, *, seed: int = 0, orientation: Array = None) -> Truth:
        """Gives the crystals, the pulse and the peaks of a pattern."""
        given = _quaternions(orientation, 1)
        told = self._native.truth(_count(seed, "seed"), _count(number, "number"), given[0] if given else None)
        shot = json.loads(told)
        return Truth(
            **_fields_of_crystal(shot["crystals"][0] if shot["crystals"] else _NO_CRYSTAL),
            crystals=[Crystal(**_fields_of_crystal(crystal)) for crystal in shot["crystals"]],
            photons=shot["photons"],
            wavelength=shot["wavelength"],
            spectrum=np.array(shot["spectrum"]),
            detector_shift=np.array(shot["detector_shift"]),
            peaks=[
                Peak(**peak | {key: tuple(peak[key]) for key in ["indices", "position"]})
                for peak in shot["peaks"]
            ],
        )

    def pixel_flaws(self, *, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Gives each pixel's factor on the gain, and its state: 0 good, 1 dead, 2 hot, 3 behind the beam stop."""
        gains, states = self._native.pixel_flaws(_count(seed, "seed"))
        return (
            np.frombuffer(gains, np.float32).reshape(self.shape).copy(),
            np.frombuffer(states, np.uint8).reshape(self.shape).copy(),
        )

    def intensities(self, indices: Array) -> np.ndarray:
        """Gives the intensities that the reflections ``[..., 3]`` have in the patterns, in electrons²."""
        checked = _miller_indices(indices)
        return np.reshape(self._native.intensities(checked.reshape(-1, 3).tolist()), checked.shape[:-1])

    def write(
        self,
        count: int,
        *,
        stack: Path | None = None,
        prefix: Path | None = None,
        powder: Path | None = None,
        preview: Path | None = None,
        two_theta: bool = False,
        seed: int = 0,
        orientations: Array | Path = None,
        shard: tuple[int, int] | None = None,
        finish: bool = False,
        force: bool = False,
        progress: Watcher = None,
    ) -> list[pathlib.Path]:
        """Writes patterns, and gives the names of the files.

        Parameters
        ----------
        stack
            One compressed HDF5 file of all patterns and their truth. It resumes, and takes `shard` and `finish`.
        prefix
            ``PREFIX-1.h5`` and on, one for each pattern.
        powder, preview
            An HDF5 file of their sum, and a PNG of that or of the first.
        two_theta
            Write each pixel's scattering angle too.
        orientations
            Quaternions, or a CrystFEL stream to take them from.
        """
        if not (stack or prefix or powder or preview):
            raise ArgumentError("there is nothing to write. Give `stack`, `prefix`, `powder` or `preview`")
        files = {
            "stack": stack,
            "prefix": prefix,
            "powder": powder,
            "preview": preview,
            "two_theta": two_theta,
        }
        template = orientations if is_path(orientations) else None
        given = _quaternions(None if template else orientations, _count(count, "count"))
        options = encode(files | {"template": template, "shard": shard, "finish": finish, "force": force})
        written, warnings = self._native.write(
            _count(seed, "seed"), int(count), given, options, relay(progress)
        )
        warn(warning for warning in warnings if warning not in self._native.warnings)
        return list(map(pathlib.Path, written))

    def __reduce__(self) -> tuple[Any, ...]:
        given, keywords = self._arguments
        return partial(Simulator, *given, device=self._device, **keywords), ()

    def __repr__(self) -> str:
        return (
            f"<kalpha.diffraction.Simulator on {self._device.id}: {self._geometry}, patterns of {self.shape}>"
        )
