"""Checks kalpha's files against h5py, NumPy and tifffile. Usage: scans.py KALPHA."""

import json
import subprocess
import sys
import unittest
from pathlib import Path

import h5py
import numpy as np
import tifffile

KALPHA = sys.argv.pop(1)
SHAPE = (30, 21, 25)
COUNTS = np.random.default_rng(0).integers(20, 120, SHAPE)


def write_scan(dtype="f4", scale=1, libver=None, **storage):
    with h5py.File("scan.h5", "w", libver=libver) as file:
        file.create_dataset("exchange/data", data=(COUNTS * scale).astype(dtype), **storage)
        file["exchange/data_white"] = np.full((3, *SHAPE[1:]), 125 * scale, dtype)
        file["exchange/data_dark"] = np.full(SHAPE[1:], 5 * scale, dtype)
        file["exchange/theta"] = np.arange(0, 180, 6)
        file["exchange/theta"].attrs["units"] = np.bytes_("deg")


def run(output, *flags):
    command = [KALPHA, "recon", "scan.h5", "--center", "12.5", "--force", "-o", output, *flags]
    return subprocess.run(command, capture_output=True, text=True, check=False)


class Files(unittest.TestCase):
    def reconstruct(self, output="out.npy", *flags):
        ended = run(output, *flags)
        self.assertEqual(ended.returncode, 0, ended.stderr)
        return np.load(output) if output.endswith(".npy") else None

    def setUp(self):
        write_scan()
        self.expected = self.reconstruct()

    def test_every_type_and_layout_gives_the_same_slices(self):
        types = [("u1", 2), ("i1", 1), ("<u2", 512), (">u2", 512), ("i2", 1), ("u4", 2**25)]
        types += [(">i4", 1), ("u8", 2**40), ("i8", 1), (">f4", 1), ("f8", 0.25)]
        layouts = [
            {"chunks": (1, 21, 25)},
            {"chunks": (7, 4, 9), "libver": "latest"},
            {"chunks": (30, 1, 25), "compression": "gzip", "shuffle": True, "fletcher32": True},
            {"chunks": (2, 21, 25), "compression": "lzf", "maxshape": (None, 21, 25)},
        ]
        for options in [{"dtype": dtype, "scale": scale} for dtype, scale in types] + layouts:
            with self.subTest(**options):
                write_scan(**options)
                np.testing.assert_array_equal(self.reconstruct(), self.expected)

    def test_every_output_holds_the_same_slices_and_its_settings(self):
        self.assertEqual(self.expected.shape, (21, 25, 25))
        for output in ["out.h5", "out.tif", "slices"]:
            self.reconstruct(output)
        np.testing.assert_array_equal(tifffile.imread("out.tif"), self.expected)
        slices = sorted(Path("slices").iterdir())
        np.testing.assert_array_equal([tifffile.imread(path) for path in slices], self.expected)
        with h5py.File("out.h5") as file, tifffile.TiffFile(slices[0]) as tiff:
            np.testing.assert_array_equal(file["entry/data/data"], self.expected)
            self.assertEqual(dict(file["entry/data"].attrs), {"NX_class": "NXdata", "signal": "data"})
            settings = json.loads(file["entry/process/settings/data"][()])
            self.assertEqual((settings["kalpha_format"], settings["center"]), (1, 12.5))
            self.assertEqual(json.loads(tiff.pages[0].description), settings)

    def test_a_virtual_dataset_needs_its_source(self):
        with h5py.File("frames.h5", "w") as file:
            file["frames"] = COUNTS.astype("f4")
        layout = h5py.VirtualLayout(SHAPE, "f4")
        layout[:] = h5py.VirtualSource("frames.h5", "frames", SHAPE)
        with h5py.File("scan.h5", "a") as file:
            del file["exchange/data"]
            file.create_virtual_dataset("exchange/data", layout)
        np.testing.assert_array_equal(self.reconstruct(), self.expected)
        Path("frames.h5").unlink()
        self.assertIn("frames.h5, which cannot be read", run("out.npy").stderr)

    def test_files_behind_links_are_inputs_too(self):
        Path("scan.h5").replace("frames.h5")
        with h5py.File("scan.h5", "w") as file:
            file["raw"] = h5py.ExternalLink("frames.h5", "/")
            file["exchange"] = h5py.SoftLink("/raw/exchange")
        self.assertIn("is an input", run("frames.h5").stderr)
        np.testing.assert_array_equal(self.reconstruct(), self.expected)

    def test_frames_that_were_never_written_are_noticed_whatever_fills_them(self):
        for dtype, fill in [("u2", 0), ("u2", 65535), (">u2", 77), ("f8", 0.1), ("f4", np.nan)]:
            for blank, expected in [
                ([7], "warning: 21 time(s)"),
                ([29], "--views 0:29"),
                (range(3, 26), "aborted"),
            ]:
                with h5py.File("scan.h5", "a") as file:
                    del file["exchange/data"]
                    data = file.create_dataset(
                        "exchange/data", SHAPE, dtype, chunks=(1, 21, 25), fillvalue=fill
                    )
                    for view in set(range(30)) - set(blank):
                        data[view] = COUNTS[view]
                self.assertIn(expected, run("out.npy").stderr, (dtype, fill))

    def test_a_file_cut_short_in_its_frames_is_refused(self):
        with h5py.File("scan.h5", "a") as file:
            file.move("exchange/data", "old")
            file["exchange/data"] = COUNTS.astype("f4")
        Path("scan.h5").write_bytes(Path("scan.h5").read_bytes()[:-8])
        self.assertIn("damaged or incomplete", run("out.npy").stderr)


if __name__ == "__main__":
    unittest.main()
