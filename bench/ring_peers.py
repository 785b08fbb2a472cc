"""What ring removal leaves of planted stripes, and what it does to a clean slice, beside algotom.

Usage: ring_peers.py KALPHA [COLUMNS]. Both tools' sinograms go through the same reconstruction.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from algotom.prep import removal
from numpy.typing import NDArray

Floats = NDArray[np.float64]

# Shepp and Logan's head in its usual higher contrast: value, half axes, middle, degrees.
HEAD = [
    (1.0, 0.69, 0.92, 0.0, 0.0, 0),
    (-0.8, 0.6624, 0.874, 0.0, -0.0184, 0),
    (-0.2, 0.11, 0.31, 0.22, 0.0, -18),
    (-0.2, 0.16, 0.41, -0.22, 0.0, 18),
    (0.1, 0.21, 0.25, 0.0, 0.35, 0),
    (0.1, 0.046, 0.046, 0.0, 0.1, 0),
    (0.1, 0.046, 0.046, 0.0, -0.1, 0),
    (0.1, 0.046, 0.023, -0.08, -0.605, 0),
    (0.1, 0.023, 0.023, 0.0, -0.606, 0),
    (0.1, 0.023, 0.046, 0.06, -0.605, 0),
]
PEERS: dict[str, Callable[[Floats], Floats]] = {
    "vo": lambda sinogram: removal.remove_all_stripe(sinogram, 3.0, 51, 21),
    "wavelet": lambda sinogram: removal.remove_stripe_based_wavelet_fft(sinogram, 5, 1),
    "mean": lambda sinogram: removal.remove_stripe_based_normalization(sinogram, 15),
}
PHOTONS = 1e5


def head(columns: int) -> Floats:
    angles, places = np.arange(columns)[:, None] * np.pi / columns, (2 * np.arange(columns) + 1) / columns - 1
    sinogram = np.zeros((columns, columns))
    for value, a, b, x, y, degrees in HEAD:
        turned = angles - np.radians(degrees)
        squared = (a * np.cos(turned)) ** 2 + (b * np.sin(turned)) ** 2
        off = places - x * np.cos(angles) - y * np.sin(angles)
        sinogram += 2 * value * a * b * np.sqrt(np.maximum(squared - off**2, 0)) / squared
    return 3 * sinogram


def planted(clean: Floats) -> dict[str, Floats]:
    """The sinogram with each kind of stripe, and with all."""
    random, columns = np.random.default_rng(1), clean.shape[1]

    def offsets(count: int, widths: range) -> Floats:
        line = np.zeros(columns)
        for start in random.integers(columns // 16, columns * 15 // 16, count):
            line[start : start + random.choice(widths)] += random.choice([-1, 1]) * random.uniform(0.03, 0.1)
        return line

    stuck = np.where(offsets(4, range(1, 3)) != 0, 0.4 - clean, 0)
    errors = {
        "narrow": offsets(columns // 20, range(1, 4)) + 0 * clean,
        "wide": offsets(4, range(8, 20)) + 0 * clean,
        "non-linear": offsets(columns // 20, range(1, 3)) * clean,
        "drifting": offsets(columns // 20, range(1, 3)) * np.linspace(0.5, 1.5, len(clean))[:, None],
        "dead": stuck,
    }
    errors["all"] = np.where(stuck != 0, stuck, sum(errors.values()))
    return {kind: clean + error for kind, error in errors.items()}


def reconstruct(program: str, sinograms: list[Floats], rings: str) -> Floats:
    with tempfile.TemporaryDirectory() as folder:
        scan, volume = Path(folder, "scan.npy"), Path(folder, "volume.npy")
        np.save(scan, np.array(sinograms, "f4"))
        middle = str((sinograms[0].shape[1] - 1) / 2)
        flags = ["--sinograms", "--data=attenuation", "--angles=0:180", "--center", middle, "--rings", rings]
        subprocess.run([program, "recon", scan, *flags, "--quiet", "-o", volume], check=True)
        return np.asarray(np.load(volume), float)


def compare(program: str, columns: int) -> dict[str, dict[str, list[float]]]:
    """For each method, ours and algotom's: the change of a clean slice, and the share left of each kind of ring.

    That share is what the stripes still change in the filtered slice, over what they change in the plain one.
    """
    exact = head(columns)
    noisy = -np.log(np.random.default_rng(0).poisson(PHOTONS * np.exp(-exact)) / PHOTONS)
    striped = planted(noisy)
    sinograms, results = [exact, noisy, *striped.values()], {}
    plain = reconstruct(program, sinograms, "none")
    y, x = np.mgrid[:columns, :columns] - (columns - 1) / 2

    def size(image: Floats) -> float:
        return float(np.linalg.norm(image[np.hypot(x, y) < columns / 2]))

    for method, peer in PEERS.items():
        theirs = [-np.log(np.maximum(peer(np.exp(-sinogram).astype("f4")), 1e-6)) for sinogram in sinograms]
        both = [reconstruct(program, sinograms, method), reconstruct(program, theirs, "none")]
        results[method] = {"harm": [size(slices[0] - plain[0]) / size(plain[0]) for slices in both]}
        for at, kind in enumerate(striped, 2):
            results[method][kind] = [
                size(slices[at] - slices[1]) / size(plain[at] - plain[1]) for slices in both
            ]
    return results


if __name__ == "__main__":
    for name, row in compare(sys.argv[1], int(sys.argv[2]) if sys.argv[2:] else 512).items():
        print(name, *(f"{kind} {ours:.1%} ({theirs:.1%})" for kind, (ours, theirs) in row.items()), sep=", ")
