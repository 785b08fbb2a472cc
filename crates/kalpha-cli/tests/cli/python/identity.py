"""Every flag of `kalpha recon` that changes the volume changes the identity of unfinished work too.

A finished output holds the fingerprint of that identity. A flag that has no case here fails the test.
"""

import json
import re
import subprocess
import unittest
from pathlib import Path

import h5py
import numpy as np
import tifffile
from common import ANGLES, DARKS, FLATS, KALPHA, KEYS, STACK, VIEWS, kalpha

CONE = "--beam cone --source-axis 100mm --source-detector 200mm --pixel-size 1mm"
PHASE = "--delta-beta 100 --energy 20keV --distance 50mm --pixel-size 1um"
SIRT = "--method sirt --iterations 2"
# For each flag: the scan and the other flags that it needs, and two values. None leaves the flag out.
CASES = {
    "center": ("", "11.5", "12"),
    "tilt": ("", "1", "2"),
    "rows": ("", "0:4", "1:5"),
    "size": ("", "20", "22"),
    "box": ("", "0:4,2:9", "1:5,2:9"),
    "entry": ("two.h5", "one", "two"),
    "flats": ("", "flats.npy", "dim.npy"),
    "darks": ("", None, "dark.npy"),
    "keys": ("stack.npy --angles 0:180", "keys.npy", "other_keys.npy"),
    "data": ("floats.npy --angles 0:180", "transmission", "attenuation"),
    "sinograms": ("floats.npy --angles 0:180 --data attenuation", None, ""),
    "orient": ("", None, "flip-columns"),
    "reverse": ("", None, ""),
    "views": ("", "::2", "1::2"),
    "columns": ("", "1:21", "2:22"),
    "skip-views": ("", "3", "4:6"),
    "shifts": ("", "shifts.npy", "other_shifts.npy"),
    "air": ("", "2", "3"),
    "monitor": ("", None, "monitor.npy"),
    "dead-pixels": ("", None, "dead.npy"),
    "angles": ("", "0:180", "180:0"),
    "angle-unit": ("--angles 0:12", "deg", "rad"),
    "vectors": ("floats.npy --data attenuation --method cgls --iterations 1", "vectors.npy", "moved.npy"),
    "beam": (CONE.removeprefix("--beam cone"), "fan", "cone"),
    "source-axis": (CONE.replace("--source-axis 100mm", "--units per-mm"), "100mm", "90mm"),
    "source-detector": (CONE.replace("--source-detector 200mm", ""), "200mm", "150mm"),
    "axis-offset": (CONE.replace("cone", "fan"), "1mm", "-1mm"),
    "vectors-unit": ("floats.npy --data attenuation --vectors vectors.npy --units per-mm", "mm", "um"),
    "pixel-size": ("--units per-mm", "1um", "2um"),
    "voxel-size": (CONE, "0.5mm", "0.6mm"),
    "center-row": (CONE, "17", "18"),
    "lamino": ("", "10", "11"),
    "feed": (CONE, "8mm", "9mm"),
    "detector-pitch": (CONE, "1", "2"),
    "detector-yaw": (CONE, "1", "2"),
    "zingers": ("--pre v", None, ""),
    "zinger-threshold": ("--zingers", "0.01", "0.9"),
    "pre": ("", "v*2", "v*3"),
    "bin": ("", "2", "3"),
    "rings": ("", "vo", "mean"),
    "ring-width": ("--rings mean", "3", "5"),
    "delta-beta": (PHASE.replace("--delta-beta 100", ""), "100", "50"),
    "unsharp": (PHASE, "0.5,1", "0.5,2"),
    "energy": (PHASE.replace("--energy 20keV", ""), "20keV", "30keV"),
    "distance": (PHASE.replace("--distance 50mm", ""), "50mm", "20mm"),
    "hardening": ("", "1,0.1", "1,0.2"),
    "define": ("--post v*gain", "gain=2", "gain=3"),
    "border": ("--post IMG_VAL(x+1,y,in_0)", "clamp", "wrap"),
    "method": ("", "fourier", "fbp"),
    "filter": ("", "ramp", "hann"),
    "pad": ("", "edge", "zero"),
    "projector": (SIRT, "direct", "fourier"),
    "iterations": ("--method sirt", "1", "2"),
    "tolerance": ("--method cgls --iterations 4", "0.9", "0.001"),
    "start": (SIRT, "zero", "fbp"),
    "bounds": (SIRT, ":0.01", ":0.02"),
    "mask": (SIRT, "disc", "mask.npy"),
    "ray-mask": (SIRT, None, "rays.npy"),
    "ray-weights": (SIRT, None, "weights.npy"),
    "subsets": ("--method sart --iterations 1", "2", "3"),
    "tv-weight": ("--method tv --iterations 3", "0.01", "1"),
    "window": ("--ignore angles", "90", "60"),
    "stride": ("--ignore angles --window 90", "45", "44"),
    "slices": (CONE, "10", "12"),
    "units": ("--pixel-size 1um", "per-mm", "per-cm"),
    "post": ("", "v*2", "v*3"),
    "bits": ("", "8", "16"),
    "range": ("--bits 16", "-1:1", "-2:2"),
}
# These flags leave the volume as it is.
IDLE = {"scratch": ".", "report": "page.html", "allow-gaps": "", "ignore": "all", "without-remedy": "all"}
# These are no options of the reconstruction: they say where it goes, and how the command runs.
OF_THE_COMMAND = (
    "output compress force config unset save-config shard finish slurm sbatch device threads memory device-memory "
    "table index stitch follow settle timeout strict json quiet verbose help"
)


def write_inputs():
    noise = np.random.default_rng(1)
    # Smooth views let a zinger stand out.
    views = (VIEWS // 100 + 4000).astype("u2")
    views[5, 9, 9] = 9000
    parts = {"data": views, "data_white": FLATS, "data_dark": DARKS, "theta": ANGLES}
    with h5py.File("scan.h5", "w") as file:
        file.update({f"exchange/{name}": values for name, values in parts.items()})
    with h5py.File("two.h5", "w") as file:
        for entry, frames in [("one", STACK), ("two", STACK[:, ::-1])]:
            file[f"{entry}/definition"] = "NXtomo"
            file[entry].attrs["NX_class"] = "NXentry"
            file[f"{entry}/instrument/detector/data"] = frames
            file[f"{entry}/instrument/detector/image_key"] = KEYS
            file[f"{entry}/sample/rotation_angle"] = np.concatenate([np.zeros(7), ANGLES])
    cos, sin, zero = np.cos(np.radians(ANGLES)), np.sin(np.radians(ANGLES)), np.zeros(60)
    vectors = np.stack([sin, -cos, zero, zero, zero, zero, cos, sin, zero, zero, zero, zero + 1], axis=1)
    arrays = {
        "flats": FLATS,
        "dim": FLATS - 500,
        "dark": DARKS + 50,
        "stack": STACK,
        "keys": KEYS,
        "other_keys": np.where(np.arange(len(KEYS)) == 3, 3, KEYS),
        "floats": (VIEWS / 1e4).astype("f4"),
        "monitor": noise.uniform(0.9, 1.1, 60),
        "dead": (np.arange(37 * 24).reshape(37, 24) == 100).astype("u1"),
        "shifts": noise.uniform(-1, 1, (60, 2)),
        "other_shifts": noise.uniform(-1, 1, (60, 2)),
        "vectors": vectors,
        "moved": vectors + (np.arange(12) == 5),
        "mask": noise.integers(0, 2, (24, 24)).astype("u1"),
        "weights": noise.uniform(0.5, 2, (60, 37, 24)),
        "rays": noise.integers(0, 2, (60, 24)).astype("u1"),
    }
    for name, values in arrays.items():
        np.save(f"{name}.npy", values)


def outcome(flag, others, value):
    """The volume, and the fingerprint of its identity."""
    given = "" if value is None else f"--{flag}={value}".removesuffix("=")
    scan = "" if others[:1].isalpha() else "scan.h5"
    center = "" if flag in ("center", "vectors", "vectors-unit") else "--center 11.5"
    summary = kalpha(f"recon {scan} {others} {given} {center} -o out.npy --force")
    assert "error" not in summary, (flag, summary)
    return np.load("out.npy"), json.loads(Path("out.npy.json").read_text())["fingerprint"]


class Identity(unittest.TestCase):
    def test_every_flag_has_a_case(self):
        text = subprocess.run([KALPHA, "recon", "--help"], capture_output=True, text=True, check=True).stdout
        flags = set(re.findall(r"^  (?:-\w,|   ) --([a-z-]+)", text, re.MULTILINE))
        self.assertEqual(flags, {*CASES, *IDLE, *OF_THE_COMMAND.split()})

    def test_a_flag_that_changes_the_volume_changes_the_identity(self):
        write_inputs()
        for flag, (others, one, another) in CASES.items():
            with self.subTest(flag):
                first_volume, first_identity = outcome(flag, others, one)
                second_volume, second_identity = outcome(flag, others, another)
                self.assertFalse(np.array_equal(first_volume, second_volume), "the case changes nothing")
                self.assertNotEqual(first_identity, second_identity)

    def test_unfinished_work_is_either_compressed_or_not(self):
        write_inputs()
        kalpha("recon scan.h5 --center 11.5 --shard 0/2 -o half.zarr")
        summary = kalpha("recon scan.h5 --center 11.5 --shard 1/2 --compress -o half.zarr")
        self.assertIn("compress was unset", summary["error"])

    def test_masks_and_weights_in_3d_follow_the_rows_of_the_scan(self):
        write_inputs()
        np.save("voxels.npy", np.random.default_rng(2).random((37, 24, 24)) < 0.8)
        for method in ["sart", "cgls"]:
            flags = f"--method {method} --iterations 2 --mask voxels.npy --ray-weights weights.npy"
            whole = outcome("rows", flags, None)[0]
            np.testing.assert_array_equal(whole != 0, np.load("voxels.npy"))
            np.testing.assert_allclose(outcome("rows", flags, "21:24")[0], whole[21:24], atol=1e-6)

    def test_the_other_flags_change_no_voxel(self):
        write_inputs()
        Path("frames").mkdir()
        for number, view in enumerate(VIEWS):
            tifffile.imwrite(f"frames/view_{number:03}.tif", view)
        for flag, value in IDLE.items():
            scan = "frames --flats flats.npy --angles 0:180"
            np.testing.assert_array_equal(outcome(flag, scan, value)[0], outcome(flag, scan, None)[0])


if __name__ == "__main__":
    unittest.main()
