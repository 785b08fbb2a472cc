"""Draws the walnut of the laboratory tutorial. Usage: walnut_picture.py KALPHA walnut.xtekct PICTURE.png."""

import sys

import numpy as np
from volume_panels import draw, reconstruct


def main() -> None:
    _, kalpha, scan, picture = sys.argv
    volume = reconstruct(kalpha, scan, "")
    as_stated = reconstruct(kalpha, scan, "--without-remedy rotation-sense --ignore all --center 127.5")
    middle = len(volume) // 2
    panels = [
        ("The middle slice", volume[middle]),
        ("A cut along the axis", volume[:, middle]),
        ("The middle slice, with the other sense", as_stated[middle]),
    ]
    white = float(np.percentile(volume[middle], 99.9))
    draw(panels, picture, (9, 3.3), 0, white)


if __name__ == "__main__":
    main()
