"""Draws docs/solvers.png: each method on 60 noisy views of some ellipses, with its error.

Usage: solver_picture.py PICTURE, with `kalpha` on the path.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.float64]

SIZE, VIEWS, NOISE = 256, 60, 0.02
# The value, the middle, the two radii and the turn in degrees. The slice runs from -1 to 1.
ELLIPSES = [
    (1.6, 0.02, -0.01, 0.72, 0.84, 12),
    (-0.9, 0, 0, 0.65, 0.78, 12),
    (0.5, -0.3, 0.05, 0.05, 0.42, 0),
    (0.5, -0.05, 0.38, 0.22, 0.05, 0),
    (-0.7, 0.27, -0.25, 0.12, 0.22, -35),
    (0.15, 0.35, 0.2, 0.13, 0.1, 20),
    (1.2, -0.08, -0.52, 0.03, 0.03, 0),
]
METHODS = ["fbp", "sirt", "cgls --iterations 10", "mlem", "tv"]


def phantom() -> tuple[Image, Image]:
    """The slice, each voxel the mean of 16 points, and its exact line integrals."""
    y, x = (np.mgrid[: 4 * SIZE, : 4 * SIZE] + 0.5) / (2 * SIZE) - 1
    angles, columns = np.arange(VIEWS)[:, None] * np.pi / VIEWS, (np.arange(SIZE) + 0.5) * 2 / SIZE - 1
    points, integrals = np.zeros_like(x), np.zeros((VIEWS, SIZE))
    for value, middle_x, middle_y, a, b, degrees in ELLIPSES:
        turn = np.radians(degrees)
        own = (x - middle_x + 1j * (-y - middle_y)) * np.exp(-1j * turn)
        points += value * ((own.real / a) ** 2 + (own.imag / b) ** 2 < 1)
        width = (a * np.cos(angles - turn)) ** 2 + (b * np.sin(angles - turn)) ** 2
        distance = columns - middle_x * np.cos(angles) - middle_y * np.sin(angles)
        integrals += 2 * value * a * b / width * np.sqrt(np.maximum(width - distance**2, 0))
    return points.reshape(SIZE, 4, SIZE, 4).mean(axis=(1, 3)) * 2 / SIZE, integrals


def main(picture: str) -> None:
    truth, integrals = phantom()
    noise = NOISE * np.sqrt(np.mean(integrals**2)) * np.random.default_rng(0).standard_normal(integrals.shape)
    panels = {"phantom": truth}
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "views.npy"), integrals + noise)
        for method in METHODS:
            flags = (
                f"--data attenuation --sinograms --angles 0:180 --center {(SIZE - 1) / 2} --method {method}"
            )
            subprocess.run(
                f"kalpha recon views.npy {flags} -o out.npy --force".split(), cwd=folder, check=True
            )
            [result] = np.load(Path(folder, "out.npy"))
            panels[f"{method}: {np.linalg.norm(result - truth) / np.linalg.norm(truth):.0%}"] = result
    figure, places = plt.subplots(2, 3, figsize=(7.8, 5.7), layout="constrained")
    for place, (title, values) in zip(places.flat, panels.items(), strict=True):
        place.imshow(values, cmap="gray", vmin=0, vmax=truth.max())
        place.set_title(title)
        place.axis("off")
    figure.savefig(picture, dpi=100)


if __name__ == "__main__":
    main(sys.argv[1])
