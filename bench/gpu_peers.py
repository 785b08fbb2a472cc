"""Times the Python package beside ASTRA, nabu, ToMoBAR and cuFFT, in one process on one CUDA device.

Usage: gpu_peers.py [WORKLOAD...]. It needs CuPy; a peer that is not installed is left out. Arrays are on the device and
plans are made, except in `numpy`.
"""

import sys
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import cupy
import kalpha
import numpy as np
from timing import median_ms

SIDE, SLICES = 2048, 64
THETA = np.linspace(0, np.pi, SIDE, endpoint=False)
CUBE = 1024
TURN = np.linspace(0, 2 * np.pi, CUBE, endpoint=False)
DISC = {"value": 1e-3, "radius": 500.0, "x": 200.0}

Work = Callable[[], object]
Entrant = tuple[str, Callable[[], Work]]


def disc_views(rows: int, library: Any = cupy) -> Any:
    away = np.arange(SIDE) - (SIDE - 1) / 2 - DISC["x"] * np.cos(THETA)[:, None]
    chords = 2 * DISC["value"] * np.sqrt(np.maximum(DISC["radius"] ** 2 - away**2, 0))
    return library.asarray(chords, "f4")[:, None].repeat(rows, axis=1)


def checked(work: Callable[[], Any]) -> Work:
    middle = SIDE // 2
    inside = work()[-1, middle - 50 : middle + 50, middle : middle + 400]
    assert abs(float(inside.mean()) / DISC["value"] - 1) < 0.005, "the disc has the wrong value"
    return work


def ours(**method: Any) -> Work:
    plan = kalpha.ReconPlan(kalpha.ParallelBeam(THETA, SIDE, SLICES), device="cuda", **method)
    return checked(partial(plan.run, disc_views(SLICES)))


def our_pair() -> Work:
    projector = kalpha.Projector(kalpha.ParallelBeam(THETA, SIDE, SLICES), device="cuda")
    views = disc_views(SLICES)
    return lambda: projector.forward(projector.adjoint(views))


def astra_parallel(is_pair: bool) -> Work:
    import astra
    from astra import experimental

    views = astra.create_proj_geom("parallel3d", 1.0, 1.0, SLICES, SIDE, THETA)
    projector = astra.create_projector("cuda3d", views, astra.create_vol_geom(SIDE, SIDE, SLICES))
    sinograms, volume = disc_views(SLICES).swapaxes(0, 1).copy(), cupy.zeros((SLICES, SIDE, SIDE), "f4")
    projected = cupy.zeros_like(sinograms)

    def work() -> None:
        experimental.direct_BP3D(projector, volume, sinograms)
        if is_pair:
            experimental.direct_FP3D(projector, volume, projected)

    return work


def tomobar() -> Work:
    from tomobar.methodsDIR_CuPy import RecToolsDIRCuPy

    tool = RecToolsDIRCuPy(SIDE, 0, SLICES, 0.0, THETA.astype("f4"), SIDE)
    return partial(tool.FOURIER_INV, disc_views(SLICES).swapaxes(0, 1).copy(), filter_type="ramp")


def nabu() -> Work:
    from nabu.reconstruction.fbp import CudaBackprojector

    tool, image = CudaBackprojector((SIDE, SIDE), angles=THETA), cupy.zeros((SIDE, SIDE), "f4")
    sinograms = disc_views(SLICES).swapaxes(0, 1).copy()
    return lambda: [tool.fbp(sinogram, output=image) for sinogram in sinograms]


def cone_work(name: str) -> Work:
    geometry = kalpha.ConeBeam(TURN, CUBE, CUBE, source_axis=3 * CUBE, source_detector=6 * CUBE, pixel_size=2)
    ones = cupy.ones((CUBE,) * 3, "f4")
    if name == "fdk":
        return partial(kalpha.ReconPlan(geometry, device="cuda").run, ones)
    projector = kalpha.Projector(geometry, device="cuda")
    return lambda: projector.adjoint(projector.forward(ones))


def astra_cone(name: str) -> Work:
    import astra
    from astra import experimental

    views, grid = (
        astra.create_proj_geom("cone", 2.0, 2.0, CUBE, CUBE, TURN, 3 * CUBE, 3 * CUBE),
        astra.create_vol_geom(CUBE, CUBE, CUBE),
    )
    volume, frames = cupy.ones((CUBE,) * 3, "f4"), cupy.ones((CUBE,) * 3, "f4")
    if name == "fdk":
        links = {
            "ProjectionDataId": astra.data3d.link("-sino", views, frames),
            "ReconstructionDataId": astra.data3d.link("-vol", grid, volume),
        }
        return partial(astra.algorithm.run, astra.algorithm.create({"type": "FDK_CUDA", **links}))
    projector = astra.create_projector("cuda3d", views, grid)
    return lambda: [
        step(projector, volume, frames) for step in (experimental.direct_FP3D, experimental.direct_BP3D)
    ]


def transform(library: Any) -> Work:
    return partial(library.fft2, cupy.ones((SLICES, SIDE, SIDE), "c8"))


def from_the_host() -> Work:
    given = {"angles": THETA, "center": (SIDE - 1) / 2, "device": "cuda"}
    return checked(partial(kalpha.reconstruct, disc_views(512, np), **given))


WORKLOADS: dict[str, list[Entrant]] = {
    "fourier": [("kalpha", partial(ours, method="fourier")), ("ToMoBAR", tomobar)],
    "fbp": [
        ("kalpha", partial(ours, method="fbp")),
        ("nabu", nabu),
        ("ASTRA, with no filter", partial(astra_parallel, False)),
    ],
    "pair": [("kalpha", our_pair), ("ASTRA", partial(astra_parallel, True))],
    "cone-fdk": [("kalpha", partial(cone_work, "fdk")), ("ASTRA", partial(astra_cone, "fdk"))],
    "cone-pair": [("kalpha", partial(cone_work, "pair")), ("ASTRA", partial(astra_cone, "pair"))],
    "fft": [("kalpha", partial(transform, kalpha.fft)), ("cuFFT", partial(transform, cupy.fft))],
    "numpy": [("kalpha, 512 slices", from_the_host)],
}


def timings(entrants: list[Entrant]) -> Iterator[str]:
    for name, prepare in entrants:
        try:
            work = prepare()
        except ImportError as cause:
            yield f"{name}: left out ({cause})"
            continue
        yield f"{name}: {median_ms(partial(waited_for, work), repeats=3):.2f} ms"
        del work
        cupy.get_default_memory_pool().free_all_blocks()


def waited_for(work: Work) -> None:
    work()
    cupy.cuda.runtime.deviceSynchronize()


if __name__ == "__main__":
    for workload in sys.argv[1:] or WORKLOADS:
        for line in timings(WORKLOADS[workload]):
            print(f"{workload}, {line}", flush=True)
