"""Draws the needle of the alignment's tutorial before and after. Usage: needle_picture.py KALPHA HAADF.mrc PICTURE.png."""

import sys

import numpy as np
from volume_panels import draw, reconstruct

SLICE = 150
COMMON = "--data attenuation --orient transpose --filter hann"


def main() -> None:
    _, kalpha, scan, picture = sys.argv
    before = reconstruct(kalpha, scan, f"{COMMON} --center 151.7")
    after = reconstruct(kalpha, scan, f"{COMMON} --shifts auto --tilt auto")
    white = float(np.percentile(after[SLICE], 99.8))
    thickest_row = after[SLICE].sum(1).argmax()
    panels = [
        ("As recorded", before[SLICE]),
        ("Aligned", after[SLICE]),
        ("As recorded, along the axis", before[:, thickest_row]),
        ("Aligned, along the axis", after[:, thickest_row]),
    ]
    draw(panels, picture, (10, 2.8), -0.3 * white, white)


if __name__ == "__main__":
    main()
