"""The viewer, which runs as `kalpha view` in a process of its own."""

from __future__ import annotations

import html
import json
import os
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ._arrays import Array
from ._command import flags_of, saved, start, with_values
from ._errors import ArgumentError, InputError
from ._keywords import ReconKeywords, check
from ._naming import public
from ._scans import Scan, _paths
from ._types import Path

if TYPE_CHECKING:
    from typing import Self, Unpack


@public
class Viewer:
    """A running viewer, from `view`; its own constructor is private. In a notebook, it shows itself in the cell.

    It ends with `close`, with the end of a ``with`` block, or with Python.
    """

    url: str
    """The page's address. It holds the token, so give it to nobody else."""

    def __init__(self, words: Sequence[str], folder: tempfile.TemporaryDirectory[str]) -> None:
        self._process = start(["view", "--until-input-ends", *words])
        self._end = weakref.finalize(self, _end, self._process, folder)
        line = self._process.stdout.readline() if self._process.stdout else ""
        started = json.loads(line or '{"error": "the viewer has not started"}')
        if "error" in started:
            self.close()
            raise (ArgumentError if self._process.returncode == 2 else InputError)(started["error"])
        self.url = started["url"]
        _RUNNING.add(self)

    def close(self) -> None:
        """Ends the viewer, and removes its copies of arrays."""
        _RUNNING.discard(self)
        self._end()

    def wait(self) -> None:
        """Keeps a script from ending, until Ctrl-C."""
        try:
            self._process.wait()
        except KeyboardInterrupt:
            self.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<kalpha.Viewer at {self.url}>"

    def _repr_html_(self) -> str:
        url = html.escape(self.url)
        frame = f'<iframe src="{url}" title="kalpha" allow="clipboard-write" style="width: 100%; height: 720px; border: 0"></iframe>'
        return f'{frame}<a href="{url}" target="_blank" rel="noopener">Open in a tab of its own</a>'


_RUNNING: set[Viewer] = set()
"""A viewer goes on though nothing else refers to it, as when it is the last line of a cell."""


def _end(process: subprocess.Popen[str], folder: tempfile.TemporaryDirectory[str]) -> None:
    try:
        process.communicate(timeout=5)
    except subprocess.TimeoutExpired:
        # A process that was forked from this one holds the viewer's input open.
        process.terminate()
        process.communicate()
    folder.cleanup()


def view(
    source: Scan | Path | Sequence[Path] | Array | None = None,
    *,
    volume: bool = False,
    follow: bool = False,
    port: int | None = None,
    browser: bool | None = None,
    device: str | None = None,
    **keywords: Unpack[ReconKeywords],
) -> Viewer:
    """Shows a scan or a volume in a page, where every option of its reconstruction can be tuned. It returns at once.

    Parameters
    ----------
    source
        A scan as for `reconstruct`, or a volume. An array is a volume, unless `angles` or `vectors` are given. Arrays are
        copied to temporary files. Without a source, the page offers the scans of the working folder.
    volume
        Takes a file as a volume, though kalpha has not written it.
    follow
        Shows a scan in files as it grows, while its frames arrive.
    port
        The port to listen on, such as the one that an SSH tunnel forwards. The default is any that is free.
    browser
        Whether to open the page in a browser. The default is to do so outside a notebook.
    device
        The name of the device, such as ``"cuda:1"``.
    **keywords
        Those of `reconstruct`. The page starts with them.
    """
    check("view", keywords, ReconKeywords)
    given: dict[str, Any] = dict(keywords)
    if isinstance(source, Scan):
        source, own = source._anchored()
        given = own | given
    given = with_values(given)
    folder = tempfile.TemporaryDirectory(prefix="kalpha-view-")
    inputs = [] if source is None else [os.fspath(path) for path in _paths(source)]
    if source is not None and not inputs:
        inputs = [saved(source, "array", folder.name)]
        volume = not given.keys() & {"angles", "vectors"}
        given = given if volume else _defaults_of_array(np.load(inputs[0], mmap_mode="r"), given) | given
    opens_browser = "ipykernel" not in sys.modules if browser is None else browser
    words = flags_of({"follow": follow, "port": port, "device": device}, given, folder.name)
    words += ["--volume"] * volume + ["--no-open"] * (not opens_browser)
    return Viewer([*words, "--", *inputs], folder)


def _defaults_of_array(views: np.ndarray, given: Mapping[str, Any]) -> dict[str, Any]:
    """What `open_scan` takes an array to be, and the command would not."""
    is_attenuation = views.dtype.kind == "f" and not given.keys() & {"flats", "darks", "keys", "air"}
    return ({"data": "attenuation"} if is_attenuation else {}) | (
        {"sinograms": True} if views.ndim == 2 else {}
    )
