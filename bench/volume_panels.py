"""What the tutorials' pictures share: a volume from the command, and a row of its planes in grey."""

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image

Values = NDArray[np.float32]


def reconstruct(kalpha: str, scan: str, flags: str) -> Values:
    with tempfile.TemporaryDirectory() as folder:
        volume = Path(folder, "volume.npy")
        subprocess.run([kalpha, "recon", scan, *flags.split(), "--quiet", "-o", volume], check=True)
        return np.asarray(np.load(volume))


def draw(
    panels: Sequence[tuple[str, Values]], path: str, inches: tuple[float, float], black: float, white: float
) -> None:
    """Each of the `panels` is a title and an image. `inches` are the picture's width and height."""
    figure = Figure(figsize=inches, layout="constrained")
    for axes, (title, image) in zip(figure.subplots(1, len(panels)), panels, strict=True):
        axes.imshow(image, cmap="gray", vmin=black, vmax=white)
        axes.set_title(title, fontsize=10)
        axes.set_axis_off()
    figure.savefig(path, dpi=90)
    Image.open(path).convert("L").save(path, optimize=True)
