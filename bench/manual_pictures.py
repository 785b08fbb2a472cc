"""Draws the pictures of the manual's task pages from simulated data. Usage: manual_pictures.py KALPHA FOLDER."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image

Floats = NDArray[np.float64]
Ball = tuple[float, float, float, float, float]
Panel = tuple[str, Floats]

VIEWS, SIDE = 240, 160
CENTER = 83.5
ATTENUATION = 0.01
RANDOM = np.random.default_rng(3)
# A ball with pores in its middle plane: the value, x, y, z and radius of each.
POROUS_BALL: list[Ball] = [(1.0, 8.0, -5.0, 0.0, 62.0)] + [
    (-1.0, 8 + r * np.cos(2.4 * n), -5 + r * np.sin(2.4 * n), 0.0, 2 + 0.9 * (n % 6))
    for n, r in enumerate(10.5 * np.sqrt(np.arange(1, 24)))
]


def run(command: str, values: Floats, flags: str, line: str | None = None) -> Floats:
    """What a command of kalpha makes of an array. `line` is the code that `calc` runs."""
    with tempfile.TemporaryDirectory() as folder:
        source, result = Path(folder, "source.npy"), Path(folder, "result.npy")
        np.save(source, values.astype("f4"))
        program = [sys.argv[1], command, *([line] if line else [])]
        subprocess.run([*program, source, *flags.split(), "--quiet", "-o", result], check=True)
        return np.asarray(np.load(result), float)


def draw(name: str, panels: list[Panel], limits: list[tuple[float, float]]) -> None:
    """Saves the panels side by side, each with its title and between its grey limits."""
    figure = Figure(figsize=(2.5 * len(panels), 2.8), layout="constrained")
    for axes, (title, image), (low, high) in zip(
        figure.subplots(1, len(panels)), panels, limits, strict=True
    ):
        axes.imshow(image, cmap="gray", vmin=low, vmax=high)
        axes.set_title(title, fontsize=10)
        axes.set_axis_off()
    path = Path(sys.argv[2], f"{name}.png")
    figure.savefig(path, dpi=90)
    Image.open(path).convert("L").save(path, optimize=True)


def transmission(rows: int) -> Floats:
    """Noisy parallel-beam views of the porous ball, over half a turn."""
    height = np.arange(rows)[:, None] - (rows - 1) / 2
    along = np.arange(SIDE) - CENTER
    thickness = np.zeros((VIEWS, rows, SIDE))
    for frame, angle in zip(thickness, np.radians(np.arange(VIEWS) * 180 / VIEWS), strict=True):
        for value, x, y, z, radius in POROUS_BALL:
            squares = radius**2 - (along - x * np.cos(angle) - y * np.sin(angle)) ** 2 - (height - z) ** 2
            frame += 2 * value * np.sqrt(np.maximum(squares, 0))
    photons = 3e4
    return np.asarray(RANDOM.poisson(photons * np.exp(-ATTENUATION * thickness)) / photons, float)


def reconstruct(sinogram: Floats, center: float, span: float = 180) -> Floats:
    flags = f"--data transmission --sinograms --angles 0:{span} --center {center} --ignore angles"
    return run("recon", sinogram, flags).reshape(SIDE, SIDE)


def draw_cone() -> None:
    """A stack of discs shows that FDK blurs flat faces far from the plane of the orbit."""
    side = 96
    z, y, x = np.indices((side, side, side)) - (side - 1) / 2
    discs = ((np.hypot(x, y) < 30) & (np.abs(z) < 38) & (np.abs((z + 8) % 16 - 8) < 4)).astype(float)
    geometry = "--beam cone --source-axis 30mm --source-detector 60mm --pixel-size 200um --angles 0:360"
    views = run("project", discs, f"{geometry} --view-count 150")
    volume = run("recon", views, f"{geometry} --data attenuation --center {(side - 1) / 2}")
    panels = [
        ("The sample, cut along the axis", discs[:, side // 2]),
        ("One cone-beam view", views[0]),
        ("FDK, cut along the axis", volume[:, side // 2]),
    ]
    draw("cone", panels, [(-0.2, 1.2), (0, views.max()), (-0.2, 1.2)])


def draw_one_liners(image: Floats) -> None:
    sobel = """float2 slope = 0;
      for (int j = -1; j <= 1; j++) for (int i = -1; i <= 1; i++)
        slope += (float2)(i * (2 - j * j), j * (2 - i * i)) * IMG_VAL(x + i, y + j, in_0);
      length(slope)"""
    mask = run("calc", image, "--define level=0.003", line="v > level")
    edges = run("calc", image, "--border clamp", line=sobel)
    panels = [("A slice", image), ("v > level", mask), ("Sobel's filter", edges)]
    draw("one-liners", panels, [(-0.2 * ATTENUATION, 1.3 * ATTENUATION), (0, 1), (0, edges.max())])


def draw_fft() -> None:
    y, x = np.indices((SIDE, SIDE)) - (SIDE - 1) / 2
    waves = sum(np.cos(0.7 * (x * np.cos(angle) + y * np.sin(angle))) for angle in np.radians([10, 70, 130]))
    frame = np.exp(waves - (np.hypot(x, y) / 60) ** 6)
    power = np.log10(run("fft", frame, "--shift --power"))
    panels = [("A hexagonal lattice", frame), ("The power spectrum (log scale)", power)]
    draw("fft", panels, [(0, frame.max()), (power.max() - 7, power.max() - 1)])


def main() -> None:
    views = transmission(rows=SIDE + 1)
    sinogram = views[:, SIDE // 2]
    image = reconstruct(sinogram, CENTER)
    slice_limits = (-0.2 * ATTENUATION, 1.3 * ATTENUATION)

    panels = [
        ("One view", views[0]),
        ("The middle row's sinogram", sinogram),
        ("The reconstructed slice", image),
    ]
    draw("reconstruction", panels, [(0.2, 1.05), (0.2, 1.05), slice_limits])

    trials = [(f"Centre {center}", reconstruct(sinogram, center)) for center in CENTER + np.array([-3, 0, 3])]
    draw("center", trials, [slice_limits] * len(trials))

    spans = [(f"--angles 0:{span}", reconstruct(sinogram, CENTER, span)) for span in (180, 198, 360)]
    draw("checks", spans, [slice_limits] * len(spans))

    draw_cone()
    draw_one_liners(image)
    draw_fft()


if __name__ == "__main__":
    main()
