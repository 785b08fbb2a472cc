"""Times kalpha's FDK on the CPU beside RTK's, on one scan of a ball and on the same cores.

Usage: cone_peers.py [VIEWS SIDE], with `kalpha` on the path and `itk-rtk` installed. The default is 241 views of 256 x 256.
The geometry is that of `kalpha bench cone`, and both times include the filter.
"""

import json
import subprocess
import sys
import time
from typing import Any

import itk
import numpy as np
from itk import RTK

SOURCE_WIDTHS = 3.0
RADIUS_SHARE = 0.3


def centred_image(values: np.ndarray, pixel: float) -> Any:
    image = itk.image_from_array(values.astype(np.float32))
    image.SetSpacing([pixel] * 3)
    image.SetOrigin([-pixel * (side - 1) / 2 for side in reversed(values.shape)])
    return image


def rtk_seconds(views: int, side: int) -> float:
    source = SOURCE_WIDTHS * side
    geometry = RTK.ThreeDCircularProjectionGeometry.New()
    for degrees in np.arange(views) * 360 / views:
        geometry.AddProjection(source, 2 * source, float(degrees))
    off_axis_squares = ((np.indices((side, side)) - (side - 1) / 2) ** 2).sum(axis=0)
    miss_squares = source**2 * off_axis_squares / (source**2 + off_axis_squares)
    chords = 2 * np.sqrt(np.maximum((RADIUS_SHARE * side) ** 2 - miss_squares, 0))

    fdk = RTK.FDKConeBeamReconstructionFilter[itk.Image[itk.F, 3]].New()
    fdk.SetInput(0, centred_image(np.zeros((side, side, side)), 1.0))
    fdk.SetInput(1, centred_image(np.repeat(chords[None], views, axis=0), 2.0))
    fdk.SetGeometry(geometry)
    started = time.perf_counter()
    fdk.Update()
    seconds = time.perf_counter() - started
    middle = itk.array_view_from_image(fdk.GetOutput())[side // 2, side // 2, side // 2]
    if abs(middle - 1) > 0.02:
        sys.exit(f"RTK gives the ball the value {middle}, and not 1")
    return seconds


def kalpha_seconds(views: int, side: int) -> float:
    sizes = [f"--view-count={views}", f"--detector-columns={side}"]
    command = ["kalpha", "bench", "cone", "--device=cpu", "--repeats=3", "--json", *sizes]
    report = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    return float(report["results"][0]["seconds"])


def main(views: int = 241, side: int = 256) -> None:
    ours = kalpha_seconds(views, side)
    theirs = rtk_seconds(views, side)
    print(
        f"FDK, {views} views of {side} x {side}: kalpha {ours:.2f} s, RTK {theirs:.1f} s, {theirs / ours:.0f} times"
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
