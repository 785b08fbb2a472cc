"""Saves the walnut of the laboratory tutorial as a Nikon scanner would. Usage: walnut_as_nikon.py walnut_cone.npz FOLDER."""

import sys
from pathlib import Path

import numpy as np
import tifffile

WHITE_LEVEL = 60000


def main() -> None:
    walnut = np.load(sys.argv[1])
    folder = Path(sys.argv[2])
    folder.mkdir()
    counts = np.round(WHITE_LEVEL * np.exp(-walnut["sinogram"].astype(float))).astype(np.uint16)
    for number, frame in enumerate(counts, 1):
        tifffile.imwrite(folder / f"walnut_{number:04}.tif", frame)

    # The last frame repeats the first.
    views = len(counts) - 1
    keys = {
        "Name": "walnut",
        "SrcToObject": walnut["sid"],
        "SrcToDetector": walnut["sdd"],
        "DetectorPixelsX": counts.shape[2],
        "DetectorPixelsY": counts.shape[1],
        "DetectorPixelSizeX": walnut["du"],
        "DetectorPixelSizeY": walnut["dv"],
        "Projections": views,
        "InitialAngle": 0,
        "AngularStep": 360 / views,
        "WhiteLevel": WHITE_LEVEL,
    }
    lines = ["[XTekCT]", *(f"{key}={value!s}" for key, value in keys.items())]
    (folder / "walnut.xtekct").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
