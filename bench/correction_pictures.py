"""Draws the pictures of docs/corrections.md from simulated scans. Usage: correction_pictures.py KALPHA FOLDER."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.image import imsave
from numpy.typing import NDArray

Floats = NDArray[np.float64]

VIEWS, ROWS, SIDE = 480, 96, 320
RANDOM = np.random.default_rng(3)
# A ball with pores: the value, x, y, z and radius of each.
BALLS = [(1.0, 22.0, -14.0, 0.0, 118.0)] + [
    (-1.0, 22 + r * np.cos(2.4 * n), -14 + r * np.sin(2.4 * n), -25.0, 3 + 1.4 * (n % 6))
    for n, r in enumerate(17 * np.sqrt(np.arange(1, 34)))
]


def thickness(degrees: float = 180, columns: int = SIDE, center: float = 159.5, tilt: float = 0) -> Floats:
    down, along = np.arange(ROWS)[:, None] - (ROWS - 1) / 2, np.arange(columns) - center
    off, height = along * np.cos(tilt) - down * np.sin(tilt), along * np.sin(tilt) + down * np.cos(tilt)
    frames = np.zeros((VIEWS, ROWS, columns))
    for frame, angle in zip(frames, np.radians(np.arange(VIEWS) * degrees / VIEWS), strict=True):
        for value, x, y, z, radius in BALLS:
            squares = radius**2 - (off - x * np.cos(angle) - y * np.sin(angle)) ** 2 - (height - z) ** 2
            frame += 2 * value * np.sqrt(np.maximum(squares, 0))
    return frames


def slices(transmission: Floats, photons: float, lines: list[str]) -> Floats:
    """One slice for each line of flags, side by side."""
    with tempfile.TemporaryDirectory() as folder:
        scan, volume, found = Path(folder, "scan.npy"), Path(folder, "volume.npy"), []
        np.save(scan, (RANDOM.poisson(photons * transmission) / photons).astype("f4"))
        for line in lines:
            flags = f"--data transmission --rows 22:23 --size {SIDE} --force {line}".split()
            subprocess.run([sys.argv[1], "recon", scan, *flags, "-o", volume], check=True)
            found.append(np.load(volume)[0])
    return np.hstack(found)


def draw(name: str, image: Floats, value: float) -> None:
    imsave(Path(sys.argv[2], f"{name}.png"), np.round(image / value * 24), cmap="gray", vmin=-12, vmax=40)


half = "--angles 0:180 --center 159.5"
flawed = np.exp(-0.004 * thickness()) * (1 + (RANDOM.random(SIDE) < 0.12) * RANDOM.normal(0, 0.02, SIDE))
flawed[RANDOM.random(flawed.shape) < 2e-4] = 6
draw("rings", slices(flawed, 3e4, [half, f"{half} --zingers --rings vo --ring-width 8"]), 0.004)

frequencies = np.fft.fftfreq(ROWS, 1e-6)[:, None] ** 2 + np.fft.fftfreq(SIDE, 1e-6) ** 2
wave = np.fft.fft2(np.exp(-1e-4 * thickness() * (1 + 100j)))
fringes = np.abs(np.fft.ifft2(wave * np.exp(-1j * np.pi * 6.2e-11 * 0.02 * frequencies))) ** 2
physics = "--delta-beta 100 --energy 20keV --distance 20mm --pixel-size 1um"
draw("phase", slices(fringes, 3e4, [half, f"{half} {physics}"]), 2e-4)

draw("tilt", slices(np.exp(-0.004 * thickness(tilt=0.06)), 1e5, [half, f"{half} --tilt auto"]), 0.004)
