"""Times kalpha's CPU paths beside tomoxide and ASTRA, on one scan and one machine.

Usage: cpu_peers.py SCAN.h5, with `kalpha` and `tomoxide` on the path and `astra-toolbox` installed.
The scan is in Data Exchange HDF5, with its axis in the middle. docs/performance.md has the method.
"""

import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import astra
import h5py
import numpy as np


def command_seconds(command: list[str], scan: Path, repeats: int) -> float:
    """The median time of a command whose last argument, added here, is a new output beside the scan."""
    seconds = []
    for _ in range(repeats):
        with tempfile.TemporaryDirectory(dir=scan.parent) as folder:
            started = time.perf_counter()
            subprocess.run([*command, f"{folder}/slices"], check=True, capture_output=True)
            seconds.append(time.perf_counter() - started)
    return statistics.median(seconds)


def astra_seconds(views: int, columns: int) -> float:
    """The backprojection of one slice, without its filter. ASTRA's CPU code has one thread."""
    angles = np.linspace(0, np.pi, views, endpoint=False)
    beam = astra.create_proj_geom("parallel", 1.0, columns, angles)
    projector = astra.create_projector("linear", beam, astra.create_vol_geom(columns, columns))
    sinogram = np.random.default_rng(0).random((views, columns), np.float32)
    started = time.perf_counter()
    astra.create_backprojection(sinogram, projector)
    return time.perf_counter() - started


def main(scan: Path) -> None:
    with h5py.File(scan) as file:
        views, rows, columns = file["exchange/data"].shape
    recon = ["recon", str(scan), f"--center={(columns - 1) / 2}"]
    ours = command_seconds(["kalpha", *recon, "--device=cpu", "--output"], scan, 5)
    theirs = command_seconds(
        ["tomoxide", *recon, "--backend=cpu", "--algorithm=fourierrec", "--output"], scan, 1
    )
    print(
        f"whole command, {rows} rows: kalpha {ours:.2f} s, tomoxide {theirs:.1f} s, {theirs / ours:.0f} times"
    )

    bench = [
        "kalpha",
        "bench",
        "fbp",
        "--device=cpu",
        f"--view-count={views}",
        f"--detector-columns={columns}",
        "--repeats=1",
    ]
    report = json.loads(subprocess.run([*bench, "--json"], check=True, capture_output=True).stdout)
    ours, theirs = report["results"][0]["ms_per_slice"] / 1000, astra_seconds(views, columns)
    print(f"direct, a slice: kalpha {ours:.2f} s, ASTRA {theirs:.1f} s, {theirs / ours:.0f} times")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
