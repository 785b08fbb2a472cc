"""Draws the walnut of the laboratory tutorial. Usage: walnut_picture.py KALPHA walnut.xtekct PICTURE.png."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image


def reconstruct(flags: str) -> NDArray[np.float32]:
    with tempfile.TemporaryDirectory() as folder:
        volume = Path(folder, "volume.npy")
        subprocess.run(
            [sys.argv[1], "recon", sys.argv[2], *flags.split(), "--quiet", "-o", volume], check=True
        )
        return np.asarray(np.load(volume))


def main() -> None:
    volume = reconstruct("")
    as_stated = reconstruct("--without-remedy rotation-sense --ignore all --center 127.5")
    middle = len(volume) // 2
    panels = [
        ("The middle slice", volume[middle]),
        ("A cut along the axis", volume[:, middle]),
        ("The middle slice, with the other sense", as_stated[middle]),
    ]
    white = float(np.percentile(volume[middle], 99.9))
    figure = Figure(figsize=(9, 3.3), layout="constrained")
    for axes, (title, image) in zip(figure.subplots(1, len(panels)), panels, strict=True):
        axes.imshow(image, cmap="gray", vmin=0, vmax=white)
        axes.set_title(title, fontsize=10)
        axes.set_axis_off()
    figure.savefig(sys.argv[3], dpi=90)
    Image.open(sys.argv[3]).convert("L").save(sys.argv[3], optimize=True)


if __name__ == "__main__":
    main()
