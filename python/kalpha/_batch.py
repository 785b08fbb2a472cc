"""Many scans in one call. The work is done by the `kalpha` command, in a process of its own."""

from __future__ import annotations

import json
import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from ._command import flags_of, start
from ._errors import ArgumentError, Finding, InputError, findings_of
from ._keywords import ReconKeywords, check
from ._naming import public
from ._scans import _paths
from ._types import Path

if TYPE_CHECKING:
    from typing_extensions import Unpack

USAGE_STATUS = 2
"""The exit status of a command whose flags are wrong."""


@public
@dataclass(frozen=True, kw_only=True)
class Outcome:
    """What has become of one scan of a batch. Its messages name the command's flags, which the keywords are spelt after."""

    input: str
    """The scan's name."""
    output: str | None
    """The volume's name, unless the scan has failed."""
    center: float | None
    """The column of the axis that was used."""
    warnings: list[str]
    """All that makes the slices less than right."""
    findings: list[Finding]
    """What the checks of the scan against itself have found."""
    error: str | None
    """The reason why the scan has failed, if it has."""


def _run(
    command: str,
    inputs: Any,
    of_command: dict[str, Any],
    keywords: Mapping[str, Any],
    each: Callable[[Outcome], object],
) -> None:
    """Runs a command, and calls `each` with the outcome of each scan as it comes."""
    paths = [os.fspath(path) for path in _paths(inputs)]
    if not paths:
        raise ArgumentError("a batch is for scans in files. Give their names")
    given = dict(keywords)
    of_command["force"] = given.pop("force", False)
    with tempfile.TemporaryDirectory(prefix="kalpha-batch-") as folder:
        process = start([command, *flags_of(of_command, given, folder), "--", *paths])
        try:
            for line in process.stdout or []:
                told = json.loads(line)
                if "input" not in told and "inputs" not in told:
                    raise (ArgumentError if process.wait() == USAGE_STATUS else InputError)(told["error"])
                each(_outcome(told))
            if (status := process.wait()) not in (0, 1, USAGE_STATUS):
                raise InputError(
                    f"the batch was stopped, with the exit status {status}. Call it again to go on"
                )
        finally:
            process.terminate()
            process.communicate()


def _outcome(told: Mapping[str, Any]) -> Outcome:
    return Outcome(
        input=told.get("input") or told["inputs"][0],
        output=told.get("output"),
        center=told.get("center"),
        warnings=told.get("warnings", []),
        findings=findings_of(told.get("findings", [])),
        error=told.get("error"),
    )


def reconstruct_all(
    scans: Path | Sequence[Path],
    output: Path,
    *,
    config: Path | None = None,
    table: Path | None = None,
    index: Path | None = None,
    device: str | None = None,
    **keywords: Unpack[ReconKeywords],
) -> list[Outcome]:
    """Reconstructs scans as ``kalpha recon`` does a batch. It goes on after a scan that fails, and skips those that are finished.

    Parameters
    ----------
    scans
        The names of the scans, or a glob.
    output
        The name of each volume, in which ``{name}``, ``{parent}`` and ``{entry}`` stand for those of the scan.
    config, table
        A settings file, and a CSV table with settings for each scan.
    index
        The web page that lists the scans. The default is ``index.html`` in the folder of the volumes.
    device
        The name of the device, such as ``"cuda:1"``.
    **keywords
        Those of `reconstruct`. ``entry="all"`` takes each scan of a file.
    """
    check("reconstruct_all", keywords, ReconKeywords)
    outcomes: list[Outcome] = []
    of_command = {"output": output, "config": config, "table": table, "index": index, "device": device}
    _run("recon", scans, of_command, keywords, outcomes.append)
    return outcomes


def watch(
    folder: Path | Sequence[Path],
    output: Path,
    *,
    each: Callable[[Outcome], object] | None = None,
    settle: float | None = None,
    timeout: float | None = None,
    until_idle: float | None = None,
    config: Path | None = None,
    table: Path | None = None,
    index: Path | None = None,
    device: str | None = None,
    **keywords: Unpack[ReconKeywords],
) -> None:
    """Reconstructs each new scan of a folder once it is whole, as ``kalpha watch`` does. It returns only with `until_idle`.

    Parameters
    ----------
    folder
        The folder in which the scans appear, or a glob of them.
    each
        Is called with the `Outcome` of each scan. An exception from it, or Ctrl-C, ends the watch.
    settle, timeout
        The seconds without a change after which a scan counts as whole (10), and after which one that is not counts as stalled (300).
    until_idle
        Return when there has been nothing to do or to wait for in this many seconds.
    output, config, table, index, device, **keywords
        See `reconstruct_all`.
    """
    check("watch", keywords, ReconKeywords)
    of_command: dict[str, Any] = {
        "output": output,
        "config": config,
        "table": table,
        "index": index,
        "device": device,
    }
    of_command |= {"settle": settle, "timeout": timeout, "until_idle": until_idle}
    _run("watch", folder, of_command, keywords, each or (lambda _: None))
