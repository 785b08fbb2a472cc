"""Runs each command in one-liners.md, and checks what it wrote against NumPy."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import tifffile
from numpy.lib.stride_tricks import sliding_window_view

random = np.random.default_rng(5)
scan = random.integers(50, 4000, (4, 30, 41)).astype("u2")
flats = random.integers(4000, 5000, (10, *scan.shape[1:])).astype("u2")
darks = random.integers(90, 110, (5, *scan.shape[1:])).astype("u2")
flat, dark = flats.mean(0), darks.mean(0)
slices = random.normal(0.002, 0.002, (3, 24, 24)).astype("f4")
holes = np.where(random.random(slices.shape) < 0.1, random.choice([np.nan, np.inf], slices.shape), slices)
with h5py.File("scan.h5", "w") as file:
    file.update({"exchange/data": scan, "exchange/data_white": flats, "exchange/data_dark": darks})
for name, values in {"slices": slices, "holes": holes.astype("f4")}.items():
    tifffile.imwrite(f"{name}.tif", values, photometric="minisblack")
scan = scan.astype(float)


def windows(stack):
    return sliding_window_view(np.pad(stack, [(0, 0), (1, 1), (1, 1)], "edge"), (3, 3), axis=(1, 2))


def weighted(stack, weights):
    return (windows(stack) * weights).sum(axis=(3, 4))


median = np.median(windows(scan), axis=(3, 4))
sobel = np.outer([1, 2, 1], [-1, 0, 1])
y, x = np.mgrid[:24, :24] - 11.5
spectrum = np.fft.fftshift(np.fft.fft2(slices), (1, 2))
filtered = spectrum * np.exp(-2 * (np.pi * 1.5 * np.hypot(x - 0.5, y - 0.5) / 24) ** 2)
back = np.fft.ifft2(np.fft.ifftshift(filtered, (1, 2)))
expected = {
    "attenuation": -np.log(np.maximum((scan - dark) / (flat - dark), 1e-6)),
    "finite": np.where(np.isfinite(holes), holes, 0),
    "mask": slices > 0.003,
    "flat": flat,
    "dark": dark,
    "grey": np.rint(np.interp(slices, np.percentile(slices, [0.1, 99.9], method="nearest"), [0, 255])),
    "brightest": slices[1:, 4:20].max(0),
    "spectrum": spectrum,
    "filtered": filtered,
    "back": back,
    "blurred": back.real,
    "hounsfield": 1000 * (slices / 0.0019 - 1),
    "disc": np.where(np.hypot(x, y) <= 12, slices, 0),
    "mirrored": scan[..., ::-1],
    "shifted": np.pad(scan, [(0, 0), (0, 2), (3, 0)])[:, 2:, :-3],
    "undrifted": np.array(
        [
            [np.interp(np.arange(41) + 0.3 * k, range(41), row) for row in frame]
            for k, frame in enumerate(scan)
        ]
    ),
    "steady": scan * np.exp(np.arange(4) / 5000)[:, None, None],
    "smooth": weighted(slices, np.outer([1, 2, 1], [1, 2, 1]) / 16),
    "edges": np.hypot(weighted(slices, sobel), weighted(slices, sobel.T)),
    "despeckled": np.where(scan - median > 500, median, scan),
}

commands = re.findall(
    r"^kalpha (?:fft|calc '.*?').*?(?<!\\)$", Path("one-liners.md").read_text(), re.MULTILINE | re.DOTALL
)
for command in commands:
    arguments = shlex.split(command.replace("\\\n", ""))
    ended = subprocess.run(
        [sys.argv[1], *arguments[1:], "--quiet"], capture_output=True, text=True, check=False
    )
    assert (ended.returncode, ended.stderr) == (0, ""), (command, ended.stderr)
    path = Path(arguments[-1])
    got = tifffile.imread(path) if path.suffix == ".tif" else h5py.File(path)["/entry/data/data"][()]
    right = expected.pop(path.stem)
    assert got.shape == right.shape and np.abs(got - right).max() <= 1e-5 * np.abs(right).max(), command
assert not expected, list(expected)
