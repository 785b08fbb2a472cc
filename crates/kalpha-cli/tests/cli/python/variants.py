"""Ordinary variants of each format give the values that their own libraries wrote. Usage: variants.py KALPHA."""

import itertools
import subprocess
import unittest
import uuid
from pathlib import Path

import h5py
import numpy as np
import tifffile
import zarr
from common import KALPHA, RANDOM, VIEWS, Case, exchange, kalpha

INTEGERS = RANDOM.integers(0, 4096, (6, 37, 45)).astype("u2")
HALVES = RANDOM.normal(0, 30, INTEGERS.shape).astype("f2")
BOOLEANS = INTEGERS > 2000


class Variants(Case):
    def reads(self, name, expected):
        summary = kalpha(f"calc v {name} -o values.npy --force")
        self.assertNotIn("error", summary)
        np.testing.assert_array_equal(np.load("values.npy"), expected.astype("f4"), strict=True)

    def refuses(self, name, words):
        self.assertIn(words, kalpha(f"calc v {name} -o refused.npy").get("error", ""))

    def test_booleans_and_half_floats(self):
        for values in [BOOLEANS, HALVES, HALVES.astype(">f2")]:
            np.save("a.npy", values)
            with h5py.File("a.h5", "w") as file:
                file["plain"] = values
                file.create_dataset("packed", data=values, chunks=(4, 9, 45), compression="gzip")
            tifffile.imwrite("a.tif", values, photometric="minisblack")
            for version in [2, 3]:
                zarr.create_array(
                    f"{version}.zarr", data=values, chunks=(4, 9, 20), zarr_format=version, overwrite=True
                )
            for name in ["a.npy", "a.h5::/plain", "a.h5::/packed", "a.tif", "2.zarr", "3.zarr"]:
                with self.subTest(name, dtype=values.dtype):
                    self.reads(name, values)

    def test_zarr_with_its_axes_in_any_order(self):
        zarr.create_array("f.zarr", data=INTEGERS, chunks=(4, 9, 20), zarr_format=2, order="F")
        turned = [zarr.codecs.TransposeCodec(order=(1, 2, 0))]
        zarr.create_array("t.zarr", data=INTEGERS, chunks=(4, 9, 20), filters=turned)
        self.reads("f.zarr", INTEGERS)
        self.reads("t.zarr", INTEGERS)

    def test_tiff_compressions_predictors_and_segments(self):
        compressions = ["zlib", "lzw", "zstd", "packbits"]
        segments = [{"rowsperstrip": 5, "byteorder": ">"}, {"tile": (16, 32), "bigtiff": True}]
        types = [INTEGERS.astype("u1"), INTEGERS, INTEGERS.astype("i4"), HALVES, HALVES.astype("f4")]
        for compression, layout, values in itertools.product(compressions, segments, types):
            with self.subTest(compression, dtype=values.dtype, **layout):
                predictor = compression != "packbits"
                tifffile.imwrite("a.tif", values, compression=compression, predictor=predictor, **layout)
                self.reads("a.tif", values)
        tifffile.imwrite("a.tif", INTEGERS.astype("u1"), compression="jpeg")
        self.refuses("a.tif", "compression 7")

    def test_tiff_with_few_bits_or_white_as_zero(self):
        for bits in [2, 4, 10, 12]:
            values = (INTEGERS >> (12 - bits)).astype("u1" if bits < 8 else "u2")
            tifffile.imwrite("a.tif", values, bitspersample=bits, rowsperstrip=7)
            self.reads("a.tif", values)
        for compression in [None, "zlib"]:
            tifffile.imwrite("a.tif", INTEGERS, photometric="miniswhite", compression=compression)
            self.reads("a.tif", INTEGERS)

    def test_thumbnails_are_passed_over(self):
        thumbnail = np.zeros((8, 8, 3), "u1")
        with tifffile.TiffWriter("a.tif") as file:
            file.write(thumbnail, subfiletype=1, metadata=None)
            file.write(INTEGERS, metadata=None)
            file.write(thumbnail, subfiletype=1, metadata=None)
        self.reads("a.tif", INTEGERS)

    def test_an_imagej_stack_under_one_directory_with_a_latin_1_unit(self):
        tifffile.imwrite("a.tif", INTEGERS, imagej=True, truncate=True, metadata={"unit": "um"})
        Path("a.tif").write_bytes(Path("a.tif").read_bytes().replace(b"unit=um", b"unit=\xb5m"))
        self.reads("a.tif", INTEGERS)

    def test_ome_tiff_in_one_file_or_several(self):
        series = INTEGERS.reshape(2, 3, 37, 45)
        tifffile.imwrite("a.ome.tif", series, photometric="minisblack", metadata={"axes": "TZYX"})
        self.reads("a.ome.tif", series)
        names = [f"urn:uuid:{uuid.UUID(int=number)}" for number in range(2)]

        def write(path, own, planes, runs):
            pixels = '<Pixels DimensionOrder="XYZCT" SizeX="45" SizeY="37" SizeZ="6" SizeC="1" SizeT="1">'
            description = f'<OME UUID="{own}"><Image>{pixels}{runs}</Pixels></Image></OME>'
            tifffile.imwrite(path, planes, description=description, metadata=None, photometric="minisblack")

        write(
            "b.tif",
            names[0],
            INTEGERS[::-1],
            "".join(f'<TiffData IFD="{5 - z}" FirstZ="{z}"/>' for z in range(6)),
        )
        self.reads("b.tif", INTEGERS)
        write("b.tif", names[0], INTEGERS[:4], "<TiffData/>")
        self.refuses("b.tif", "6 images, but has only 4")
        runs = "".join(
            f'<TiffData FirstZ="{3 * n}" PlaneCount="3"><UUID>{names[n]}</UUID></TiffData>' for n in range(2)
        )
        Path("set").mkdir()
        for number, name in enumerate(names):
            write(f"set/part_{number}.ome.tif", name, series[number], runs)
        self.refuses("set/part_0.ome.tif", "OME-TIFF set")
        self.reads("set", INTEGERS)

    def test_chunks_of_any_shape_give_one_volume_within_a_small_budget(self):
        for chunks, flags in itertools.product(
            [(60, 1, 24), (60, 20, 24), (7, 18, 10)], ["", "--memory 1MB"]
        ):
            exchange(data=None)
            with h5py.File("a.h5", "a") as file:
                file.create_dataset("exchange/data", data=VIEWS, chunks=chunks, compression="gzip")
            self.same(f"a.h5 {flags}")
            self.same(f"a.h5 {flags} --rows 17:23", self.expected[17:23])
            self.assertAlmostEqual(kalpha("info a.h5")["views"]["mean"], VIEWS.mean())

    def test_what_cannot_be_opened_within_the_budget_is_refused_before_it_is_read(self):
        with h5py.File("a.h5", "w") as file:
            huge = file.create_dataset(
                "huge", (200, 1000, 1000), "u2", chunks=(200, 1000, 1000), compression="gzip"
            )
            huge.id.write_direct_chunk((0, 0, 0), b"no deflate stream")
            file.create_dataset("blank", (1 << 24, 4, 64), "u2", chunks=(1, 4, 64))
            file.create_dataset("long", (1 << 24, 4, 64), "u2", chunks=(1, 4, 64))[0] = 1
        for name, words in [
            ("huge", "in chunks of 381 MiB"),
            ("blank", "never written"),
            ("long", "--memory"),
        ]:
            self.assertIn(words, kalpha(f"info a.h5::/{name} --memory 64MiB")["problem"])
            self.refused(f"a.h5::/{name} --memory 64MiB --angles 0:180 --air 3", words)

    def test_settings_files_take_any_letter_case_and_name_the_true_cause(self):
        exchange()
        Path("a.toml").write_bytes(b'# 0.65 \xb5m\nInput = "a.h5"\nfilter = "RAMP"\nmethod = "Fourier"')
        self.same("--config a.toml")
        Path("a.toml").write_text('kalpha-config = "1"')
        self.refused("a.h5 --config a.toml", "no quotes")
        Path("a.toml").write_bytes(b'flats = "Z\xfcrich.npy"')
        self.refused("a.h5 --config a.toml", "Save the file as UTF-8")
        Path("a.toml").write_text('input = "a.h5"', "utf-16")
        subprocess.run(
            [KALPHA, "recon", "--config", "a.toml", "--center", "11.5", "-o", "b.npy", "-q"], check=True
        )


if __name__ == "__main__":
    unittest.main()
