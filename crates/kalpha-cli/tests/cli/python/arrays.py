"""Checks the array readers and writers, through `kalpha fft`. Usage: arrays.py KALPHA."""

import subprocess
import sys
import unittest
from pathlib import Path

import h5py
import numpy as np
import tifffile

KALPHA = sys.argv.pop(1)
RANDOM = np.random.default_rng(2)
VALUES = RANDOM.integers(0, 120, (7, 33, 40))
REAL_TYPES = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f4", "f8"]


def run(name, *flags, output="out.npy"):
    command = [KALPHA, "fft", name, "-o", output, "--force", *flags]
    return subprocess.run(command, capture_output=True, text=True, check=False, timeout=60)


def sample(dtype):
    kind = np.dtype(dtype).kind
    return (VALUES + 1j * VALUES[::-1] if kind == "c" else VALUES - 60 * (kind != "u")).astype(dtype)


class Files(unittest.TestCase):
    def check(self, name, values, *flags):
        """Transforming only the last axis, in little memory, makes the file be read in several pieces."""
        ended = run(name, "--axes", "-1", "--threads", "2", *flags)
        self.assertEqual(ended.returncode, 0, ended.stderr)
        np.testing.assert_allclose(np.load("out.npy"), np.fft.fft(values.astype("c16")), atol=2e-3)

    def refuse(self, name, expected, *flags, output="out.npy"):
        ended = run(name, *flags, output=output)
        self.assertIn(ended.returncode, [1, 2])
        self.assertIn(expected, ended.stderr)

    def test_every_type_and_byte_order(self):
        for dtype in [order + kind for kind in [*REAL_TYPES, "c8", "c16"] for order in "<>"]:
            with self.subTest(dtype):
                values = sample(dtype)
                np.save("in.npy", values)
                self.check("in.npy", values, "--memory", "300KiB")
                with h5py.File("in.h5", "w") as file:
                    file.create_dataset("a/b", data=values, chunks=(2, 33, 16), compression="gzip")
                    file["title"] = ["text is no array"]
                self.check("in.h5", values, "--memory", "300KiB")
                if values.dtype.kind != "c":
                    tifffile.imwrite("in.tif", values, byteorder=dtype[0])
                    self.check("in.tif", values, "--memory", "300KiB")

    def test_fortran_order(self):
        for shape in [(5, 7), (3000, 2, 3), (7, 33, 40), (6, 2, 3, 4, 5)]:
            values = np.asfortranarray(RANDOM.integers(0, 99, shape).astype(">f4"))
            np.save("in.npy", values)
            self.check("in.npy", values)
            self.check("in.npy", values, "--memory", "100KiB")

    def test_tiff_layouts(self):
        values = sample("u2")
        layouts = [{"bigtiff": True}, {"imagej": True}, {"tile": (16, 16)}, {"rowsperstrip": 5}]
        for options in [*layouts, {"compression": "zlib", "predictor": True}]:
            tifffile.imwrite("in.tif", values, **options)
            self.check("in.tif", values, "--memory", "300KiB")
        for options in [{}, {"imagej": True, "metadata": {"axes": "TZYX"}}]:
            tifffile.imwrite("in.tif", values[:6].reshape(3, 2, 33, 40), **options)
            self.check("in.tif", values[:6].reshape(3, 2, 33, 40), "--memory", "300KiB")
        signed = "ImageJ=1.54\ncf=0\nc0=-32768.0\nc1=1.0\n"
        tifffile.imwrite("in.tif", values[0] + 32700, description=signed, metadata=None)
        self.check("in.tif", values[0] - 68.0)
        tifffile.imwrite("in.tif", values[0])
        self.check("in.tif", values[0], "--memory", "20KiB")

    def test_tiffs_that_would_be_misread_are_refused(self):
        values = sample("u2")
        for options, expected in [
            ({"volumetric": True, "tile": (16, 48, 48), "metadata": None}, "ImageDepth"),
            ({"extratags": [(274, "H", 1, 3)]}, "Orientation 3"),
        ]:
            tifffile.imwrite("in.tif", values, **options)
            self.refuse("in.tif", expected)
        tifffile.imwrite("in.tif", values, imagej=True, truncate=True)
        Path("in.tif").write_bytes(Path("in.tif").read_bytes()[:9000])
        self.refuse("in.tif", "7 images, but has only 1")
        tifffile.imwrite("in.tif", values[0])
        tifffile.imwrite("in.tif", values[0, :5], append=True)
        self.refuse("in.tif", "unlike the first")
        tiles = iter([values[0, :16, :16], None])
        tifffile.imwrite("in.tif", tiles, shape=(16, 32), dtype="u2", tile=(16, 16))
        self.refuse("in.tif", "empty strips or tiles")

    def test_values_in_other_files_are_not_overlooked(self):
        sample("f4").tofile("raw")
        with h5py.File("frames.h5", "w") as file:
            file.create_dataset("frames", VALUES.shape, "f4", external=[("raw", 0, h5py.h5f.UNLIMITED)])
        with h5py.File("in.h5", "w") as file:
            file["entry/frames"] = h5py.ExternalLink("frames.h5", "/frames")
        self.check("in.h5", sample("f4"))
        with h5py.File("in.h5", "a") as file:
            file["mask"] = VALUES[0]
        self.refuse("in.h5", "has 2 arrays")
        sample("f4")[:4].tofile("raw")
        self.refuse("in.h5::/entry/frames", "raw file raw, which cannot be read whole")

    def test_hdf5_datasets_are_named_where_there_is_doubt(self):
        with h5py.File("in.h5", "w") as file:
            file["one"], file["two"] = sample("f4"), sample("u1")
        self.refuse("in.h5", "in.h5::/DATASET. Its datasets are [/one, /two]")
        self.refuse("in.h5::/three", "has no dataset /three")
        self.refuse("in.h5::/two", "is an input", output="in.h5")
        self.check("in.h5::/two", sample("u1"))

    def test_every_output(self):
        for dtype in ["c8", "c16"]:
            np.save("in.npy", sample(dtype))
            for output in ["out.npy", "out.h5"]:
                run("in.npy", output=output)
            with h5py.File("out.h5") as file:
                np.testing.assert_array_equal(file["entry/data/data"], np.load("out.npy"), strict=True)
            run("out.h5", "--inverse")
            np.testing.assert_allclose(np.load("out.npy"), sample(dtype), atol=1e-3)
        for values in [sample("f4"), sample("f8")[0]]:
            np.save("in.npy", values)
            for output in ["out.npy", "out.tif"]:
                run("in.npy", "--power", "--axes", "-1", output=output)
            np.testing.assert_array_equal(tifffile.imread("out.tif"), np.load("out.npy"), strict=True)
        self.refuse("in.npy", "cannot hold complex", output="out.tif")
        np.save("in.npy", VALUES[0, 0])
        self.refuse("in.npy", "two or three axes", "--power", output="out.tif")

    def test_damage_is_refused_and_never_crashes(self):
        np.save("whole.npy", sample("u2"))
        tifffile.imwrite("whole.tif", sample("u2")[:2], photometric="minisblack")
        for name in ["whole.npy", "whole.tif"]:
            whole = Path(name).read_bytes()
            for length in [0, 7, 60, len(whole) // 2]:
                Path("in").write_bytes(whole[:length])
                self.refuse("in", "error: in: ")
            for place in RANDOM.integers(-200, 260, 60):
                damaged = bytearray(whole)
                damaged[place] = RANDOM.integers(256)
                Path("in").write_bytes(damaged)
                ended = run("in", "--memory", "50MiB")
                self.assertIn(ended.returncode, [0, 1, 2], ended.stderr)
                self.assertNotIn("panicked", ended.stderr)


if __name__ == "__main__":
    unittest.main()
