"""Times total variation at low dose beside mbirtorch, and gives the error of each. Neither gets any setting.

Usage: low_dose_peers.py [COLUMNS ROWS VIEWS PHOTONS], with `mbirtorch` installed. The default is 1024 64 768 1000.
The sample is a rod with round pores. Both programs take and return NumPy arrays, and each is timed on its second run.
"""

import sys
import time
from collections.abc import Callable

import kalpha
import mbirtorch
import numpy as np

ROD_SHARE = 0.45
VOXELS_PER_PORE = 20_000


def porous_rod(columns: int, rows: int) -> np.ndarray:
    """Attenuation per voxel. A ray through the middle of the solid rod would keep e^-2 of the beam."""
    random = np.random.default_rng(0)
    radius = ROD_SHARE * columns
    from_axis = np.hypot(*(np.indices((columns, columns)) - (columns - 1) / 2))
    solid = np.repeat(np.clip(radius + 0.5 - from_axis, 0, 1)[None].astype(np.float32), rows, axis=0)
    for _ in range(solid.size // VOXELS_PER_PORE):
        pore_radius = random.uniform(2, 2 + columns / 100)
        middle = random.uniform(0, solid.shape)
        box = tuple(slice(max(int(at - pore_radius - 1), 0), int(at + pore_radius + 2)) for at in middle)
        offsets = np.indices(solid[box].shape).T + [part.start for part in box] - middle
        solid[box] *= np.clip(np.linalg.norm(offsets, axis=-1).T - pore_radius + 0.5, 0, 1)
    return np.asarray(solid / radius, np.float32)


def least_error(volume: np.ndarray, truth: np.ndarray) -> float:
    """The relative L2 error, in whichever orientation of the slices fits best, since the programs' axes differ."""
    turned = (np.rot90(volume[:, ::flip], turns, (1, 2)) for flip in (1, -1) for turns in range(4))
    return min(float(np.linalg.norm(one - truth) / np.linalg.norm(truth)) for one in turned)


def show(name: str, reconstruct: Callable[[], np.ndarray], truth: np.ndarray) -> None:
    reconstruct()
    started = time.perf_counter()
    volume = reconstruct()
    seconds = time.perf_counter() - started
    print(f"{name}: {seconds:.2f} s, error {100 * least_error(volume, truth):.1f}%", flush=True)


def main(columns: int = 1024, rows: int = 64, views: int = 768, photons: int = 1000) -> None:
    truth = porous_rod(columns, rows)
    angles = np.arange(views) * np.pi / views
    geometry = kalpha.ParallelBeam(angles, columns, rows)
    counts = np.random.default_rng(1).poisson(photons * np.exp(-kalpha.project(truth, geometry)))
    data = -np.log(np.maximum(counts, 1) / photons).astype(np.float32)

    plan = kalpha.ReconPlan(geometry, method="tv")
    show("kalpha", lambda: plan.run(data), truth)
    model = mbirtorch.ParallelBeamModel(data.shape, angles)
    model.set_params(verbose=0)
    weights = mbirtorch.gen_weights(data, weight_type="transmission")
    show(
        "mbirtorch", lambda: model.recon(data, weights=weights, print_logs=False)[0].transpose(2, 0, 1), truth
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
