"""Levels in place of flats, the plain formats that laboratories use, and the outputs for volume viewers."""

import configparser
import os
import unittest
from pathlib import Path

import nrrd
import numpy as np
from astropy.io import fits
from common import ANGLES, DARKS, FLATS, VIEWS, Case, frames, kalpha, of_transmission, recon, succeed
from PIL import Image

LAYOUT = "::width=24,height=37,type=uint16"


def read(name):
    succeed(f"calc v {name} -o read.npy --force")
    return np.load("read.npy")


def folder_of(ending, write):
    for name, stack in [("view", VIEWS), ("flat", FLATS), ("dark", DARKS)]:
        for number, frame in enumerate(stack):
            write(frame, Path(f"{name}_{number:03}.{ending}"))


class Inputs(Case):
    def test_a_number_is_the_level_of_all_pixels_unless_a_file_has_that_name(self):
        np.save("views.npy", VIEWS)
        expected = of_transmission((VIEWS - 100.5) / (10000 - 100.5))
        self.same("views.npy --angles 0:180 --flats 1e4 --darks 100.5 --save-config a.toml", expected)
        self.same("--config a.toml", expected)
        self.same("views.npy --angles 0:180 --flats 10000", of_transmission(VIEWS / 1e4))
        frames("2024/{}.tif", FLATS)
        frames("2025/{}.tif", DARKS)
        self.same("views.npy --angles 0:180 --flats 2024 --darks 2025")
        for flags in ["--flats 0", "--flats 90 --darks 100", "--flats 1e300"]:
            self.refused(f"views.npy --angles 0:180 {flags}", "level of the open beam")

    def test_raw_frames(self):
        folder_of("raw", lambda frame, path: path.write_bytes(b"head" + frame.astype(">u2").tobytes()))
        self.same(f".{LAYOUT},header=4,endian=big --angles 0:180")
        self.same(f"view_*.raw{LAYOUT},header=4,endian=big --angles 0:180")
        self.refused(". --angles 0:180", "has no header", "::width=")
        self.refused(f".{LAYOUT} --angles 0:180", "1780 bytes")
        self.refused(".::width=24,type=uint16 --angles 0:180", "lacks")
        VIEWS.tofile("all.dat")
        np.testing.assert_array_equal(read(f"all.dat{LAYOUT}"), VIEWS)

    def test_png(self):
        folder_of("png", lambda frame, path: Image.fromarray(frame).save(path))
        self.same(". --angles 0:180")
        Image.fromarray(VIEWS[0].astype("u1")).save("bytes.png")
        np.testing.assert_array_equal(read("bytes.png"), VIEWS[0].astype("u1"))
        Image.fromarray(VIEWS[0].astype("u1")).convert("RGB").save("colour.png")
        self.assertIn("plain grey", kalpha("calc v colour.png -o out.npy")["error"])

    def test_pictures_beside_tiffs_are_no_frames(self):
        for name, stack in [("view", VIEWS), ("flat", FLATS), ("dark", DARKS)]:
            frames(name + "_{:03}.tif", stack)
        for number in range(99):
            Image.fromarray(VIEWS[0]).save(f"slice_{number}.png")
        Image.fromarray(VIEWS[0]).save("flat.png")
        self.same(". --angles 0:180")

    def test_fits(self):
        folder_of("fits", lambda frame, path: fits.writeto(path, frame))
        self.same(". --angles 0:180")
        for dtype in ["u1", "i1", "i2", "u4", "i4", "f4", "f8"]:
            values = (VIEWS % 100).astype(dtype)
            fits.HDUList([fits.PrimaryHDU(), fits.ImageHDU(values)]).writeto(f"{dtype}.fit")
            np.testing.assert_array_equal(read(f"{dtype}.fit"), values)
        fits.HDUList([fits.PrimaryHDU(), fits.CompImageHDU(VIEWS[0])]).writeto("packed.fits")
        self.assertIn("funpack", kalpha("calc v packed.fits -o out.npy")["error"])

    def test_npz(self):
        for save in [np.savez, np.savez_compressed]:
            save("scan.npz", projections=VIEWS, flats=FLATS, darks=DARKS, theta=ANGLES, note=np.array("text"))
            self.same("scan.npz")
            self.same(
                "scan.npz::projections --flats scan.npz::flats --darks scan.npz::darks --angles scan.npz::theta"
            )
        np.savez("two.npz", one=VIEWS, other=VIEWS)
        self.assertIn("two.npz::one", kalpha("calc v two.npz -o out.npy")["error"])
        self.refused("two.npz --flats 10000 --angles 0:180", "two.npz::one")

    def test_nrrd_as_another_program_writes_it(self):
        for encoding, dtype in [("raw", ">i2"), ("gzip", "<f8")]:
            nrrd.write("a.nrrd", VIEWS.astype(dtype), {"encoding": encoding}, index_order="C")
            np.testing.assert_array_equal(read("a.nrrd"), VIEWS)


class Outputs(Case):
    LINE = "given.npy --data attenuation --angles 0:180 --center 11.5 --pixel-size 2.5um"

    def test_nrrd_has_the_values_and_the_voxel_size(self):
        succeed(f"recon {self.LINE} --rows 4:30 -o a.nrrd")
        values, header = nrrd.read("a.nrrd", index_order="C")
        np.testing.assert_array_equal(values, recon(self.LINE.replace("--center 11.5", "--rows 4:30"))[0])
        np.testing.assert_array_equal(header["space directions"], 0.0025 * np.eye(3))
        self.assertEqual(header["space units"], ["mm"] * 3)
        np.testing.assert_array_equal(read("a.nrrd"), values)

    def test_raw_values_have_a_vgi_that_describes_them(self):
        for output, bits, dtype in [("a.raw", 32, "<f4"), ("b.vgi", 16, "<u2")]:
            line = f"recon {self.LINE} --bits {bits}"
            for share in ["--shard 1/2", "--shard 0/2", "--finish"]:
                succeed(f"{line} {share} -o {output}")
            succeed(f"{line} -o expected.npy --force")
            description = configparser.ConfigParser()
            lines = Path(output).with_suffix(".vgi").read_text().splitlines()
            description.read_string("\n".join(line for line in lines if not line.startswith("{")))
            file = description["file1"]
            values = np.fromfile(file["Name"], dtype).reshape(
                [int(side) for side in file["Size"].split()][::-1]
            )
            np.testing.assert_allclose(values, np.load("expected.npy"), atol=1e-6 if bits == 32 else 1)
            self.assertEqual(file["BitsPerElement"], str(bits))
            self.assertEqual(dict(description["geometry"])["resolution"], "0.0025 0.0025 0.0025")
            whole_range = [values.min(), values.max()] if bits == 32 else [0, 65535]
            np.testing.assert_allclose(np.float32(file["datarange"].split()), whole_range)
            np.testing.assert_array_equal(read(file["Name"]), read(Path(output).with_suffix(".vgi")))

    def test_another_programs_description_and_its_values_are_never_replaced(self):
        Path("a.vgi").write_text("the vendor's")
        Path("b.raw").write_text("the vendor's")
        for output in ["a.raw", "a.vgi", "b.vgi"]:
            self.assertIn("did not write", kalpha(f"recon {self.LINE} -o {output} --force")["error"])
        self.assertEqual({Path(name).read_text() for name in ["a.vgi", "b.raw"]}, {"the vendor's"})
        self.assertFalse({"a.raw", "b.vgi"} & set(os.listdir()))


unittest.main()
