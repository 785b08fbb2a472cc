"""Scans and array files."""

from __future__ import annotations

import os
from collections.abc import Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _kalpha
from ._arrays import Array, Described, Home, describe, describe_real, on_host
from ._devices import Device, DeviceLike, holder, resolve, resolve_all
from ._errors import ArgumentError, warn
from ._keywords import (
    Budgets,
    InfoKeywords,
    ScanKeywords,
    check,
    encode,
    is_path,
    list_of_angles,
    take,
    with_copies,
)
from ._naming import public
from ._parameters import FILE_KEYWORDS
from ._types import Path

if TYPE_CHECKING:
    from typing_extensions import Unpack


_OF_EACH_VIEW = {"views", "skip_views", "angles", "vectors", "shifts"}


def _paths(source: Any) -> list[Path]:
    sources = source if isinstance(source, list | tuple) else [source]
    return list(sources) if all(map(is_path, sources)) else []


def _split(keywords: dict[str, Any]) -> tuple[dict[str, Described], dict[str, Any]]:
    """Splits keywords into the frames that are arrays, and the rest, which JSON can hold."""
    plain = {name: value for name, value in keywords.items() if value is not None}
    frames = [
        name for name in ("flats", "darks", "dead_pixels") if name in plain and not is_path(plain[name])
    ]
    for name in ("flats", "darks"):
        if isinstance(plain.get(name), Real):
            plain[name] = float(plain[name])
            frames.remove(name)
    arrays: dict[str, Described] = {name: describe_real(plain.pop(name), name) for name in frames}
    if "vectors" in plain and not is_path(plain["vectors"]):
        plain["vectors"] = on_host(plain["vectors"], "vectors")
        if plain["vectors"].shape[1:] != (12,):
            raise ArgumentError(f"vectors must be [view, 12], and have the shape {plain['vectors'].shape}")
    if "shifts" in plain and not is_path(plain["shifts"]):
        plain["shifts"] = on_host(plain["shifts"], "shifts")
        if plain["shifts"].shape[1:] != (2,):
            raise ArgumentError(f"shifts must be [view, 2], and have the shape {plain['shifts'].shape}")
    if "skip_views" in plain and isinstance(plain["skip_views"], range):
        plain["skip_views"] = list(plain["skip_views"])
    if "angles" in plain and not is_path(plain["angles"]):
        plain["angles"] = list_of_angles(plain["angles"])
    if "monitor" in plain and not is_path(plain["monitor"]):
        plain["monitor"] = on_host(plain["monitor"], "monitor")
    return arrays, plain


@public
class Scan:
    """Views with their angles, flats and darks, from `open_scan`; its own constructor is private.

    Frames in files are read only when needed.
    """

    def __init__(
        self,
        source: Any,
        keywords: dict[str, Any],
        among: Sequence[Device] = (),
        native: _kalpha.Scan | None = None,
    ) -> None:
        keywords = with_copies(keywords, ("angles", "vectors", "shifts", "monitor"))
        self._source = source
        self._keywords = keywords
        self._home = Home()
        self._is_one_sinogram = False
        self._folder = os.getcwd()
        paths = _paths(source)
        arrays, plain = _split(keywords)
        if not paths:
            _, shape, dtype, _ = arrays["views"] = describe_real(source, "the scan")
            self._home = Home.of(source)
            self._is_one_sinogram = len(shape) == 2
            if self._is_one_sinogram:
                plain["sinograms"] = True
                for name, (array, sides, own, card) in arrays.items():
                    arrays[name] = (array, sides if len(sides) > 1 else (1, *sides), own, card)
            if not plain.keys() & {"angles", "vectors"}:
                raise ArgumentError("an array has no angles of its own. Give `angles`, in radians")
            if "data" not in plain and not {*arrays, *plain} & {"flats", "darks", "keys", "air"}:
                if "int" in dtype:
                    raise ArgumentError(
                        f"an array of {dtype} is taken to be counts. Give `flats` or `air`, or data='attenuation'"
                    )
                plain["data"] = "attenuation"
        placed = {name: (array, holder(array[3], among)._native) for name, array in arrays.items()}
        self._native = native or _kalpha.Scan(paths, placed, encode(plain))
        lengths, angles, path = self._native.describe()
        self._shape = tuple(lengths)
        self._name = path if paths else "an array"
        self._angles = np.array(angles)
        self._angles.flags.writeable = False

    @property
    def shape(self) -> tuple[int, ...]:
        """``(views, rows, columns)``."""
        return self._shape

    @property
    def angles(self) -> np.ndarray:
        """The angle of each view, in radians. With vectors, these only give the order of the views."""
        return self._angles

    def __repr__(self) -> str:
        views, rows, columns = self.shape
        first, last = np.degrees(self.angles[[0, -1]])
        return f"<kalpha.Scan of {self._name}: {views} views of {rows} x {columns}, from {first:.4g}° to {last:.4g}°>"

    def __reduce__(self) -> tuple[Any, ...]:
        return Scan, self._anchored()

    def _anchored(self) -> tuple[Any, dict[str, Any]]:
        """What it was opened with, for opening the same files from any folder."""
        files = {
            name: os.path.join(self._folder, value)
            for name, value in self._keywords.items()
            if name in FILE_KEYWORDS and is_path(value) and value != "auto"
        }
        paths = [os.path.join(self._folder, path) for path in _paths(self._source)]
        return paths or self._source, self._keywords | files


def open_scan(source: Path | Sequence[Path] | Array, **keywords: Unpack[ScanKeywords]) -> Scan:
    """Opens a scan. Every function that takes one also takes these same arguments in its place.

    Parameters
    ----------
    source
        A Data Exchange or NeXus file, a laboratory scanner's file or folder, a folder, glob or list of frames, or any
        file that `read` takes. Or an array, ``[view, row, column]`` or one ``[view, column]``, which is not copied if it
        is contiguous: leave it, and arrays of flats, darks or dead pixels, unchanged while the scan is in use.
    angles
        Radians, one for each view; or a file, whose angles are degrees unless it says otherwise.
    angle_unit
        ``"deg"`` or ``"rad"``. It is needed where the span makes the unit doubtful.
    reverse
        Negates the angles, wherever they come from.
    orient
        Any of ``"transpose"``, ``"flip-rows"`` and ``"flip-columns"``, which are applied to all frames in the order given.
    without_remedy
        Any of ``"exposure-times"``, ``"monitor"``, ``"marked-pixels"``, ``"flats"``, ``"translations"`` and
        ``"rotation-sense"``, or ``"all"``. What the scan's files hold of these is then not used unasked.
    vectors
        ``[view, 12]`` or a file of that, in place of angles: in voxels, as ASTRA's ``cone_vec`` or ``parallel3d_vec``.
    flats, darks
        Arrays or files of one frame or several, or a number that is the level of all pixels.
    data
        ``"counts"``, ``"transmission"`` or ``"attenuation"``. The default is counts, but attenuation for an array of
        floats that has neither flats nor `air`.
    views
        A slice of the views.
    columns
        A slice of the detector's columns. The centre still counts from the whole frame's first.
    skip_views
        The numbers of views to leave out. They count among all views of the scan.
    shifts
        ``[view, 2]`` or a file of that: how far each view's image lies from where it should, in raw pixels, as rows and
        then columns. ``"auto"`` has them found, as by `align`.
    air
        Divide each row of each view by its mean over this many columns at both edges, or over a slice of them.
    monitor
        The beam's intensity at each view, a file of that, or ``"auto"`` for the scan's own.
    dead_pixels
        An image or a file that is not 0 where pixels are to be interpolated.
    sinograms
        The views are ``[row, view, column]``.
    entry, keys, allow_gaps
        As the flags of ``kalpha recon``.
    """
    check("open_scan", keywords, ScanKeywords)
    return Scan(source, dict(keywords))


def prepare(
    source: Any, device: DeviceLike | Sequence[Device | str], given: dict[str, Any]
) -> tuple[Scan, list[Device]]:
    """Opens the scan and the devices of a call, and takes their keywords out of `given`."""
    keywords = take(given, ScanKeywords)
    origin = source._source if isinstance(source, Scan) else source
    devices = resolve_all(device, Home.of(origin).card, **take(given, Budgets))
    if not isinstance(source, Scan):
        return Scan(source, keywords, devices), devices
    chosen = [name for name in ("views", "skip_views") if source._keywords.get(name) is not None]
    if chosen and (anew := keywords.keys() & _OF_EACH_VIEW):
        raise ArgumentError(
            f"this scan was opened with `{chosen[0]}`, so it is unclear which `{min(anew)}` would count. Give both to open_scan"
        )
    # Arrays are taken anew, for their library may have queued more work on them since.
    if keywords or not _paths(origin) or _split(source._keywords)[0]:
        unit = {"angle_unit": None} if "angles" in keywords else {}
        origin, own = (origin, source._keywords) if source._folder == os.getcwd() else source._anchored()
        source = Scan(origin, own | unit | keywords, devices)
    return source, devices


def info(source: Scan | Path | Sequence[Path], **keywords: Unpack[InfoKeywords]) -> str:
    """Describes a scan's files, even if they cannot be reconstructed yet: what is there, what is assumed, and what
    looks wrong. The keywords are those of `open_scan`, with frames given as files, and the beam, `ignore` and
    `strict` of `reconstruct`. The text is for people."""
    check("info", keywords, InfoKeywords)
    files, own = source._anchored() if isinstance(source, Scan) else (source, {})
    arrays, plain = _split(own | dict(keywords))
    if arrays or not _paths(files):
        raise ArgumentError("info describes files, and not arrays. Give their names")
    lines = _kalpha.survey(_paths(files), encode(plain))
    width = max((len(subject) for subject, _ in lines), default=0)
    return "\n".join(f"{subject:{width}}  {line}" for subject, line in lines)


def read(path: Path, part: slice = slice(None)) -> np.ndarray:
    """Reads an array in its own type, from any format that kalpha reads or writes. Integers stay as they are stored.

    Parameters
    ----------
    path
        ``file.h5[::/dataset]``, ``.npy``, ``file.npz[::name]``, Zarr, a TIFF stack, MRC, NRRD, FITS, ``.vgi``,
        ``.txm``, or a folder or glob of frames.
    part
        A slice of the first axis, with no step.
    """
    if not is_path(path) or not isinstance(part, slice) or part.step not in (None, 1):
        raise ArgumentError("read takes a file's name, and a slice with no step")
    made = []

    def allocate(shape: list[int], dtype: str) -> tuple[int, Described]:
        steps = range(shape[0])[part]
        made.append(np.empty((len(steps), *shape[1:]), dtype))
        return steps.start, describe(made[0], dtype)

    warn(_kalpha.read(os.fspath(path), allocate, resolve("cpu")._native))
    return made[0]
