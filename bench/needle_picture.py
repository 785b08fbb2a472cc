"""Draws the needle of the alignment's tutorial before and after. Usage: needle_picture.py KALPHA HAADF.mrc PICTURE.png."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image

SLICE = 150


def reconstruct(flags: str) -> NDArray[np.float32]:
    with tempfile.TemporaryDirectory() as folder:
        volume = Path(folder, "volume.npy")
        common = "--data attenuation --orient transpose --filter hann --quiet"
        subprocess.run(
            [sys.argv[1], "recon", sys.argv[2], *f"{common} {flags}".split(), "-o", volume], check=True
        )
        return np.asarray(np.load(volume))


def main() -> None:
    before = reconstruct("--center 151.7")
    after = reconstruct("--shifts auto --tilt auto")
    white = float(np.percentile(after[SLICE], 99.8))
    thickest_row = after[SLICE].sum(1).argmax()
    panels = [
        ("As recorded", before[SLICE]),
        ("Aligned", after[SLICE]),
        ("As recorded, along the axis", before[:, thickest_row]),
        ("Aligned, along the axis", after[:, thickest_row]),
    ]
    figure = Figure(figsize=(10, 2.8), layout="constrained")
    for axes, (title, image) in zip(figure.subplots(1, len(panels)), panels, strict=True):
        axes.imshow(image, cmap="gray", vmin=-0.3 * white, vmax=white)
        axes.set_title(title, fontsize=10)
        axes.set_axis_off()
    figure.savefig(sys.argv[3], dpi=90)
    Image.open(sys.argv[3]).convert("L").save(sys.argv[3], optimize=True)


if __name__ == "__main__":
    main()
