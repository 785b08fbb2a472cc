"""Measures the figures of docs/large-scans.md. Usage: large_scans.py KALPHA FOLDER [SIDE].

FOLDER should be a RAM disk with room for 70 GB, at the default side of 2048.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

KALPHA, FOLDER = sys.argv[1], Path(sys.argv[2])
SIDE = int(sys.argv[3]) if sys.argv[3:] else 2048
ROWS = SIDE * 5 // 4
BUDGET = f"{2048 * SIDE**2 // 2048**2}MiB"
PHASE = "--zingers --rings vo --delta-beta 100 --energy 20keV --distance 50mm --pixel-size 1um"


def write_scan() -> None:
    scan = np.lib.format.open_memmap(FOLDER / "scan.npy", "w+", "u2", (SIDE, ROWS, SIDE))
    places, noise = (
        np.linspace(-1, 1, SIDE),
        np.random.default_rng(0).integers(0, 200, (ROWS + SIDE, SIDE), "u2"),
    )
    for view in range(SIDE):
        chord = np.sqrt(np.maximum(0.4 - (places - 0.2 * np.cos(np.pi * view / SIDE)) ** 2, 0))
        np.add(noise[view:][:ROWS], (2e4 * np.exp(-chord)).astype("u2"), out=scan[view])
    np.save(FOLDER / "flat.npy", np.full((ROWS, SIDE), 20100, "u2"))


def start(flags: str) -> subprocess.Popen[bytes]:
    scan = f"scan.npy --flats flat.npy --angles 0:180 --center {(SIDE - 1) / 2} -o out --json"
    command = [KALPHA, "recon", *f"{scan} {flags}".split()]
    return subprocess.Popen(command, cwd=FOLDER, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


def device_mib() -> int:
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return int(subprocess.check_output(query).split()[0]) if shutil.which(query[0]) else 0


def measure(flags: str) -> None:
    running, host, device = start(flags), 0, 0
    while running.poll() is None:
        status = Path(f"/proc/{running.pid}/status").read_text().partition("VmHWM:")[2].split()
        host, device = int(status[0]) // 1024 if status else host, max(device, device_mib())
        time.sleep(0.05)
    summary = json.loads(running.communicate()[0])
    shown = {
        key: summary.get(key) for key in ["seconds", "slab_rows", "kept_slices", "error"] if summary.get(key)
    }
    print(f"{flags}: {shown}, host {host} MiB, device {device} MiB", flush=True)
    shutil.rmtree(FOLDER / "out", ignore_errors=True)


write_scan()
budgets = f"--memory {BUDGET} --device-memory {BUDGET}"
for line in ["--rows 0:4 --size 8", f"--rows 0:4 {PHASE}"]:
    measure(line)
for line in [f"--rows 0:{ROWS // 10}", "", f"--rows 0:{ROWS // 10} {PHASE}", PHASE]:
    measure(f"{budgets} {line}")
for line in [
    "--method fbp",
    "--method cgls --iterations 2",
    "--method tv --iterations 2 --rows 0:8",
    "--bits 16",
]:
    measure(f"{budgets} {'' if '--rows' in line else '--rows 0:64'} {line}")
measure("")
stopped = start("")
time.sleep(2)
asked = time.time()
os.kill(stopped.pid, signal.SIGINT)
print(stopped.communicate()[0], f"after {time.time() - asked:.2f} s")
measure("")
for name in ["scan.npy", "flat.npy"]:
    (FOLDER / name).unlink()
