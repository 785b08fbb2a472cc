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
    from typing_extensions import Unpack

__all__ = ["Peak", "Simulator", "Truth"]

_SPECTRUM_OF = {"spike_width": "sase", "colour_separation": "twocolour"}
_POLARISATIONS = {"horizontal": 1.0, "vertical": 0.0, "unpolarised": 0.5}


class _Keywords(TypedDict, total=False):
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


@dataclass(frozen=True, kw_only=True)
class Peak:
    """A Bragg peak that falls on a panel."""

    indices: tuple[int, int, int]
    """h, k and l."""
    panel: int
    """Its number in the geometry, from 0."""
    position: tuple[float, float]
    """Its centroid in the data array, along fast and slow scan."""
    photons: float
    """Those expected in its main lobe."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Truth:
    """What one pattern was made from."""

    quaternion: np.ndarray
    """The orientation, ``(w, x, y, z)``."""
    reciprocal: np.ndarray = field(repr=False)
    """The rows a*, b* and c* in the laboratory, in 1/m."""
    cells: tuple[int, int, int]
    """Along a, b and c."""
    spectrum: np.ndarray = field(repr=False)
    """``[wavelength, 2]``: metres, and the share of the photons."""
    peaks: list[Peak] = field(repr=False)
    """Each reflection that a ray cuts at 1% of its height or more."""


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
        A PDB or CrystFEL cell file, or ``(a, b, c, alpha, beta, gamma)``.
    intensities
        A CrystFEL reflection list, of the point group `symmetry`. The default is 100 for each reflection.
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
    """

    def __init__(
        self,
        geometry: Path,
        cell: Path | Sequence[float],
        intensities: Path | None = None,
        *,
        device: DeviceLike = None,
        **keywords: Unpack[_Keywords],
    ) -> None:
        check("Simulator", keywords, _Keywords)
        self._keywords: dict[str, Any] = {**keywords, "intensities": intensities}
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
        self._geometry, self._device = geometry, resolve(device)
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
        and in the place of the array `like`.
        """
        home = Home() if like is None else Home.of(as_array(like, "like"))
        given = _quaternions(orientations, _count(count, "count"))
        result = home.empty((int(count), *self.shape))
        target = (describe(result, "float32"), (holder(None) if home.card is None else self._device)._native)
        self._native.render(_count(seed, "seed"), _count(first, "first"), given, target, relay(progress))
        return result

    def truth(self, number: int, *, seed: int = 0, orientation: Array = None) -> Truth:
        """Gives the crystal, the spectrum and the peaks of a pattern."""
        given = _quaternions(orientation, 1)
        told = self._native.truth(_count(seed, "seed"), _count(number, "number"), given[0] if given else None)
        quaternion, reciprocal, cells, spectrum, peaks = json.loads(told)
        found = [
            Peak(indices=tuple(indices), panel=panel, position=tuple(position), photons=photons)
            for indices, panel, position, photons in peaks
        ]
        return Truth(
            quaternion=np.array(quaternion),
            reciprocal=np.array(reciprocal),
            cells=tuple(cells),
            spectrum=np.array(spectrum),
            peaks=found,
        )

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
