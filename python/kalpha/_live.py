"""Scans that are still being recorded."""

from __future__ import annotations

import operator
import tempfile
import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _kalpha
from ._arrays import Array, on_host
from ._errors import ArgumentError, InputError, warn
from ._keywords import ReconKeywords, ScanKeywords, check, encode, list_of_angles
from ._naming import public
from ._progress import Watcher, relay
from ._recon import Devices, reconstruct
from ._scans import Scan, _paths, _split
from ._types import Path

if TYPE_CHECKING:
    from typing_extensions import Unpack

FEWEST_VIEWS = 2
GEOMETRY_CHECKS = ["angles", "rotation-sense", "center", "tilt", "axis-direction"]
"""The checks that a scan cannot pass until its views span enough."""


def follow(
    source: Path | Sequence[Path],
    *,
    settle: float | None = None,
    timeout: float | None = None,
    progress: Watcher = None,
    **keywords: Unpack[ScanKeywords],
) -> Scan:
    """Reads the frames of a scan as they arrive in files, and gives the scan when it is whole. `reconstruct` then has little left to read.

    Parameters
    ----------
    source
        A folder or glob of frames, an HDF5 file that is written in SWMR mode, or ``"part_*.h5::/dataset"``. It need not exist yet.
    settle
        The seconds for which the files must not have changed. The default is 0 where the number of views is known, and else 10.
    timeout
        The seconds without a change after which a scan that is not whole raises `InputError`. The default is 300.
    progress
        Is called with the views that have arrived.
    **keywords
        Those of `open_scan`. Flats and darks must be files or numbers.
    """
    check("follow", keywords, ScanKeywords)
    arrays, plain = _split(dict(keywords))
    if arrays or not _paths(source):
        raise ArgumentError(
            "follow reads files, and takes no arrays of frames. Give their names, or use kalpha.Live"
        )
    native = _kalpha.Scan.follow(_paths(source), encode(plain), settle, timeout, relay(progress))
    return Scan(source, dict(keywords), native=native)


@public
class Live:
    """A scan whose frames are pushed one by one, in any order. Any thread may push while another asks for the volume.

    Parameters
    ----------
    angles
        The planned angle of each view, in radians.
    device, **keywords
        Those of `reconstruct`, such as `flats`, `darks` and `center`. With `memory` or `scratch`, the frames are kept in
        a temporary file, and else in memory.
    """

    def __init__(self, angles: Array, *, device: Devices = None, **keywords: Any) -> None:
        check("Live", keywords, ReconKeywords)
        self._angles = list_of_angles(angles).copy()
        self._device = device
        self._keywords = keywords
        self._frames: np.ndarray | None = None
        self._has_arrived = np.zeros(len(self._angles), bool)
        self._references: dict[str, list[np.ndarray]] = {"flats": [], "darks": []}
        self._lock = threading.Lock()

    @property
    def missing(self) -> np.ndarray:
        """The numbers of the views that have not been pushed."""
        return np.flatnonzero(~self._has_arrived)

    def __repr__(self) -> str:
        return f"<kalpha.Live with {self._has_arrived.sum()} of {len(self._angles)} views>"

    def push(self, frame: Array, number: int) -> None:
        """Copies the ``[row, column]`` frame of the view with this `number`, which counts from 0 among the angles."""
        values = _as_frame(frame)
        number = operator.index(number)
        if not 0 <= number < len(self._angles):
            raise ArgumentError(
                f"the views are numbered from 0 to {len(self._angles) - 1}, and there is no {number}"
            )
        with self._lock:
            if self._frames is None:
                self._frames = self._allocate((len(self._angles), *values.shape), values.dtype)
            if values.shape != self._frames.shape[1:] or not np.can_cast(values.dtype, self._frames.dtype):
                raise ArgumentError(
                    f"view {number} is {values.dtype} of {values.shape}, but the first was {self._frames.dtype} of {self._frames.shape[1:]}"
                )
            if self._has_arrived[number]:
                raise ArgumentError(f"view {number} has been pushed already. Make a new Live for each scan")
            self._frames[number] = values
            self._has_arrived[number] = True

    def push_flat(self, frame: Array) -> None:
        """Copies a frame of the beam without the sample."""
        self._push_reference("flats", frame)

    def push_dark(self, frame: Array) -> None:
        """Copies a frame without the beam."""
        self._push_reference("darks", frame)

    def volume(
        self,
        *,
        output: Path | None = None,
        full_output: bool = False,
        progress: Watcher = None,
        **keywords: Unpack[ReconKeywords],
    ) -> Any:
        """Reconstructs the views that have been pushed, as `reconstruct` does. `keywords` override those of the scan.

        While views are missing, no finding about the geometry stops it, and the detector's middle stands in for a centre
        that cannot be found yet.
        """
        check("volume", keywords, ReconKeywords)
        with self._lock:
            missing = self.missing.tolist()
            references = {name: np.stack(frames) for name, frames in self._references.items() if frames}
        if self._frames is None or len(self._angles) - len(missing) < FEWEST_VIEWS:
            raise InputError(f"a volume needs at least {FEWEST_VIEWS} views. Push more")
        given: dict[str, Any] = {"angles": self._angles, **self._keywords, **references, **keywords}
        given |= {"device": self._device, "output": output, "full_output": full_output, "progress": progress}
        if not missing:
            return reconstruct(self._frames, **given)
        given["skip_views"] = sorted({*missing, *_listed(given.get("skip_views"))})
        ignored = _listed(given.get("ignore"))
        given["ignore"] = "all" if "all" in ignored else [*ignored, *GEOMETRY_CHECKS]
        try:
            return reconstruct(self._frames, **given)
        except InputError:
            if given.get("center") not in (None, "auto") or given.get("vectors") is not None:
                raise
        result = reconstruct(self._frames, **given | {"center": (self._frames.shape[2] - 1) / 2})
        warn(["the views so far do not show the centre, so the detector's middle stands in for it"])
        return result

    def _push_reference(self, name: str, frame: Array) -> None:
        if self._keywords.get(name) is not None:
            raise ArgumentError(f"this scan was given its `{name}` already. Leave those out to push them")
        values = _as_frame(frame).copy()
        with self._lock:
            if self._references[name] and values.shape != self._references[name][0].shape:
                raise ArgumentError(
                    f"this frame has the shape {values.shape}, but the other {name} have {self._references[name][0].shape}"
                )
            self._references[name].append(values)

    def _allocate(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> np.ndarray:
        if self._keywords.get("memory") is None and self._keywords.get("scratch") is None:
            return np.zeros(shape, dtype)
        # The file has no name, and its room is freed with the array.
        with tempfile.TemporaryFile(dir=self._keywords.get("scratch")) as file:
            return np.memmap(file, dtype, "w+", shape=shape)


def _as_frame(frame: Array) -> np.ndarray:
    values = frame if isinstance(frame, np.ndarray) else on_host(frame, "the frame", "float32")
    if values.ndim != 2 or values.dtype.kind not in "uif":
        raise ArgumentError(
            f"a frame must be [row, column] of real numbers, and this is {values.dtype} of {values.shape}"
        )
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def _listed(value: Any) -> list[Any]:
    return [] if value is None else [value] if isinstance(value, str) else list(value)
