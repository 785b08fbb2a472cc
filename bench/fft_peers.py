"""Times `kalpha bench fft` beside cuFFT (through CuPy) on a GPU, or beside ducc0 on the CPU.

Usage: fft_peers.py DEVICE, with `kalpha` on the path. Both sides transform forward and out of place.
"""

import json
import os
import statistics
import subprocess
import sys

import numpy as np
from timing import REPEATS, median_ms


def cufft_ms(shape: list[int], dtype: str) -> float:
    import cupy
    from cupyx.scipy.fft import get_fft_plan

    values = (cupy.random.random(shape, "f4") + 1j * cupy.random.random(shape, "f4")).astype(dtype)
    spectrum = cupy.empty_like(values)
    plan = get_fft_plan(values, axes=tuple(range(1 - len(shape), 0)))

    def run() -> None:
        plan.fft(values, spectrum, cupy.cuda.cufft.CUFFT_FORWARD)
        cupy.cuda.runtime.deviceSynchronize()

    return median_ms(run)


def ducc_ms(shape: list[int], dtype: str) -> float:
    import ducc0

    values = np.random.default_rng(0).random(shape, np.float32).astype(dtype)
    spectrum = np.empty_like(values)
    axes, threads = tuple(range(1, len(shape))), len(os.sched_getaffinity(0))
    return median_ms(lambda: ducc0.fft.c2c(values, axes=axes, out=spectrum, nthreads=threads))


def main(device: str) -> None:
    command = ["kalpha", "bench", "fft", f"--device={device}", f"--repeats={REPEATS}", "--json"]
    results = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["results"]
    name, peer_ms = ("ducc0", ducc_ms) if device == "cpu" else ("cuFFT", cufft_ms)
    ratios = []
    for result in results:
        ours, theirs = 1e3 * result["seconds"], peer_ms(result["shape"], result["dtype"])
        ratios.append(theirs / ours)
        print(f"{result['dtype']} {result['shape']}: kalpha {ours:.3f} ms, {name} {theirs:.3f} ms")
    print(f"geometric mean: {statistics.geometric_mean(ratios):.2f} times the speed of {name}")


if __name__ == "__main__":
    main(sys.argv[1])
