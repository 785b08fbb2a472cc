"""How much the ring filters change scans without stripes, and what they leave of the rings of real scans.

Usage: ring_harm.py KALPHA. The real scans are taken from KALPHA_TEST_DATA, if that is set.
"""

import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import tifffile
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter, gaussian_filter1d, map_coordinates

Floats = NDArray[np.float64]
# A cylinder parallel to the axis: x, y, radius and attenuation. The unit of length is the radius of the field.
Rod = tuple[float, float, float, float]

METHODS = ["vo", "wavelet", "mean"]
PHOTONS = 2e4
BODY: list[Rod] = [(0.05, -0.03, 0.7, 1), (0.3, 0.2, 0.15, 1), (-0.35, 0.1, 0.08, -0.7)]
WIRE: list[Rod] = [*BODY, (0.005, 0.01, 0.05, 5)]
TUBE: list[Rod] = [*BODY, (0, 0, 0.94, 2), (0, 0, 0.86, -2)]
LAYERS: list[Rod] = [(0.1, 0.12, 0.05, 1), *((0, 0, 0.56 - 0.04 * n, 2 * (-1) ** n) for n in range(13))]
DISPLACED_TUBE: list[Rod] = [*BODY, (0.01, 0.03, 0.9, 2), (0.01, 0.03, 0.86, -2)]


@dataclass
class Scan:
    attenuation: Floats
    """Its axes are view, row and column."""
    flags: str


def sinogram(
    rods: list[Rod], degrees: Floats, columns: int, center: float, field: float, source: float = np.inf
) -> Floats:
    """Exact line integrals. The radius of the `field` and the distance of a fan's `source` are in pixels at the axis."""
    angles = np.radians(degrees)[:, None]
    places = ((np.arange(2 * columns) - 0.5) / 2 - center) / field
    slopes = places * field / source
    rays = np.zeros((len(degrees), 2 * columns))
    for x, y, radius, value in rods:
        across = x * np.cos(angles) + y * np.sin(angles)
        along = y * np.cos(angles) - x * np.sin(angles)
        miss = (places + slopes * along - across) / np.hypot(1, slopes)
        rays += 2 * value * np.sqrt(np.maximum(radius**2 - miss**2, 0))
    return np.asarray(rays[:, ::2] + rays[:, 1::2]) / 2


def noisy(attenuation: Floats) -> Floats:
    return -np.log(np.random.default_rng(0).poisson(PHOTONS * np.exp(-attenuation)) / PHOTONS)


def with_fringes(attenuation: Floats) -> Floats:
    """What is seen 50 mm behind a sample with a δ/β of 200, at 20 keV with pixels of 1 µm."""
    frequencies = np.fft.fftfreq(attenuation.shape[1], 1e-6)
    propagator = np.exp(-1j * np.pi * 6.2e-11 * 0.05 * frequencies**2)
    wave = np.fft.ifft(np.fft.fft(np.exp(-attenuation * (0.5 + 100j))) * propagator)
    return np.asarray(-np.log(gaussian_filter1d(abs(wave) ** 2, 0.7)))


def sound_scans() -> dict[str, Scan]:
    """Simulated scans that have no stripes."""
    half_turn = np.linspace(0, 180, 200, endpoint=False)
    full_turn = np.linspace(0, 360, 300, endpoint=False)
    usual = "--angles 0:180 --center 130.3"
    fan = "--beam fan --source-axis 400mm --source-detector 800mm --pixel-size 2mm"
    phase = "--delta-beta 200 --energy 20keV --distance 50mm --pixel-size 1um"

    def row(rods: list[Rod]) -> Floats:
        return sinogram(rods, half_turn, 256, 130.3, 120)[:, None]

    tilted_centers = 64 + np.tan(np.radians(8)) * (np.arange(96) - 47.5)
    tilted = np.stack([sinogram(WIRE, half_turn[::2], 128, center, 55) for center in tilted_centers], 1)
    return {
        "a wire on the axis": Scan(noisy(row(WIRE)), usual),
        "a centred tube": Scan(noisy(row(TUBE)), usual),
        "a tube 4 pixels off the axis": Scan(noisy(row(DISPLACED_TUBE)), usual),
        "Fresnel fringes": Scan(noisy(with_fringes(row(BODY)[:, 0] / 30))[:, None], f"{usual} {phase}"),
        "a tube in a fan beam": Scan(
            noisy(sinogram(TUBE, full_turn, 256, 130.3, 115, 400))[:, None],
            f"--angles 0:360 --center 130.3 {fan}",
        ),
        "a tube about an offset axis": Scan(
            noisy(sinogram(TUBE, full_turn, 160, 135.4, 130))[:, None], "--angles 0:360 --center 135.4"
        ),
        "concentric layers about an offset axis": Scan(
            noisy(sinogram(LAYERS, full_turn, 128, 20.3, 100))[:, None], "--angles 0:360 --center 20.3"
        ),
        "a wire, binned to 64 columns without noise": Scan(row(WIRE).repeat(4, 1), f"{usual} --bin 4"),
        "a wire on an axis that is tilted by 8 degrees": Scan(
            tilted, "--angles 0:180 --center 64 --tilt 8 --rows 12:13"
        ),
    }


def walnut(folder: Path) -> Scan:
    """A real scan in a cone beam, whose rings are very faint."""
    with h5py.File(folder / "walnut.h5") as file:
        attenuation = -np.log(file["counts"][:] / 60000)
    cone = "--beam cone --source-axis 210.66mm --source-detector 553.74mm --pixel-size 0.8mm"
    return Scan(attenuation, f"--angles 0:360:inclusive --center 63.5 --rows 30:31 {cone}")


def striped_scans(folder: Path) -> dict[str, Scan]:
    """Two real neutron sinograms with strong stripes."""
    wood = tifffile.imread(folder / "wood_sinogram.tif").astype(float)
    counts = tifffile.imread(folder / "sinogram_360_neutron_image.tif").astype(float)
    two_bad_columns = -np.log(np.maximum(counts, 1) / counts[:, :30].mean())
    return {
        "wood": Scan(wood[:, None], "--angles 0:360 --center 257.9"),
        "two bad columns": Scan(two_bad_columns[:, None], "--angles 0:360:inclusive --center 244.9"),
    }


def first_slice(program: str, scan: Scan, rings: str) -> Floats:
    with tempfile.TemporaryDirectory() as folder:
        views = Path(folder, "views.npy")
        volume = Path(folder, "volume.npy")
        np.save(views, scan.attenuation.astype("f4"))
        flags = [*scan.flags.split(), "--data=attenuation", "--rings", rings, "--quiet"]
        subprocess.run([program, "recon", views, *flags, "-o", volume], check=True)
        slices = np.load(volume)
    return np.asarray(slices.reshape(-1, *slices.shape[-2:])[0], float)


def harm(program: str, scan: Scan) -> dict[str, float]:
    """For each method, the relative change of the slice after a Gaussian blur of 1.5 pixels."""
    blurred = {rings: gaussian_filter(first_slice(program, scan, rings), 1.5) for rings in ["none", *METHODS]}
    plain = blurred.pop("none")
    return {
        method: float(np.linalg.norm(image - plain) / np.linalg.norm(plain))
        for method, image in blurred.items()
    }


def ring_strength(image: Floats) -> float:
    """The RMS of a slice's mean on circles about the axis, less that mean after a Gaussian blur of 5 pixels."""
    middle = (len(image) - 1) / 2
    radii = np.arange(3, middle - 8, 0.5)[:, None]
    angles = np.radians(np.arange(0, 360, 0.5))
    places = [middle + radii * np.sin(angles), middle + radii * np.cos(angles)]
    means = map_coordinates(image, places, order=1).mean(1)
    return float(np.std(means - gaussian_filter1d(means, 10)))


def rings_left(program: str, scan: Scan) -> dict[str, float]:
    """For each method, the strength of the slice's rings over their strength without a filter."""
    plain = ring_strength(first_slice(program, scan, "none"))
    return {method: ring_strength(first_slice(program, scan, method)) / plain for method in METHODS}


def show(title: str, shares: dict[str, float]) -> None:
    print(title, *(f"{method} {share:.1%}" for method, share in shares.items()), sep=", ")


if __name__ == "__main__":
    for name, sound in sound_scans().items():
        show(f"harm to {name}", harm(sys.argv[1], sound))
    if data := os.environ.get("KALPHA_TEST_DATA"):
        show("harm to the walnut", harm(sys.argv[1], walnut(Path(data, "tomography"))))
        for name, striped in striped_scans(Path(data, "tomography")).items():
            show(f"rings left of {name}", rings_left(sys.argv[1], striped))
