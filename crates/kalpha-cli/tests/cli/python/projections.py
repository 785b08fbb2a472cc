"""Projects a volume, stores its views in every way, and reconstructs each."""

import json
import os
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import tifffile


def kalpha(command):
    ended = subprocess.run(
        [sys.argv[1], *command.split(), "--force", "--json"], capture_output=True, check=False
    )
    return json.loads(ended.stdout).get("error")


def distance(values, expected):
    assert values.shape == expected.shape
    return np.linalg.norm(values - expected) / np.linalg.norm(expected)


def recon(flags):
    assert kalpha(f"recon {flags} --center 30.2 -o back.npy") is None, flags
    return np.load("back.npy")


z, y, x = np.mgrid[:37, :64, :64]
volume = 0.02 * np.exp(-((x - 25 - z / 4) ** 2 + (y - 36) ** 2) / 60)
np.save("volume.npy", volume)
assert kalpha("project volume.npy --angles 0:180 --view-count 90 --center 30.2 -o views.npy") is None
views = np.load("views.npy")
assert distance(recon("views.npy --data attenuation --angles 0:180"), volume) < 0.01

for flags in [
    "--threads 1 --memory 1400KiB" if os.environ["KALPHA_DEVICE"] == "cpu" else "",
    "--projector fourier",
]:
    assert (
        kalpha(f"project volume.npy --angles 0:180 --view-count 90 --center 30.2 -o again.npy {flags}")
        is None
    )
    assert distance(np.load("again.npy"), views) < (0.003 if "fourier" in flags else 1e-6)
assert (
    kalpha("project volume.npy --angles 0:180 --view-count 90 --center 30.2 --sinograms -o sinograms.h5")
    is None
)

degrees = 2.0 * np.arange(90)
Path("angles.txt").write_text(
    "angle (°)\r\n" + "\r\n".join(f"{angle:.2f}".replace(".", ",") for angle in degrees), "utf-16"
)
np.save("angles.npy", np.radians(degrees))
np.save("fortran.npy", np.asfortranarray(views.astype(">f8")))
np.save("one.npy", views[:, 5])
tifffile.imwrite("transmission.tif", np.exp(-views), photometric="minisblack")
with h5py.File("exchange.h5", "w") as file:
    file["/exchange/data"], file["/exchange/theta"] = views, np.radians(degrees)
    file["/exchange/theta"].attrs["units"] = "rad"
expected = recon("views.npy --data attenuation --angles 0:180 --rows 5:24")
for flags in [
    "sinograms.h5 --data attenuation --sinograms --angles angles.txt",
    "fortran.npy --data attenuation --angles angles.npy --angle-unit rad",
    "transmission.tif --data transmission --angles exchange.h5::/exchange/theta",
    "exchange.h5 --data attenuation",
]:
    assert distance(recon(f"{flags} --rows 5:24"), expected) < 1e-5, flags
assert distance(recon("one.npy --data attenuation --sinograms --angles 0:180"), expected[:1]) < 1e-5

fan = "--beam fan --source-axis 15cm --source-detector 0.3m --pixel-size 1000um --angles 10:230"
assert kalpha(f"project volume.npy {fan} --view-count 220 --center 30.2 -o fan.npy") is None
assert distance(recon(f"fan.npy --data attenuation {fan}"), volume) < 0.01

views[7, 3, 11] = volume[3, 2, 1] = np.nan
np.save("views.npy", views)
np.save("volume.npy", volume)
for command, message in [
    ("recon views.npy --angles 0:180 --center 30 --data attenuation", "view 7, row 3, column 11 is NaN"),
    ("recon views.npy --angles 0:180 --center 30", "say --data"),
    ("recon views.npy --center 30 --data attenuation", "has no angles"),
    ("recon views.npy --angles angles.npy --center 30 --data attenuation", "may be radians"),
    ("recon views.npy --angles angles.txt --center 30 --data attenuation --sinograms", "90 angles, but"),
    ("recon one.npy --angles 0:180 --center 30 --data attenuation", "add --sinograms"),
    ("project volume.npy --angles 0:180", "voxel [3, 2, 1] is NaN"),
    ("project volume.npy", "angles are needed"),
]:
    assert message in kalpha(f"{command} -o none.npy"), command
assert "is an input" in kalpha("project one.npy --angles angles.npy --angle-unit rad -o angles.npy")
assert not list(Path().glob("none*"))
