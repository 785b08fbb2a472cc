"""Times `kalpha bench calc` beside CuPy on a GPU, or beside numexpr on the CPU.

Usage: calc_peers.py DEVICE, with `kalpha` on the path. Both sides write into an array that exists.
"""

import json
import os
import subprocess
import sys

import numpy as np
from timing import REPEATS, median_ms

LEVELS = [(100, 3900), (4500, 5500), (90, 110)]


def cupy_ms(shape: list[int]) -> float:
    import cupy

    stacks = [cupy.random.uniform(low, high, shape, "f4") for low, high in LEVELS]
    out = cupy.empty_like(stacks[0])
    kernel = cupy.ElementwiseKernel("T r, T f, T d", "T o", "o = -log(max((r - d) / (f - d), 1e-6f))")

    def run() -> None:
        kernel(*stacks, out)
        cupy.cuda.runtime.deviceSynchronize()

    return median_ms(run)


def numexpr_ms(shape: list[int]) -> float:
    import numexpr

    numexpr.set_num_threads(len(os.sched_getaffinity(0)))
    random = np.random.default_rng(0)
    r, f, d = (low + (high - low) * random.random(shape, np.float32) for low, high in LEVELS)
    names, out = {"r": r, "f": f, "d": d, "least": np.float32(1e-6)}, np.empty_like(r)
    return median_ms(lambda: numexpr.evaluate("-log(maximum((r - d) / (f - d), least))", names, out=out))


def main(device: str) -> None:
    command = ["kalpha", "bench", "calc", f"--device={device}", f"--repeats={REPEATS}", "--json"]
    [result] = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["results"]
    name, peer_ms = ("numexpr", numexpr_ms) if device == "cpu" else ("CuPy", cupy_ms)
    ours, theirs = 1e3 * result["seconds"], peer_ms(result["shape"])
    rate = result["gb_per_second"]
    print(f"{result['shape']}: kalpha {ours:.3f} ms, {rate:.0f} GB/s")
    print(
        f"{name} {theirs:.3f} ms, {rate * ours / theirs:.0f} GB/s; kalpha has {theirs / ours:.2f} times its speed"
    )


if __name__ == "__main__":
    main(sys.argv[1])
